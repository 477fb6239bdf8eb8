"""Questions asked of a result's tables."""

from collections.abc import Callable

import polars as pl

from gapbatch.errors import InputError, did_you_mean
from gapbatch.universe import fold

Tables = Callable[[str], pl.LazyFrame]


def spelling_of(tables: Tables, instrument: str) -> str:
    """The result's own spelling of an instrument's name."""
    names = tables("coverage").select(pl.col("instrument").unique()).collect().to_series()
    for spelling in (instrument, fold(instrument), instrument.lower()):
        if spelling in names:
            return spelling
    raise InputError(
        f"{instrument!r} is not in this result.{did_you_mean(instrument, names)}",
        f"name one of {', '.join(names.sort()[:5])}." if len(names) else "widen its window.",
    )
