"""Where a source of activity is broken: silent on an instrument whose bars show trading."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.evidence.activity import SLOT_RUNS, Activity

# Two honest sources can differ on a slot or two, by a late print or an odd lot.
_SEVERAL_SLOTS = 3


def broken_silences(activity: Activity, trading: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Tidy SLOT_RUNS from one of the source's rows to its next, or to the session's edge.

    `trading` has the tidy slots in which the bars show it. Each session is judged alone, so that
    the answer is the same however the days are partitioned.
    """
    heard = intervals.union(activity.heard, "series")
    unheard = intervals.subtract(trading, heard, "series")
    if unheard.is_empty():
        return unheard
    doubtful = intervals.intersect(unheard, grid.days).select("series", "day").unique()
    sessions = doubtful.join(grid.days, "day").select(*SLOT_RUNS).sort("series", "start")
    silences = intervals.subtract(sessions, heard, "series")
    return silences.filter(intervals.shared_length(silences, unheard, "series") >= _SEVERAL_SLOTS)
