"""The mechanics under `intervals`: all intervals on one line, so that one search serves all."""

from functools import cache
from typing import Any, NamedTuple, cast

import polars as pl

from gapbatch.core.frames import rows_where
from gapbatch.core.totals import running_total


class Placed(NamedTuple):
    """Intervals by their positions on a line."""

    start: pl.Series
    end: pl.Series

    def at(self, rows: pl.Series) -> "Placed":
        return Placed(self.start[rows], self.end[rows])

    def within(self, bounds: "Placed") -> "Placed":
        """Each interval, clipped to the one in the same row."""
        start = self.start.zip_with(self.start > bounds.start, bounds.start)
        return Placed(start, self.end.zip_with(self.end < bounds.end, bounds.end))

    def first_met(self, tidy: "Placed") -> tuple[pl.Series, pl.Series]:
        """For each interval: the first of `tidy` that ends after it starts, and if they overlap."""
        first = tidy.end.search_sorted(self.start, "right")
        return first, _then_the_greatest(tidy.start)[first] < self.end

    def pairs_with(self, tidy: "Placed") -> tuple[pl.Series, pl.Series]:
        """For each overlap: its row here, and its row of `tidy`."""
        first, meets = self.first_met(tidy)
        rows, first, end = rows_where(meets), first.filter(meets), self.end.filter(meets)
        if not (_then_the_greatest(tidy.start)[first + 1] < end).any():
            return rows, first
        after = tidy.start.search_sorted(end, "left")
        ranges = pl.int_ranges(first, after, dtype=pl.UInt32, eager=True)
        ours, theirs = pl.DataFrame([rows, ranges.alias("theirs")]).explode("theirs").rechunk()
        return ours, theirs

    def length_within(self, tidy: "Placed") -> pl.Series:
        """How much of each interval `tidy` covers."""
        totals, starts = running_total(tidy.end - tidy.start), _then_the_greatest(tidy.start)

        def length_before(points: pl.Series) -> pl.Series:
            ended = tidy.end.search_sorted(points, "right")
            start = starts[ended]
            return totals[ended] + (points - start.zip_with(start < points, points))

        return length_before(self.end) - length_before(self.start)

    def holes(self) -> "Placed":
        """All that tidy intervals leave out, from the least value of their type to the greatest."""
        start = _extremes(self.end.dtype)[:1].append(self.end).rechunk()
        end = _then_the_greatest(self.start)
        filled = start < end
        return Placed(start.filter(filled), end.filter(filled))


@cache
def _extremes(kind: Any) -> pl.Series:
    return pl.select(kind.min().append(kind.max())).to_series()


def _then_the_greatest(positions: pl.Series) -> pl.Series:
    """With one more, for a search that runs past the last."""
    return positions.clone().append(_extremes(positions.dtype)[1:]).rechunk()


class Line(NamedTuple):
    """Each value of the column `by` has `room` of its own, beyond that of the value before."""

    by: str | None
    # The least end, and a type that holds every position.
    least: int = 0
    room: int = 0
    kind: Any = None

    def place(self, frame: pl.DataFrame) -> Placed:
        ends = (frame["start"].rechunk(), frame["end"].rechunk())
        if self.by is None:
            return Placed(*ends)
        offset = _as(frame[self.by].rechunk(), self.kind) * pl.Series([self.room], dtype=self.kind)
        return Placed(*(_as(e - self.least if self.least else e, self.kind) + offset for e in ends))

    def unplace(self, positions: pl.Series, frame: pl.DataFrame) -> pl.Series:
        """Positions as ends like those of a frame that was placed."""
        if self.by is None:
            return positions
        ends = _as(positions & pl.Series([self.room - 1], dtype=self.kind), frame["start"].dtype)
        return ends + self.least if self.least else ends


def line_for(by: str | None, *frames: pl.DataFrame) -> Line:
    """A line that holds the intervals of these frames, in the narrowest type that will do."""
    if by is None:
        return Line(None)
    filled = [frame for frame in frames if frame.height]
    # Rows are numbered from zero, but instants lie far from it.
    least = min((_least(f["start"]) for f in filled if f["start"].dtype == pl.Int64), default=0)
    room = 1 << max((_most(f["end"]) - least for f in filled), default=0).bit_length()
    reach = room * (1 + max((max(_most(f[by]), -_least(f[by])) for f in filled), default=0))
    kind = pl.Int32 if reach < 2**31 else pl.Int64 if reach < 2**63 else pl.Int128
    return Line(by, least, room, kind)


def _as(numbers: pl.Series, kind: Any) -> pl.Series:
    """The line is chosen to hold them, so they need no check."""
    return numbers if numbers.dtype == kind else numbers.cast(kind, wrap_numerical=True)


def _least(values: pl.Series) -> int:
    return cast(int, values.min())


def _most(values: pl.Series) -> int:
    return cast(int, values.max())
