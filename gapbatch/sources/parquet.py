"""Parquet files. Those with the same columns are scanned as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from gapbatch.sources import remote
from gapbatch.sources.source import ORIGIN, Chunk, Origin, readable


@dataclass(frozen=True)
class ParquetChunk(Chunk):
    # The rows to read, where one file is too long for one chunk.
    length: int | None = None

    def scan(self, columns: Sequence[str], numbers: Sequence[str] = ()) -> pl.LazyFrame:
        rows, paths = _scan(self.origins), [origin.path for origin in self.origins]
        if self.length:
            rows = rows.slice(self.origins[0].first_row, self.length)
        index = pl.col(ORIGIN).cast(pl.Enum(paths)).to_physical()
        return rows.select(
            pl.selectors.by_name(columns), index if paths[1:] else pl.lit(0, pl.UInt8).alias(ORIGIN)
        )


def _scan(origins: Sequence[Origin]) -> pl.LazyFrame:
    paths = [origin.path for origin in origins]
    return pl.scan_parquet(paths, include_file_paths=ORIGIN, **remote.scan_options(paths[0]))


def parquet_chunks(origins: Sequence[Origin], most_rows: int) -> Iterator[Chunk]:
    """Files whose columns differ raise, here or when their chunk is read."""
    first = origins[0]
    with readable(first.file):
        rows = _scan(origins)
        headers = [name for name in rows.collect_schema() if name != ORIGIN]
        count = rows.select(pl.len()).collect().item()
    if count <= most_rows:
        yield ParquetChunk(origins, headers)
    elif middle := len(origins) // 2:
        yield from parquet_chunks(origins[:middle], most_rows)
        yield from parquet_chunks(origins[middle:], most_rows)
    else:
        for row in range(0, count, most_rows):
            yield ParquetChunk([first._replace(first_row=row)], headers, most_rows)
