"""How likely some absences are, given how often the other slots were absent."""

from functools import cache

import numpy as np

from gapbatch.core.spans import Array

INCIDENT = -9.0
_TABLE_SIZE = 1 << 17


@cache
def _table() -> Array:
    return np.append(0.0, np.cumsum(np.log10(np.arange(1, _TABLE_SIZE))))


def _log_factorial(count: Array) -> Array:
    if not np.size(count) or np.max(count) < _TABLE_SIZE:
        return _table().take(count)
    large = np.maximum(count, _TABLE_SIZE)
    stirling = large * np.log10(large / np.e) + np.log10(2 * np.pi * large) / 2
    return np.where(count < _TABLE_SIZE, _table().take(count, mode="clip"), stirling)


def of_run(length: Array, missing: Array, expected: Array) -> Array:
    """log10 of the chance that `length` given slots are all absent.

    `missing` and `expected` include the run. This is the beta-binomial under a flat prior: a
    plain fill rate would call every absence certain or impossible on a day with one bar.
    """
    chance: Array = (
        _log_factorial(missing)
        - _log_factorial(missing - length)
        + _log_factorial(expected - length + 1)
        - _log_factorial(expected + 1)
    )
    return chance


def of_share(absent: Array, slots: Array, missing: Array, expected: Array) -> Array:
    """The same for `absent` of `slots` given slots, in any order."""
    present, all_present = slots - absent, expected - missing
    orders = _log_factorial(slots) - _log_factorial(absent) - _log_factorial(present)
    presences = _log_factorial(all_present) - _log_factorial(all_present - present)
    absences = _log_factorial(missing) - _log_factorial(missing - absent)
    chance: Array = (
        orders
        + presences
        + absences
        + _log_factorial(expected - slots + 1)
        - _log_factorial(expected + 1)
    )
    return chance
