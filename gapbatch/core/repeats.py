"""Columns in which many rows share few values, so that each is worked on once."""

from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from gapbatch.core.frames import picked


def as_enums(frame: pl.DataFrame) -> pl.DataFrame:
    """Text as enums of the words that occur, which are quick to repeat and to write."""

    def words(cells: pl.Series) -> pl.Enum:
        return pl.Enum(cells.drop_nulls().unique(maintain_order=True))

    def encoded(cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.List(pl.String):
            return cells.cast(pl.List(words(cells.explode())))
        return cells.cast(words(cells)) if cells.dtype == pl.String else cells

    return pl.DataFrame(map(encoded, frame))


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
    """Add the columns that `work` makes of one row for each distinct value of `columns`.

    These hold row numbers or enums.
    """
    number, count = pl.zeros(frame.height, pl.UInt32, eager=True), 1
    for column in frame[list(columns)]:
        codes = (column.to_physical().cast(pl.UInt32, wrap_numerical=True) + 1).fill_null(0)
        span = cast(int, codes.max() or 0) + 1
        if count * span > frame.height:
            examples, number = _distinct_small(number)
            count = len(examples)
        number, count = codes * count + number, count * span
    examples, number = _distinct_small(number)
    return frame.with_columns(picked(column, number) for column in work(frame[examples]))


def _distinct_small(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A row of each distinct value, and each row's number among those, by a cell for each value."""
    cells = pl.repeat(None, cast(int, values.max() or 0) + 1, dtype=pl.UInt32, eager=True)
    cells = cells.scatter(values, pl.int_range(len(values), dtype=pl.UInt32, eager=True))
    return cells.drop_nulls(), (cells.is_not_null().cum_sum() - 1)[values]
