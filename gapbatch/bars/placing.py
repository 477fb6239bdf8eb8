"""Putting runs of stamps in the grid's bins."""

from typing import NamedTuple

import polars as pl

from gapbatch.bars.runs import STAMP, bar_start, singles
from gapbatch.calendars.grid import Grid
from gapbatch.core.clock import DAY
from gapbatch.core.frames import lookup, narrowed
from gapbatch.core.intervals import START

_TIMING = ("stamp", "count", "spacing", "close_label")


class Placed(NamedTuple):
    # With the bins that they fill, as `start` and `end`, in place of their stamps.
    runs: pl.DataFrame
    # Single rows whose stamp names no bin.
    misplaced: pl.DataFrame


def place(runs: pl.DataFrame, grid: Grid) -> Placed:
    """Place runs that lie within the grid: whole where they step as it does, else row by row."""
    if not grid.uniform:
        return _place_singly(runs, grid)
    size, count = grid.spec.size, runs["count"]
    offset = runs.select(bar_start(size) - grid.start).to_series()
    bins = offset // size
    in_step = (bins * size == offset) & ((runs["spacing"] == size) | (count == 1))
    start = narrowed(bins)
    placed = runs.drop(_TIMING).hstack([start.alias("start"), (start + count).alias("end")])
    if in_step.all():
        return Placed(placed, runs.clear())
    rest = _place_singly(runs.filter(~in_step), grid)
    return Placed(pl.concat([placed.filter(in_step), rest.runs]), rest.misplaced)


def _place_singly(runs: pl.DataFrame, grid: Grid) -> Placed:
    rows = singles(runs).with_columns(start=grid.bin_at(STAMP), end=grid.bin_at(STAMP) + 1)
    if grid.spec.size >= DAY:
        # Reading has given each bar its slot.
        return Placed(rows.drop(_TIMING), runs.clear())
    stamp, opens, closes = (lookup(grid.bins[n], START) for n in ("stamp", "opens", "closes"))
    # Vendors stamp a clipped slot by the clock or by the part that trades.
    fits = rows.select(
        pl.when("close_label")
        .then((closes == STAMP + 1) | (stamp + grid.spec.size == STAMP + 1))
        .otherwise((stamp == STAMP) | (opens == STAMP))
    ).to_series()
    return Placed(rows.filter(fits).drop(_TIMING), rows.filter(~fits).drop("start", "end"))
