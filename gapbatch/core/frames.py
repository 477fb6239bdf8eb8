"""Small idioms on frames that many stages share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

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
    """What `arg_true` gives, in a thirtieth of the time."""
    return holds.to_frame("holds").with_row_index().to_series().filter(holds)


def stretch_numbers(opens: pl.Series) -> pl.Series:
    """Each row's stretch, counted from 0, where the first row and some others each open one."""
    rows = pl.int_range(len(opens), dtype=pl.UInt32, eager=True)
    return rows.filter(opens)[1:].search_sorted(rows, "right").set_sorted()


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


def as_enums(frame: pl.DataFrame) -> pl.DataFrame:
    """Text as enums of the words that occur, which are quick to repeat and to write."""

    def words(cells: pl.Series) -> pl.Enum:
        return pl.Enum(cells.drop_nulls().unique(maintain_order=True))

    def encoded(cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.List(pl.String):
            return cells.cast(pl.List(words(cells.explode())))
        return cells.cast(words(cells)) if cells.dtype == pl.String else cells

    return pl.DataFrame(map(encoded, frame))


def changes(*columns: str) -> pl.Expr:
    """Whether any of the columns differs from the row before. The first row follows nulls."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def ceil_div(amount: pl.Expr, size: int | pl.Expr) -> pl.Expr:
    return -(-amount // size)


def running_total(amounts: pl.Series) -> pl.Series:
    """The sum of the amounts before each row, and then that of all."""
    return pl.Series([0], dtype=amounts.dtype).append(amounts).cum_sum()


def bounds_of(key: pl.Series, count: int) -> pl.Series:
    """Among sorted keys: the row at which each from 0 up to `count` starts, and then the end."""
    return key.search_sorted(pl.int_range(count + 1, dtype=key.dtype, eager=True), "left")  # type: ignore[call-overload,no-any-return]


def totals_between(amounts: pl.Series, bounds: pl.Series) -> pl.Series:
    """The sum of the amounts from each of some sorted rows up to the next."""
    if not (amounts != 0).any():
        return pl.zeros(len(bounds) - 1, amounts.dtype, eager=True).alias(amounts.name)
    reached = running_total(amounts)[bounds]
    return (reached[1:] - reached[:-1]).alias(amounts.name)


def totals_by(frame: pl.DataFrame, key: pl.Series, count: int) -> pl.DataFrame:
    """Each column's sum for each key from 0 up to `count`. The rows are in order of key."""
    bounds = bounds_of(key, count)
    return pl.DataFrame([totals_between(column, bounds) for column in frame])


def distinct(frame: pl.DataFrame, columns: Sequence[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct values of some columns, and each row's number among them."""
    values = frame.select(columns).unique(maintain_order=True)
    numbered = frame.select(columns).join(
        values.with_row_index("number"), columns, "left", nulls_equal=True, maintain_order="left"
    )
    return values, numbered["number"]


def once_each(
    frame: pl.DataFrame, columns: Sequence[str], work: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Add the columns that `work` makes of some rows: one for each distinct value of `columns`.

    These hold row numbers or enums, so a table with a cell for each value replaces a join.
    """
    rows = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    number, examples = rows * 0, rows.head(1)
    for column in frame[list(columns)]:
        codes = (column.to_physical().cast(pl.UInt32) + 1).fill_null(0)
        cell, size = (
            codes * len(examples) + number,
            (cast(int, codes.max() or 0) + 1) * len(examples),
        )
        example = pl.repeat(None, size, dtype=pl.UInt32, eager=True).scatter(cell, rows)
        examples, number = example.drop_nulls(), (example.is_not_null().cum_sum() - 1)[cell]
    return frame.with_columns(picked(column, number) for column in work(frame[examples]))
