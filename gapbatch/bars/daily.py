"""Which session a daily bar belongs to, whatever time of day it is stamped with."""

from dataclasses import replace

import numpy as np

from gapbatch.bars.runs import Runs
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import CLOSED, schedule
from gapbatch.core import clock
from gapbatch.core.clock import DAY, HOUR
from gapbatch.core.spans import equal_groups


def at_the_open(runs: Runs, calendar: Calendar) -> Runs:
    """Daily bars, stamped with their session's open, or their day's start if it has none."""
    bars = runs.singles()
    if not len(bars):
        return bars
    first = int(bars.stamp.min()) // DAY - 2
    days = schedule(calendar, first, int(bars.stamp.max()) // DAY + 2)
    day = np.searchsorted(days.bounds, bars.stamp, "right") - 1
    if calendar.timezone == "America/New_York" and calendar.usual[-1].hours[0][0] > 0:
        # Overnight trading in US equities opens the next session at 21:00.
        day += clock.to_wall(bars.stamp, calendar.timezone) % DAY == 21 * HOUR
    # Midnight UTC stands for its date, on either side of the world.
    day = np.where((bars.stamp + bars.closes) % DAY == 0, bars.stamp // DAY - first, day)
    opens = days.bounds[:-1].copy()
    for rows in (np.arange(len(days.day)), np.flatnonzero(days.status != CLOSED)):
        earliest = rows[equal_groups(days.day[rows]).lo]
        opens[days.day[earliest] - first] = days.start[earliest]
    return replace(bars, stamp=opens[day], step=np.array(DAY), closes=np.array(False))
