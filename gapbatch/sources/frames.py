"""Frames in memory: polars, pandas, or anything that speaks Arrow."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gapbatch.core.errors import InputError, first_line
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.source import HELD_ROWS, Chunk, Origin, Source


@dataclass(frozen=True)
class FrameChunk(Chunk):
    # A polars frame, or an Arrow table, of which only the columns asked for are converted.
    frame: Any

    def scan(self, columns: Sequence[str], numbers: Sequence[str] = ()) -> pl.LazyFrame:
        if isinstance(self.frame, pl.DataFrame):
            return self.numbered(self.frame[list(columns)])
        return self.numbered(_from_arrow(self.frame.select(list(columns))))


def _from_arrow(table: Any) -> pl.DataFrame:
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


@dataclass(frozen=True)
class Frame(Source):
    frame: Any = field(default=None, compare=False, repr=False)

    def chunks(self, vocabulary: Vocabulary, most_rows: int) -> Iterator[Chunk]:
        try:
            yield from frame_chunks(self.origin, self._tables(), most_rows)
        except (pl.exceptions.PolarsError, ValueError, TypeError, NotImplementedError) as error:
            fix = "give a polars, pandas or Arrow frame whose columns each have one name and type."
            raise InputError(f"{self.name} cannot be read: {first_line(error)}.", fix) from None

    def _tables(self) -> Iterable[Any]:
        frame = self.frame
        if isinstance(frame, pl.DataFrame):
            return [frame]
        if isinstance(frame, pl.LazyFrame):
            return frame.collect_batches(chunk_size=HELD_ROWS)
        import pyarrow as pa

        pandas = sys.modules.get("pandas")
        if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
            frame = frame.to_frame("close") if frame.ndim == 1 else frame
            starts = range(0, max(len(frame), 1), HELD_ROWS)
            return (pa.Table.from_pandas(frame.iloc[row : row + HELD_ROWS]) for row in starts)
        if hasattr(frame, "__arrow_c_stream__"):
            return [pa.table(frame)]
        raise TypeError("it is not a table")
