"""Parquet files. Those with the same columns are scanned as one."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from gapbatch.sources import remote
from gapbatch.sources.footers import Footer, read_footer, suits_polars
from gapbatch.sources.frames import JoinedChunk, frame_chunks
from gapbatch.sources.overlays import overlaid
from gapbatch.sources.source import (
    HELD_ROWS,
    ORIGIN,
    POLARS_FAILURES,
    ROW,
    Chunk,
    NotAlikeError,
    Origin,
    readable,
)

_MOST_DIGITS = 38
# A query pays a fixed price for each piece that streams by, so files this short are joined first.
_SHORT_ROWS = 20_000


class Layout(NamedTuple):
    schema: pl.Schema
    # The columns of instants that are stored without their zone.
    in_utc: list[str]


class _File(NamedTuple):
    origin: Origin
    # None for a file with a type that polars does not take. pyarrow reads it, or says why not.
    layout: Layout | None
    rows: int = 0
    # Of a file so small that looking for its footer read it all.
    content: bytes | None = None


@dataclass(frozen=True)
class ParquetChunk(Chunk):
    layout: Layout
    # The rows to read, where one file is too long for one chunk. The last takes all the rest.
    length: int | None = None
    held: bool = False

    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        rows, paths = _scan(self.origins, self.layout), [origin.path for origin in self.origins]
        if self.length or self.origins[0].first_row:
            rows = rows.slice(self.origins[0].first_row, self.length)
        index = pl.col(ORIGIN).cast(pl.Enum(paths)).to_physical()
        origin = index if paths[1:] else pl.lit(0, pl.UInt8).alias(ORIGIN)
        chosen = rows.select(pl.selectors.by_name(columns), origin, ROW)
        return chosen.collect().rechunk().lazy() if self.held else chosen


def _scan(origins: Sequence[Origin], layout: Layout) -> pl.LazyFrame:
    paths = [origin.path for origin in origins]
    options = remote.scan_options(paths[0])
    rows = pl.scan_parquet(
        paths, schema=layout.schema, include_file_paths=ORIGIN, row_index_name=ROW, **options
    )
    return _zoned(rows, layout)


def _zoned(rows: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    zoned = [pl.selectors.by_name(name).dt.replace_time_zone("UTC") for name in layout.in_utc]
    return rows.with_columns(zoned) if zoned else rows


def parquet_chunks(origins: Sequence[Origin], most_rows: int) -> Iterator[Chunk]:
    layouts: dict[Footer, Layout | None] = {}
    files = (_opened(origin, layouts) for origin in origins)
    # A scan of several files would take stamps with and without a zone for the same type.
    for (layout, _), alike in groupby(files, lambda file: (file.layout, _table(file.origin))):
        if layout is None:
            for origin, *_ in alike:
                yield from map(overlaid, frame_chunks(origin, _arrow_batches(origin), most_rows))
        else:
            yield from map(overlaid, _chunks(list(alike), layout, most_rows))


def _table(origin: Origin) -> object:
    """The same for files that one overlay can serve. Deleted rows are numbered within a file."""
    overlay = origin.overlay
    if overlay is None or overlay.deleted_rows is not None:
        return overlay
    return overlay.columns, overlay.in_utc, overlay.partition.keys()


def _opened(origin: Origin, layouts: dict[Footer, Layout | None]) -> _File:
    """`layouts` keeps those that are known, since asking polars costs more than a small file."""
    with suppress(OSError, ValueError, *POLARS_FAILURES):
        footer, rows, content = read_footer(origin.path)
        if footer not in layouts:
            layouts[footer] = _layout(origin.path, footer)
        return _File(origin, layouts[footer], rows, content)
    return _File(origin, None)


def _layout(path: str, footer: Footer) -> Layout | None:
    if not suits_polars(footer):
        return None
    schema = pl.scan_parquet(path, **remote.scan_options(path)).collect_schema()
    if any(getattr(kind, "precision", 0) > _MOST_DIGITS for kind in schema.values()):
        return None
    # Spark's only stamps in nanoseconds are INT96, which it writes in UTC.
    int96 = (name for name, kind in schema.items() if kind == pl.Datetime("ns"))
    return Layout(schema, list(int96) if footer.written_by_spark else [])


def _arrow_batches(origin: Origin) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with readable(origin.file, NotImplementedError), remote.open_any(origin.path) as handle:
        yield from pq.ParquetFile(handle).iter_batches(HELD_ROWS)


def _chunks(files: Sequence[_File], layout: Layout, most_rows: int) -> Iterator[Chunk]:
    origins, headers = [file.origin for file in files], layout.schema.names()
    count = sum(file.rows for file in files)
    if not any(getattr(kind, "time_zone", None) for kind in layout.schema.values()):
        # Any other kind of stamp has to be looked at, so its column is held whole.
        most_rows = min(most_rows, 2 * HELD_ROWS)
    if count <= most_rows:
        are_short = count <= min(HELD_ROWS, _SHORT_ROWS * (len(files) - 1))
        if are_short and files[1:] and all(file.content for file in files):
            yield _from_contents(files, layout)
        else:
            yield ParquetChunk(origins, headers, layout, held=are_short)
    elif len(files) > 1:
        share = math.ceil(len(files) / math.ceil(count / most_rows))
        for index in range(0, len(files), share):
            yield from _chunks(files[index : index + share], layout, most_rows)
    else:
        for row in range(0, count, most_rows):
            length = most_rows if row + most_rows < count else None
            yield ParquetChunk([origins[0]._replace(first_row=row)], headers, layout, length)


def _from_contents(files: Sequence[_File], layout: Layout) -> Chunk:
    """Opening small files again would cost a quarter more on a disk, and a request each on S3."""
    origins, counts = [file.origin for file in files], [file.rows for file in files]
    contents = [file.content for file in files if file.content]
    with readable(origins[0].file):
        rows = _zoned(pl.scan_parquet(contents, schema=layout.schema), layout).collect().rechunk()
    if rows.height != sum(counts):
        raise NotAlikeError
    return JoinedChunk(origins, rows.columns, rows, counts)
