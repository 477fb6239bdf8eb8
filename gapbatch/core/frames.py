"""Small idioms on frames that many stages share."""

from collections.abc import Callable, Sequence

import polars as pl


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The declared columns, in order and in their declared types."""
    return frame.select(pl.col(name).cast(kind) for name, kind in schema.items())


def lookup(values: pl.Series, row: str | pl.Expr) -> pl.Expr:
    """A column of another frame, at the row numbers that `row` gives: a join without the search."""
    return pl.lit(values).gather(pl.col(row) if isinstance(row, str) else row)


def changes(*columns: str) -> pl.Expr:
    """Whether any of the columns differs from the row before. The first row follows nulls."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def ceil_div(amount: pl.Expr, size: int | pl.Expr) -> pl.Expr:
    return -(-amount // size)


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
    """Add the columns that `work` makes of some others, doing it once for each distinct value."""
    values, number = distinct(frame, columns)
    return frame.with_columns(work(values)[number])
