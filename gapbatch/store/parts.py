"""Parts: the Parquet files that every table is made of."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from gapbatch.core.schemas import Columns
from gapbatch.sources import remote

_WITH_STATISTICS = ["session_date", "gap_start_open_time_ms"]


def encode(table: pa.Table | pl.DataFrame) -> bytes:
    """Text is dictionary-encoded in the file and plain text to readers, so parts scan together."""
    if isinstance(table, pl.DataFrame):
        table = table.to_arrow(compat_level=pl.CompatLevel.oldest())
    sink = pa.BufferOutputStream()
    names = [f"{f.name}.list.element" if f.type.num_fields else f.name for f in table.schema]
    pq.write_table(
        table,
        sink,
        compression="zstd",
        store_schema=False,
        use_dictionary=[name for name in names if name != "gap_id"],
        write_statistics=_WITH_STATISTICS,
        write_batch_size=1 << 16,
        max_rows_per_page=1 << 18,
    )
    encoded: bytes = sink.getvalue().to_pybytes()
    return encoded


def scan(parts: Sequence[Any], schema: Columns, part_column: str | None = None) -> pl.LazyFrame:
    """Parts given as paths, addresses or bytes. Columns that a part predates are null."""
    if not parts:
        return (
            pl.Schema(schema | ({part_column: pl.String} if part_column else {})).to_frame().lazy()
        )
    options = remote.polars_options() if remote.is_remote(parts[0]) else None
    return pl.scan_parquet(
        list(parts),
        schema=pl.Schema(schema),
        glob=False,
        include_file_paths=part_column,
        hive_partitioning=False,
        missing_columns="insert",
        extra_columns="ignore",
        storage_options=options,
        credential_provider=None,
    )
