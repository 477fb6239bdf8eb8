"""How likely some absences are, given how often the other slots were absent."""

import math
from functools import cache

import polars as pl

from gapbatch.core.frames import lookup

INCIDENT = -9.0
_TABLE_SIZE = 1 << 17


@cache
def _table() -> pl.Series:
    return pl.int_range(_TABLE_SIZE, eager=True).clip(1).log10().cum_sum()


def _exact(count: pl.Expr) -> pl.Expr:
    """log10 of the factorial, for counts up to the number of slots in a day."""
    return lookup(_table(), count)


def _log_factorial(count: pl.Expr) -> pl.Expr:
    large = count.cast(pl.Float64)
    stirling = large * (large / math.e).log10() + (2 * math.pi * large).log10() / 2
    exact = _exact(count.clip(0, _TABLE_SIZE - 1))
    return pl.when(count < _TABLE_SIZE).then(exact).otherwise(stirling)


def of_run(
    length: pl.Expr, missing: pl.Expr, expected: pl.Expr, in_one_day: bool = False
) -> pl.Expr:
    """log10 of the chance that `length` given slots are all absent.

    `missing` and `expected` include the run. This is the beta-binomial under a flat prior: a
    plain fill rate would call every absence certain or impossible on a day with one bar.
    """
    log_factorial = _exact if in_one_day else _log_factorial
    all_absent = log_factorial(missing) - log_factorial(missing - length)
    return all_absent + log_factorial(expected - length + 1) - log_factorial(expected + 1)


def of_share(absent: pl.Expr, slots: pl.Expr, missing: pl.Expr, expected: pl.Expr) -> pl.Expr:
    """The same for `absent` of `slots` given slots, in any order."""
    present, all_present = slots - absent, expected - missing
    orders = _log_factorial(slots) - _log_factorial(absent) - _log_factorial(present)
    presences = _log_factorial(all_present) - _log_factorial(all_present - present)
    absences = _log_factorial(missing) - _log_factorial(missing - absent)
    return (
        orders
        + presences
        + absences
        + _log_factorial(expected - slots + 1)
        - _log_factorial(expected + 1)
    )
