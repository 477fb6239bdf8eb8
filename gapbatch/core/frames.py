"""Small idioms on frames that many stages share."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import polars as pl

Column = TypeVar("Column", pl.Expr, pl.Series)


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The declared columns, in order and in their declared types."""
    columns = (frame.get_column(name) for name in schema)
    return pl.DataFrame(
        [
            c if c.dtype == kind else c.cast(kind)
            for c, kind in zip(columns, schema.values(), strict=True)
        ]
    )


def lookup(values: pl.Series, row: str | pl.Expr) -> pl.Expr:
    """A column of another frame, at the row numbers that `row` gives: a join without the search.

    Within `agg` or `over`, polars would copy the column for every group.
    """
    return pl.lit(values.rechunk()).gather(pl.col(row) if isinstance(row, str) else row)


def picked(values: pl.Series, rows: pl.Series) -> pl.Series:
    """`lookup` for many rows, in a fifth of the time. Row numbers have 32 bits."""
    rows = rows if rows.dtype == pl.UInt32 else rows.cast(pl.UInt32, wrap_numerical=True)
    if values.dtype == pl.Boolean and len(values) < 4 * len(rows):
        # Bytes are quicker to gather than bits.
        return values.cast(pl.UInt8)[rows] == 1
    return values.rechunk()[rows]


def rows_where(holds: pl.Series) -> pl.Series:
    """What `arg_true` gives, far sooner where many rows hold."""
    return holds.to_frame("holds").with_row_index().to_series().filter(holds)


def stretch_numbers(opens: pl.Series) -> pl.Series:
    """Each row's stretch, counted from 0, where the first row and some others each open one."""
    rows = pl.int_range(len(opens), dtype=pl.UInt32, eager=True)
    return rows_where(opens)[1:].search_sorted(rows, "right").set_sorted()


def narrowed(numbers: Column) -> Column:
    """Row numbers and counts as 32 bits. They always fit, and checking takes ten times as long."""
    return numbers.cast(pl.Int32, wrap_numerical=True)


def count_below(ordered: pl.Series, value: pl.Expr) -> pl.Expr:
    """How many of some sorted values are less than each row's."""
    return pl.lit(ordered.rechunk()).search_sorted(value, "left")


def count_up_to(ordered: pl.Series, value: pl.Expr) -> pl.Expr:
    """How many of some sorted values are at most each row's."""
    return pl.lit(ordered.rechunk()).search_sorted(value, "right")


def gathered(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows, with short frames joined until they have this many."""
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(map(len, waiting)) >= rows:
            yield pl.concat(waiting, rechunk=True)
            waiting = []
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def changes(*columns: str) -> pl.Expr:
    """Whether any of the columns differs from the row before. The first row follows nulls."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def ceil_div(amount: pl.Expr, size: int | pl.Expr) -> pl.Expr:
    return -(-amount // size)
