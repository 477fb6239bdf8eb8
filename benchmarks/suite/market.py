"""The made-up market behind every input. `scale` 1 is small, and 10 has ten times the rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from benchmarks.prices import Market
from benchmarks.sessions import MINUTE, UTC, Hours, sessions_between

# Twenty sessions, with no holiday and no change of the clocks among them.
FIRST_DAY, LAST_DAY = "2023-01-17", "2023-02-13"
LAST_NIGHT_BUT_ONE, LAST_NIGHT = "2023-02-10T23:00Z", "2023-02-13T23:00Z"
INSTRUMENTS = 100
LOST_SLOTS = 30


def sessions() -> list[Hours]:
    return list(sessions_between(FIRST_DAY, LAST_DAY).values())


def names(count: int) -> pl.Series:
    """Tickers of mixed lengths, not in alphabetical order."""
    return pl.Series([f"{np.base_repr(number * 7919 % 999_983, 36)}.X" for number in range(count)])


def true_bars(
    instruments: int, days: Iterable[Hours] | None = None, step: int = MINUTE
) -> Iterator[pl.DataFrame]:
    """Each session's bars. A third of the instruments are liquid, and the rest ever thinner.

    One in a hundred has a stretch of bars that the vendor has `lost`.
    """
    rng, tickers = np.random.default_rng(1), names(instruments)
    liquidity = np.minimum(0.998, np.linspace(1.45, 0.05, instruments))
    market = Market(liquidity, seed=1)
    for hours in days or sessions():
        stamps = np.arange(*hours, step)
        traded = rng.random((instruments, len(stamps)), dtype=np.float32) < liquidity[:, None]
        traded[:, 0] = True
        lost = np.zeros_like(traded)
        for who in rng.integers(instruments, size=max(1, instruments // 100)):
            first = rng.integers(1, len(stamps) - LOST_SLOTS)
            lost[who, first : first + LOST_SLOTS] = True
        bars = market.session(traded)
        yield bars.select(
            tickers.gather(bars["who"]).alias("ticker"),
            pl.Series("time", stamps[bars["slot"]]).cast(UTC),
            pl.exclude("who", "slot"),
            pl.Series("lost", lost[bars["who"], bars["slot"]]),
        )


def vendor_bars(
    instruments: int, days: Iterable[Hours] | None = None, step: int = MINUTE
) -> Iterator[pl.DataFrame]:
    """Each session's bars, without those that were lost."""
    return (bars.remove("lost").drop("lost") for bars in true_bars(instruments, days, step))


def counted(count: int, things: str) -> str:
    """A size in words, such as `5.3M bars`."""
    return f"{count / 1e6:.1f}M {things}" if count >= 1e6 else f"{count:,} {things}"
