"""Frames in memory: polars, pandas, or anything that speaks Arrow."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import polars as pl

from gapbatch.core.errors import InputError, first_line
from gapbatch.sources.joining import with_neighbours_joined
from gapbatch.sources.pandas_frames import pandas_tables
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.source import HELD_ROWS, Chunk, Origin, Source

_ZONED_ROWS = 250_000
_JOINED_ROWS = 250_000


@dataclass(frozen=True)
class FrameChunk(Chunk):
    # A polars frame, or an Arrow table, of which only the columns asked for are converted.
    frame: Any

    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        return self.numbered(self._read(columns))

    def _read(self, columns: Sequence[str]) -> pl.DataFrame:
        if isinstance(self.frame, pl.DataFrame):
            return self.frame[list(columns)]
        return from_arrow(self.frame.select(list(columns)))


@dataclass(frozen=True)
class JoinedChunk(FrameChunk):
    """The rows of each origin follow each other. `counts` says how many each has."""

    counts: Sequence[int]

    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        return self.numbered(self._read(columns), self.counts)

    def apart(self) -> Iterator[Chunk]:
        offset = 0
        for origin, count in zip(self.origins, self.counts, strict=True):
            yield FrameChunk([origin], self.headers, self.frame.slice(offset, count))
            offset += count


def joined_frames(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same rows, with small neighbours that have the same columns and types as one chunk."""
    return with_neighbours_joined(
        chunks, _columns_of, lambda chunk: len(chunk.frame), _JOINED_ROWS, _as_one
    )


def _columns_of(chunk: Chunk) -> object:
    """None unless it is a short frame that starts a file, and not a named part such as a sheet."""
    origin, frame = chunk.origins[0], chunk.frame if isinstance(chunk, FrameChunk) else None
    if not isinstance(frame, pl.DataFrame) or origin.first_row or origin.instrument:
        return None
    return list(frame.schema.items()) if 0 < len(frame) < _JOINED_ROWS else None


def _as_one(chunks: Sequence[FrameChunk]) -> Chunk:
    origins, frames = [one.origins[0] for one in chunks], [one.frame for one in chunks]
    return JoinedChunk(origins, chunks[0].headers, pl.concat(frames), list(map(len, frames)))


def from_arrow(table: Any) -> pl.DataFrame:
    """Stamps with a zone come in UTC, since polars refuses offsets such as +05:30."""
    import pyarrow as pa

    columns = (
        one.with_type(pa.timestamp(one.type.unit, "UTC")) if getattr(one.type, "tz", None) else one
        for one in table.schema
    )
    return pl.DataFrame(table.cast(pa.schema(columns)))


def frame_chunks(origin: Origin, frames: Iterable[Any], most_rows: int) -> Iterator[Chunk]:
    """Chunks of polars frames or Arrow tables, which together have one origin."""
    row, most_rows = 0, min(most_rows, HELD_ROWS)
    for frame in frames:
        headers = frame.columns if isinstance(frame, pl.DataFrame) else frame.schema.names
        for offset in range(0, max(len(frame), 1), most_rows):
            part = frame.slice(offset, most_rows)
            yield FrameChunk([origin._replace(first_row=row)], headers, part)
            row += len(part)


def no_rows(vocabulary: Vocabulary) -> pl.DataFrame:
    """For an input that is empty, and so does not show its columns."""
    return pl.DataFrame(schema=dict.fromkeys(vocabulary.roles, pl.String))


def is_pandas(frame: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(frame, pandas.DataFrame | pandas.Series))


@dataclass(frozen=True)
class Frame(Source):
    """One frame, or a mapping of them by instrument."""

    frame: Any = field(default=None, compare=False, repr=False)

    def chunks(self, vocabulary: Vocabulary, most_rows: int) -> Iterator[Chunk]:
        if not isinstance(self.frame, Mapping):
            yield from _chunks(self.origin, self.frame, vocabulary, most_rows)
            return
        for key, frame in self.frame.items():
            origin = self.origin._replace(file=f"{self.name}[{key!r}]", instrument=str(key))
            # A download that failed leaves a frame without even columns.
            is_empty = getattr(frame, "shape", (1,))[0] == 0
            rows = no_rows(vocabulary) if is_empty else frame
            yield from _chunks(origin, rows, vocabulary, most_rows)


def _chunks(origin: Origin, frame: Any, vocabulary: Vocabulary, most_rows: int) -> Iterator[Chunk]:
    try:
        tables = iter(_tables(frame, vocabulary))
        for first in islice(tables, 1):
            # Stamps with a zone need no other rows to be read, so less is copied at once.
            most_rows = min(most_rows, _ZONED_ROWS) if _has_zone(first) else most_rows
            yield from frame_chunks(origin, chain([first], tables), most_rows)
    except (pl.exceptions.PolarsError, ValueError, TypeError, NotImplementedError) as error:
        fix = "give a polars, pandas or Arrow frame whose columns each have one name and type."
        raise InputError(f"{origin.file} cannot be read: {first_line(error)}.", fix) from None


def _has_zone(table: Any) -> bool:
    if isinstance(table, pl.DataFrame):
        return any(getattr(kind, "time_zone", None) for kind in table.dtypes)
    return any(getattr(kind, "tz", None) for kind in table.schema.types)


def _tables(frame: Any, vocabulary: Vocabulary) -> Iterable[Any]:
    if isinstance(frame, pl.DataFrame):
        return [frame]
    if isinstance(frame, pl.LazyFrame):
        return frame.collect_batches(chunk_size=HELD_ROWS)
    if is_pandas(frame):
        return pandas_tables(frame, vocabulary)
    if hasattr(frame, "__arrow_c_stream__"):
        import pyarrow as pa

        return [pa.table(frame)]
    raise TypeError("it is not a table")
