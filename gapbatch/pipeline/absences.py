"""Runs of candidate slots without a bar."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import IS_OPEN
from gapbatch.core import intervals
from gapbatch.core.frames import conform
from gapbatch.core.schemas import NUMBER, declare
from gapbatch.pipeline.plan import BARS_ARE_DUE

# Tidy. Each lies within one day, where it may span a break, and is wholly expected or not at all.
ABSENCES = declare(
    {
        "series": NUMBER,
        "instrument_day": pl.UInt32,
        "start": NUMBER,
        "end": NUMBER,
        "expected": pl.Boolean,
    }
)


def candidates(days: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Each listed instrument-day with each of that day's runs of slots, which say if `open`."""
    rows = days.filter("listed").join(runs, "day", maintain_order="left_right")
    return rows.with_columns(expected=pl.col("open") & BARS_ARE_DUE)


def find_absences(present: pl.DataFrame, days: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    slots = candidates(days, grid.slot_runs("day", open=IS_OPEN))
    return intervals.subtract(conform(slots, ABSENCES), present, "series")
