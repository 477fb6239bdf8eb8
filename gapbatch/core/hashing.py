"""Hashes that are stored, and so must be the same on any machine and with any polars."""

import polars as pl

_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def mixed(frame: pl.DataFrame, *parts: str | pl.Expr) -> pl.Series:
    """A hash of each row's integers: SplitMix64's scrambler, applied after each is added."""
    state = pl.col("hash")
    hashed = frame.with_columns(hash=pl.lit(0, pl.UInt64))
    for part in parts:
        value = (pl.col(part) if isinstance(part, str) else part).to_physical()
        added = state + value.cast(pl.UInt64, wrap_numerical=True) + pl.lit(_INCREMENT, pl.UInt64)
        hashed = hashed.with_columns(added)
        for shift, factor in _ROUNDS:
            hashed = hashed.with_columns((state ^ state // 2**shift) * pl.lit(factor, pl.UInt64))
    return hashed["hash"]
