"""Parquet files. Those with the same columns are scanned as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from gapbatch.sources import remote
from gapbatch.sources.source import HELD_ROWS, ORIGIN, ROW, Chunk, Origin, readable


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


def _scan(origins: Sequence[Origin], schema: pl.Schema | None = None) -> pl.LazyFrame:
    paths = [origin.path for origin in origins]
    options = remote.scan_options(paths[0])
    return pl.scan_parquet(
        paths, schema=schema, include_file_paths=ORIGIN, row_index_name=ROW, **options
    )


def parquet_chunks(origins: Sequence[Origin], most_rows: int) -> Iterator[Chunk]:
    """Files whose columns differ raise, here or when their chunk is read."""
    first = origins[0]
    with readable(first.file):
        rows = _scan(origins)
        schema = rows.collect_schema()
        count = rows.select(pl.len()).collect().item()
    del schema[ORIGIN], schema[ROW]
    headers = schema.names()
    if not any(getattr(kind, "time_zone", None) for kind in schema.values()):
        # Any other kind of stamp has to be looked at, so its column is held whole.
        most_rows = min(most_rows, 2 * HELD_ROWS)
    if count <= most_rows:
        yield ParquetChunk(origins, headers, schema)
    elif len(origins) > 1:
        share = max(1, len(origins) * most_rows // count)
        for index in range(0, len(origins), share):
            yield from parquet_chunks(origins[index : index + share], most_rows)
    else:
        for row in range(0, count, most_rows):
            yield ParquetChunk([first._replace(first_row=row)], headers, schema, most_rows)
