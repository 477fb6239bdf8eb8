"""Sums over stretches of rows, without grouping them."""

import polars as pl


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
