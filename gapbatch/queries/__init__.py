"""Questions asked of a result's tables."""

from collections.abc import Callable

import polars as pl

from gapbatch.bars.universe import fold
from gapbatch.core import clock
from gapbatch.core.errors import InputError, did_you_mean

Tables = Callable[[str], pl.LazyFrame]


def bar_length(sizes: pl.Series) -> pl.Expr:
    """Each row's `bar_size` in microseconds, given the sizes that occur."""
    lengths = {text: clock.micros(clock.parse_duration(text)) for text in sizes.unique()}
    return pl.col("bar_size").replace_strict(lengths, default=None, return_dtype=pl.Int64)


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
