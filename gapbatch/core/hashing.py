"""Hashes that are stored, and so must be the same on any machine and with any polars."""

import polars as pl

_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def mixed(frame: pl.DataFrame, *parts: str | pl.Expr) -> pl.Series:
    """A hash of each row's integers: SplitMix64's scrambler, applied after each is added."""
    state = pl.zeros(frame.height, pl.UInt64, eager=True)
    for part in parts:
        value = frame.select(part).to_series().to_physical()
        state = state + value.cast(pl.UInt64, wrap_numerical=True) + _unsigned(_INCREMENT)
        for shift, factor in _ROUNDS:
            state = (state ^ state // _unsigned(2**shift)) * _unsigned(factor)
    return state.alias("hash")


def _unsigned(number: int) -> pl.Series:
    return pl.Series([number], dtype=pl.UInt64)
