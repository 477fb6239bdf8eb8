"""Closed days on which an instrument traded, so that the calendar is in doubt.

Each instrument-day is judged alone, so the answer is the same in any partition or shard.
"""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.intervals import LENGTH

TRADED_ID = "bars:traded_while_closed"
# Trading must fill this share of the day's usual slots, and be more than a stray bar or two.
_GOOD_PART, _LEAST_BARS = 0.25, 3


def on_closed_days(runs: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """The runs of bins that can count towards `traded_closures`."""
    closed = grid.day_bins.filter(pl.col("day").is_in(grid.closed_days["day"].implode()))
    return runs.filter(intervals.touches(runs, closed))


def traded_closures(trading: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Tidy: all the slots of each wholly closed day that a `series` traded through.

    `trading` holds the tidy bins of bars that show real trading.
    """
    if trading.is_empty():
        return trading
    closed = grid.closed_days
    return (
        intervals.intersect(grid.bins_to_slots(trading), closed)
        .group_by("series", "day")
        .agg(bars=LENGTH.sum())
        .join(closed, "day")
        .filter(pl.col("bars") >= (_GOOD_PART * LENGTH).clip(_LEAST_BARS))
        .select("series", "start", "end")
        .sort("series", "start")
    )
