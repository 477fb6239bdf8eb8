"""A market of many symbols."""

import numpy as np
import polars as pl

from tests.support.making import session


def market(count, seed=0, dark=(), lull=False):
    """Instruments from very thin to fully liquid, for one session."""
    rng, times = np.random.default_rng(seed), pl.Series(session())
    shape = 1 - 0.5 * np.sin(np.linspace(0, np.pi, 390)) if lull else 1
    traded = rng.random((count, 390)) < rng.beta(0.45, 0.65, count)[:, None] * shape
    traded[:, 0] = True
    traded[:, list(dark)] = False
    who, slot = np.nonzero(traded)
    return pl.DataFrame({"symbol": pl.Series(who).cast(pl.String), "timestamp": times.gather(slot)})
