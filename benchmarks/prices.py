"""Seeded prices and volumes that move like real ones.

Smooth made-up prices pack into far smaller files than real ones, which flatters any reader.
"""

import numpy as np
import polars as pl

CENTS = 100
ROUND_LOT = 100


class Market:
    """Instruments whose prices walk on from one session to the next.

    `liquidity` is each instrument's share of slots with a trade.
    """

    def __init__(self, liquidity: np.ndarray, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, len(liquidity)])
        self._price = CENTS * 10 ** rng.uniform(0, 3, len(liquidity))
        self._daily_volatility = rng.lognormal(np.log(0.02), 0.5, len(liquidity))
        # Trades arrive at random, at the rate that leaves the right share of slots empty.
        rate = -np.log1p(-liquidity.clip(1e-6, 1 - 1e-6))
        self._one_trade_share = rate / np.expm1(rate)
        self._usual_volume = rng.lognormal(np.log(150), 0.7, len(liquidity)) * (1 + rate**2)

    def session(self, traded: np.ndarray) -> pl.DataFrame:
        """A bar for each true cell of an instruments-by-slots mask, with its `who` and `slot`."""
        rng, (count, width) = self._rng, traded.shape
        volatility = self._daily_volatility / np.sqrt(width)
        steps = rng.standard_normal((count, width + 1)) * volatility[:, None]
        walk = self._price[:, None] * np.exp(steps.cumsum(axis=1))
        self._price = walk[:, -1]

        who, slot = np.nonzero(traded)
        # A trade is at the bid or the ask, so even a cheap stock's price moves by a tick.
        first = np.floor(walk[who, slot]) + rng.integers(0, 2, len(who))
        last = np.floor(walk[who, slot + 1]) + rng.integers(0, 2, len(who))
        reach = 0.5 + last * volatility[who] / 2
        high = np.maximum(first, last) + np.round(rng.exponential(reach))
        low = np.minimum(first, last) - np.round(rng.exponential(reach))
        one_trade = rng.random(len(who)) < self._one_trade_share[who]
        prices = {
            name: np.where(one_trade, last, cents).clip(min=1) / CENTS
            for name, cents in {"open": first, "high": high, "low": low, "close": last}.items()
        }
        return pl.DataFrame(
            {"who": who, "slot": slot, **prices, "volume": self._volumes(who, one_trade)}
        )

    def _volumes(self, who: np.ndarray, one_trade: np.ndarray) -> np.ndarray:
        shares = np.ceil(self._usual_volume[who] * self._rng.lognormal(0, 1.3, len(who)))
        in_lots = self._rng.random(len(who)) < np.where(one_trade, 0.7, 0.3)
        return np.where(in_lots, np.ceil(shares / ROUND_LOT) * ROUND_LOT, shares).astype(np.int64)
