"""How likely some absences are, given how often the other slots were absent."""

import math
from collections.abc import Callable
from functools import cache, wraps

import polars as pl

INCIDENT = -9.0
_TABLE_SIZE = 1 << 17


def _of_expressions(formula: Callable[..., pl.Series]) -> Callable[..., pl.Expr]:
    """A formula names each argument many times. Given as series, each is worked out only once."""

    @wraps(formula)
    def expression(*arguments: pl.Expr) -> pl.Expr:
        return pl.map_batches(
            arguments, lambda columns: formula(*columns), pl.Float64, is_elementwise=True
        )

    return expression


@cache
def _table() -> pl.Series:
    return pl.int_range(_TABLE_SIZE, eager=True).clip(1).log10().cum_sum()


def _log_factorial(count: pl.Series) -> pl.Series:
    is_small = count < _TABLE_SIZE
    exact = _table().gather(count.clip(0, _TABLE_SIZE - 1))
    if is_small.all():
        return exact
    stirling = count * (count / math.e).log10() + (count * (2 * math.pi)).log10() / 2
    return exact.zip_with(is_small, stirling)


def _orders(absent: pl.Series, slots: pl.Series) -> pl.Series:
    return _log_factorial(slots) - _log_factorial(absent) - _log_factorial(slots - absent)


@_of_expressions
def of_share(
    absent: pl.Series, slots: pl.Series, missing: pl.Series, expected: pl.Series
) -> pl.Series:
    """log10 of the chance that `absent` of `slots` given slots are.

    `missing` and `expected` include them. This is the beta-binomial under a flat prior: a plain
    fill rate would call every absence certain or impossible on a day with one bar.
    """
    present, all_present = slots - absent, expected - missing
    presences = _log_factorial(all_present) - _log_factorial(all_present - present)
    absences = _log_factorial(missing) - _log_factorial(missing - absent)
    return (
        _orders(absent, slots)
        + presences
        + absences
        + _log_factorial(expected - slots + 1)
        - _log_factorial(expected + 1)
    )


@_of_expressions
def of_absences(absent: pl.Series, slots: pl.Series, fill: pl.Series) -> pl.Series:
    """log10 of the chance that `absent` of `slots` are, where each has a bar by chance `fill`."""
    present = slots - absent
    odds = _orders(absent, slots) + present * fill.log10() + absent * (1 - fill).log10()
    return pl.select(pl.when(present < fill * slots).then(odds).otherwise(0.0)).to_series()
