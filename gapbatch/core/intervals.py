"""Half-open intervals as frames with `start` and `end` columns.

The ends are slot numbers (Int32) or instants (Int64). With `by`, the intervals of each value of
that integer column stand apart, as each series' do. A frame is *tidy* if it is in order of `by`
and `start`, and no two of its intervals overlap.
"""

from collections.abc import Sequence

import polars as pl

START, END = pl.col("start"), pl.col("end")
LENGTH = END - START
# For each type of end: a type twice as wide, and the room that it gives each value of `by`.
_WIDER = {pl.Int32: (pl.Int64, 2**32), pl.Int64: (pl.Int128, 2**64)}


def _line(frame: pl.DataFrame, by: str | None) -> pl.DataFrame:
    """All intervals on one line, each value of `by` beyond the last, so one search serves all."""
    if by is None:
        return frame.select("start", "end")
    wide, room = _WIDER[frame.schema["start"].base_type()]  # type: ignore[index]
    offset = frame.select(pl.col(by).cast(wide) * pl.lit(room, wide)).to_series()
    return frame.select(pl.col("start", "end").cast(wide) + offset)


def _meeting(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """For each interval of one line, the rows of a tidy line that it overlaps."""
    return left.select(
        first=pl.lit(right["end"]).search_sorted(START, "right"),
        after=pl.lit(right["start"]).search_sorted(END, "left"),
    )


def _cut(
    left: pl.DataFrame, left_line: pl.DataFrame, right_line: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """The parts of `left` that lie in a tidy line's intervals, and that line's row for each."""
    pairs = (
        _meeting(left_line, right_line)
        .with_row_index("left")
        .filter(pl.col("first") < pl.col("after"))
        .select("left", right=pl.int_ranges("first", "after", dtype=pl.UInt32))
        .explode("right")
    )
    ours, theirs = left_line[pairs["left"]], right_line[pairs["right"]]
    clipped = ours.select(
        pl.max_horizontal(START, theirs["start"]), pl.min_horizontal(END, theirs["end"])
    )
    # Narrowing the type drops what `_line` added.
    ends = clipped.select(pl.all().cast(left.schema["start"], wrap_numerical=True))
    parts = left.select(pl.exclude("start", "end").gather(pairs["left"]), *ends)
    return parts.select(left.columns), pairs["right"]


def _holes(line: pl.DataFrame) -> pl.DataFrame:
    """All that a tidy line leaves out, from the least value of its type to the greatest."""
    return line.select(
        start=START.lower_bound().append(END), end=START.append(END.upper_bound())
    ).filter(START < END)


def tidied(frame: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """The rows in order of `by` and `start`. Those that tie keep their order."""
    starts = _line(frame, by)["start"]
    return frame if starts.is_sorted() else frame.sort(starts, maintain_order=True)


def intersect(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """Each overlap with a tidy frame, with the columns of both, in the order of `left`.

    >>> runs = pl.DataFrame({"start": [0, 8], "end": [5, 9]})
    >>> steps = pl.DataFrame({"start": [3, 4], "end": [4, 7], "says": ["a", "b"]})
    >>> intersect(runs, steps).rows()
    [(3, 4, 'a'), (4, 5, 'b')]
    """
    if left.is_empty() or right.is_empty():
        left, right = left.clear(), right.clear()
    parts, rows = _cut(left, _line(left, by), _line(right, by))
    return parts.with_columns(column.gather(rows) for column in right if column.name not in left)


def subtract(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """What a tidy frame leaves of `left`.

    >>> day = pl.DataFrame({"start": [0], "end": [9]})
    >>> subtract(day, pl.DataFrame({"start": [0, 4], "end": [2, 5]})).rows()
    [(2, 4), (5, 9)]
    """
    if left.is_empty() or right.is_empty():
        return left
    return _cut(left, _line(left, by), _holes(_line(right, by)))[0]


def overlay(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """All of `left`, cut wherever a tidy frame changes. Its columns are null where it has no row.

    >>> day = pl.DataFrame({"start": [0], "end": [9]})
    >>> overlay(day, pl.DataFrame({"start": [3], "end": [4], "says": ["a"]})).rows()
    [(0, 3, None), (3, 4, 'a'), (4, 9, None)]
    """
    added = [column for column in right if column.name not in left]
    if right.is_empty():
        return left.with_columns(pl.lit(None, column.dtype).alias(column.name) for column in added)
    line = _line(right, by)
    tiles = pl.concat([line.with_row_index("row"), _holes(line)], how="diagonal").sort("start")
    parts, tile = _cut(left, _line(left, by), tiles.select("start", "end"))
    rows = tiles["row"].gather(tile)
    return parts.with_columns(column.gather(rows) for column in added)


def touches(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """Whether each interval overlaps one of a tidy frame."""
    if right.is_empty():
        return pl.repeat(False, left.height, eager=True)
    return last_touched(left, right, by).is_not_null()


def last_touched(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """For each interval, the last row of a tidy frame that it overlaps, or null."""
    first, after = pl.col("first"), pl.col("after")
    meeting = _meeting(_line(left, by), _line(right, by))
    return meeting.select(pl.when(first < after).then(after - 1)).to_series()


def shared_length(left: pl.DataFrame, right: pl.DataFrame, by: str | None = None) -> pl.Series:
    """How much of each interval a tidy frame covers."""
    reached = _line(right, by).select(
        total=pl.zeros(1, pl.Int64).append(LENGTH.cast(pl.Int64).cum_sum()),
        end=END.lower_bound().append(END),
        start=START.lower_bound().append(START),
    )

    def length_before(point: pl.Expr) -> pl.Expr:
        last = pl.lit(reached["start"]).search_sorted(point) - 1
        beyond = pl.max_horizontal(pl.lit(reached["end"]).gather(last), point) - point
        return pl.lit(reached["total"]).gather(last) - beyond.cast(pl.Int64)

    return _line(left, by).select(length_before(END) - length_before(START)).to_series()


def union(frame: pl.DataFrame, by: str | None = None) -> pl.DataFrame:
    """A tidy frame in which rows that overlap or adjoin are one, with the first's other columns.

    >>> union(pl.DataFrame({"start": [7, 0, 2], "end": [9, 2, 3]})).rows()
    [(0, 3), (7, 9)]
    """
    ordered = tidied(frame, by)
    line = _line(ordered, by).select(START, END.cum_max())
    opens = line.select((END.shift() < START).fill_null(True)).to_series()
    if opens.all():
        return ordered
    ends = line.filter(opens.shift(-1, fill_value=True)).select(
        END.cast(frame.schema["end"], wrap_numerical=True)
    )
    return ordered.filter(opens).with_columns(ends)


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
