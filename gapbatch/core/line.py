"""The mechanics under `intervals`: all intervals on one line, so that one search serves all."""

from typing import Any, NamedTuple, cast

import polars as pl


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

    def pairs_with(self, tidy: "Placed") -> tuple[pl.Series, pl.Series]:
        """For each overlap: its row here, and its row of `tidy`."""
        first = tidy.end.search_sorted(self.start, "right")
        meets = tidy.start.gather(first, null_on_oob=True) < self.end
        rows, first = meets.arg_true(), first.filter(meets)
        after = tidy.start.search_sorted(self.end.filter(meets), "left")
        if (after - first == 1).all():
            return rows, first
        ranges = pl.int_ranges(first, after, dtype=pl.UInt32, eager=True)
        ours, theirs = pl.DataFrame({"ours": rows, "theirs": ranges}).explode("theirs").rechunk()
        return ours, theirs

    def holes(self) -> "Placed":
        """All that tidy intervals leave out, from the least value of their type to the greatest."""
        start = self.end.lower_bound().append(self.end).rechunk()
        end = self.start.clone().append(self.end.upper_bound()).rechunk()
        filled = start < end
        return Placed(start.filter(filled), end.filter(filled))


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
        offset = frame[self.by].rechunk().cast(self.kind) * pl.Series([self.room], dtype=self.kind)
        return Placed(
            *((e - self.least if self.least else e).cast(self.kind) + offset for e in ends)
        )

    def unplace(self, positions: pl.Series, frame: pl.DataFrame) -> pl.Series:
        """Positions as ends like those of a frame that was placed."""
        if self.by is None:
            return positions
        ends = (positions & pl.Series([self.room - 1], dtype=self.kind)).cast(frame["start"].dtype)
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


def _least(values: pl.Series) -> int:
    return cast(int, values.min())


def _most(values: pl.Series) -> int:
    return cast(int, values.max())
