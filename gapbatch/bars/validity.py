"""What kind of row each bar is."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gapbatch.bars.layouts import PRICES
from gapbatch.core.spans import Array

# TRADED: valid, with volume or without a volume column. QUIET: valid at zero volume, or a trade
# that can make no bar. FILLER: quiet and flat. VOID rows have no prices and are dropped.
TRADED, QUIET, FILLER, INVALID, VOID = range(5)
# Added to a trade's kind when it falls exactly on the start of its step.
ON_THE_DOT = 8
_ROUNDING = 1e-9


@np.errstate(invalid="ignore")
def row_kinds(values: Mapping[str, Array]) -> Array | None:
    """Each row's kind, from whichever prices and volume there are. None if all are TRADED."""
    prices = [values[name] for name in PRICES if name in values]
    volume = values.get("volume")
    sound = _sound(values, prices)
    if (sound is None or sound.all()) and (volume is None or not len(volume) or volume.min() > 0):
        return None
    kinds = np.zeros(len(next(iter(values.values()))), np.uint8)
    if volume is not None:
        quiet = ~(volume > 0)
        kinds[quiet] = QUIET
        if len(prices) > 1:
            flat = np.logical_and.reduce([price == prices[0] for price in prices[1:]])
            kinds[flat & (volume == 0)] = FILLER
        kinds[volume < 0 if prices else ~(volume >= 0)] = INVALID
    if sound is not None:
        broken = np.flatnonzero(~sound)
        empty = np.logical_and.reduce([np.isnan(price[broken]) for price in prices])
        # Adjusting for splits and dividends can leave a price a rounding error outside its range.
        slack = {"low": -_ROUNDING, "high": _ROUNDING}
        widened = {
            n: v[broken] + np.abs(v[broken]) * slack.get(n, 0)
            for n, v in values.items()
            if n in PRICES
        }
        rounded = _sound(widened, list(widened.values()))
        kinds[broken] = np.where(
            empty, VOID, np.where(False if rounded is None else rounded, kinds[broken], INVALID)
        )
    return kinds


def _sound(values: Mapping[str, Array], prices: list[Array]) -> Array | None:
    """Whether the prices are all there, and open and close lie within low and high."""
    if not prices or not len(prices[0]):
        return None
    low, high = values.get("low"), values.get("high")
    inner = [values[name] for name in ("open", "close") if name in values]
    if low is None or high is None:
        finite: Array = np.logical_and.reduce([np.isfinite(price) for price in prices])
        return finite
    # A comparison with NaN is false, so these also catch empty prices.
    sound: Array = low <= (inner[0] if inner else high)
    for price in inner[1:]:
        sound &= low <= price
    for price in inner:
        sound &= price <= high
    if not np.isfinite(high.max() - low.min()):
        sound &= np.isfinite(low) & np.isfinite(high)
    return sound


def digests(values: Mapping[str, Array], rows: Array) -> Array:
    """Equal for rows whose prices and volume are equal."""
    # Rounding to 32 bits would hide a small correction, so only the last bits are dropped.
    absent = np.full(len(rows), np.nan)
    columns = {n: values[n][rows] if n in values else absent for n in (*PRICES, "volume")}
    return pl.DataFrame(columns).select(pl.all().round_sig_figs(13)).hash_rows().to_numpy()
