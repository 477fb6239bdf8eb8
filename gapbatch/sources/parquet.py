"""Parquet files. Those with the same columns are scanned as one."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from gapbatch.sources import remote
from gapbatch.sources.frames import frame_chunks
from gapbatch.sources.source import HELD_ROWS, ORIGIN, POLARS_FAILURES, ROW, Chunk, Origin, readable

_MOST_DIGITS = 38


@dataclass(frozen=True)
class ParquetChunk(Chunk):
    schema: pl.Schema
    # The rows to read, where one file is too long for one chunk.
    length: int | None = None

    def scan(self, columns: Sequence[str], numbers: Sequence[str] = ()) -> pl.LazyFrame:
        rows, paths = _scan(self.origins, self.schema), [origin.path for origin in self.origins]
        if self.length:
            rows = rows.slice(self.origins[0].first_row, self.length)
        index = pl.col(ORIGIN).cast(pl.Enum(paths)).to_physical()
        origin = index if paths[1:] else pl.lit(0, pl.UInt8).alias(ORIGIN)
        return rows.select(pl.selectors.by_name(columns), origin, ROW)


def _scan(origins: Sequence[Origin], schema: pl.Schema) -> pl.LazyFrame:
    paths = [origin.path for origin in origins]
    options = remote.scan_options(paths[0])
    return pl.scan_parquet(
        paths, schema=schema, include_file_paths=ORIGIN, row_index_name=ROW, **options
    )


def parquet_chunks(origins: Sequence[Origin], most_rows: int) -> Iterator[Chunk]:
    # A scan of several files would take stamps with and without a zone for the same type.
    for schema, alike in groupby(origins, _schema):
        if schema is None:
            for origin in alike:
                yield from frame_chunks(origin, _arrow_batches(origin), most_rows)
        else:
            yield from _chunks(list(alike), schema, most_rows)


def _schema(origin: Origin) -> pl.Schema | None:
    """None for a file with a type that polars does not take. pyarrow reads it, or says why not."""
    options = remote.scan_options(origin.path)
    access = {name: options[name] for name in ("storage_options", "credential_provider")}
    with suppress(OSError, ValueError, *POLARS_FAILURES):
        declared = pl.read_parquet_metadata(origin.path, **access).get("ARROW:schema", "")
        # A zone such as +05:30 is common, and would make polars print a panic.
        if not re.search(rb"[+-]\d\d:(?!00)\d\d\0", b64decode(declared)):
            schema = pl.scan_parquet(origin.path, **options).collect_schema()
            if all(getattr(kind, "precision", 0) <= _MOST_DIGITS for kind in schema.values()):
                return schema
    return None


def _arrow_batches(origin: Origin) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with readable(origin.file, NotImplementedError), remote.open_any(origin.path) as handle:
        yield from pq.ParquetFile(handle).iter_batches(HELD_ROWS)


def _chunks(origins: Sequence[Origin], schema: pl.Schema, most_rows: int) -> Iterator[Chunk]:
    first, headers = origins[0], schema.names()
    with readable(first.file):
        count = _scan(origins, schema).select(pl.len()).collect().item()
    if not any(getattr(kind, "time_zone", None) for kind in schema.values()):
        # Any other kind of stamp has to be looked at, so its column is held whole.
        most_rows = min(most_rows, 2 * HELD_ROWS)
    if count <= most_rows:
        yield ParquetChunk(origins, headers, schema)
    elif len(origins) > 1:
        share = max(1, len(origins) * most_rows // count)
        for index in range(0, len(origins), share):
            yield from _chunks(origins[index : index + share], schema, most_rows)
    else:
        for row in range(0, count, most_rows):
            yield ParquetChunk([first._replace(first_row=row)], headers, schema, most_rows)
