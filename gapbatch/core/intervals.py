"""Half-open intervals as frames with `start` and `end` columns.

The ends are row numbers (Int32) or instants (Int64). With `by`, the intervals of each value of
that integer column stand apart, as each series' do. A frame is *tidy* if it is in order of `by`
and `start`, and no two of its intervals overlap.
"""

from collections.abc import Sequence

import polars as pl

from gapbatch.core.frames import picked
from gapbatch.core.line import Line, Placed, line_for

START, END = pl.col("start"), pl.col("end")
LENGTH = END - START


def _cut(left: pl.DataFrame, line: Line, right: Placed) -> tuple[pl.DataFrame, pl.Series]:
    """The parts of `left` that lie in some tidy placed intervals, and the row of those for each."""
    placed = line.place(left)
    rows, their_rows = placed.pairs_with(right)
    ends = placed.at(rows).within(right.at(their_rows))
    parts = {"start": line.unplace(ends.start, left), "end": line.unplace(ends.end, left)}
    columns = (parts[c.name].alias(c.name) if c.name in parts else picked(c, rows) for c in left)
    return pl.DataFrame(list(columns)), their_rows


def tidied(frame: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """The rows in order of `by` and `start`. Those that tie keep their order."""
    starts = line_for(by, frame).place(frame).start
    return frame if starts.is_sorted() else frame.sort(starts, maintain_order=True)


def intersect(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """Each overlap with a tidy frame, with the columns of both, in the order of `left`.

    >>> runs = pl.DataFrame({"start": [0, 8], "end": [5, 9]})
    >>> steps = pl.DataFrame({"start": [3, 4], "end": [4, 7], "says": ["a", "b"]})
    >>> intersect(runs, steps).rows()
    [(3, 4, 'a'), (4, 5, 'b')]
    """
    added = [column for column in right if column.name not in left]
    if left.is_empty() or right.is_empty():
        return left.clear().hstack([column.clear() for column in added])
    line = line_for(by, left, right)
    parts, rows = _cut(left, line, line.place(right))
    return parts.hstack([picked(column, rows) for column in added])


def subtract(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """What a tidy frame leaves of `left`.

    >>> day = pl.DataFrame({"start": [0], "end": [9]})
    >>> subtract(day, pl.DataFrame({"start": [0, 4], "end": [2, 5]})).rows()
    [(2, 4), (5, 9)]
    """
    if left.is_empty() or right.is_empty():
        return left
    line = line_for(by, left, right)
    return _cut(left, line, line.place(right).holes())[0]


def overlay(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """All of `left`, cut wherever a tidy frame changes. Its columns are null where it has no row.

    >>> day = pl.DataFrame({"start": [0], "end": [9]})
    >>> overlay(day, pl.DataFrame({"start": [3], "end": [4], "says": ["a"]})).rows()
    [(0, 3, None), (3, 4, 'a'), (4, 9, None)]
    """
    added = [column for column in right if column.name not in left]
    if left.is_empty() or right.is_empty():
        return left.with_columns(pl.lit(None, column.dtype).alias(column.name) for column in added)
    line = line_for(by, left, right)
    placed = line.place(right)
    tiles = pl.concat(
        [
            pl.DataFrame(placed._asdict()).with_row_index("row"),
            pl.DataFrame(placed.holes()._asdict()),
        ],
        how="diagonal",
    ).sort("start")
    parts, tile = _cut(left, line, Placed(tiles["start"], tiles["end"]))
    rows = tiles["row"][tile]
    return parts.hstack([picked(column, rows) for column in added])


def last_touched(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """For each interval, the last row of a tidy frame that it overlaps, or null."""
    if left.is_empty() or right.is_empty():
        return pl.repeat(None, left.height, dtype=pl.UInt32, eager=True)
    line = line_for(by, left, right)
    ours, theirs = line.place(left), line.place(right)
    begun = theirs.start.search_sorted(ours.end, "left")
    last = begun.clip(1) - 1
    return last.set((begun == 0) | (theirs.end[last] <= ours.start), None)


def touches(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """Whether each interval overlaps one of a tidy frame."""
    if left.is_empty() or right.is_empty():
        return pl.repeat(False, left.height, eager=True)
    line = line_for(by, left, right)
    return line.place(left).first_met(line.place(right))[1]


def shared_length(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """How much of each interval a tidy frame covers."""
    if left.is_empty() or right.is_empty():
        return pl.zeros(left.height, pl.Int64, eager=True)
    line = line_for(by, left, right)
    return line.place(left).length_within(line.place(right)).cast(pl.Int64)


def union(frame: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """A tidy frame in which rows that overlap or adjoin are one, with the first's other columns.

    >>> union(pl.DataFrame({"start": [7, 0, 2], "end": [9, 2, 3]})).rows()
    [(0, 3), (7, 9)]
    """
    if frame.height < 2:
        return frame
    ordered, line = tidied(frame, by), line_for(by, frame)
    start, end = line.place(ordered)
    if (start[1:] > end[:-1]).all():
        return ordered
    reached = end if end.is_sorted() else end.cum_max()
    opens = (start > reached.shift()).fill_null(True)
    ends = line.unplace(reached.filter(opens.shift(-1, fill_value=True)), frame)
    return ordered.filter(opens).with_columns(ends.alias("end"))


def covered_twice(ordered: pl.DataFrame, by: str) -> pl.DataFrame:
    """Where two or more intervals overlap. The rows are in order of `by` and `start`."""
    same = pl.col(by) == pl.col(by).shift()
    if not ordered.select((same & (END.shift() > START)).any()).item():
        return ordered.select(by, "start", "end").clear()
    reach = END.cum_max().shift().over(by)
    overlaps = ordered.select(by, START, pl.min_horizontal(END, reach.fill_null(START)))
    return union(overlaps.filter(START < END), by)


def split(frames: Sequence[pl.DataFrame], by: str) -> pl.DataFrame:
    """A tidy frame of the stretches from each end of any interval to the next."""
    ends = pl.concat(frame.select(by, start=end) for frame in frames for end in (START, END))
    ordered = tidied(ends.with_columns(end=START), by).with_columns(end=START.shift(-1))
    return ordered.filter(pl.col(by) == pl.col(by).shift(-1), START < END)


def join_adjoining(
    frame: pl.DataFrame, alike: Sequence[str | pl.Expr], **totals: pl.Expr
) -> pl.DataFrame:
    """Join each row to the one before, if it starts where that ends and agrees on `alike`.

    A joined row has its first row's columns, apart from `totals`, which aggregate its rows.

    >>> rows = pl.DataFrame({"start": [0, 2, 5], "end": [2, 5, 6], "says": ["a", "a", "b"]})
    >>> join_adjoining(rows, ["says"]).rows()
    [(0, 5, 'a'), (5, 6, 'b')]
    """
    keys = [pl.col(key) if isinstance(key, str) else key for key in alike]
    joins = pl.all_horizontal(
        START.eq_missing(END.shift()), *(key.eq_missing(key.shift()) for key in keys)
    )
    opens = frame.select(~joins).to_series()
    if opens.all() and totals.keys() <= set(frame.columns):
        return frame
    joined = frame.filter(opens).with_columns(frame["end"].filter(opens.shift(-1, fill_value=True)))
    if not totals:
        return joined
    groups = frame.group_by(opens.cum_sum().set_sorted().alias("joined"), maintain_order=True)
    return joined.with_columns(groups.agg(**totals).drop("joined"))
