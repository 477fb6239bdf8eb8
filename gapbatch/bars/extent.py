"""Where scanned bars lie in time: stray stamps, the input's edges, and each series' next bar."""

from collections.abc import Iterator

import numpy as np

from gapbatch.bars.runs import Runs
from gapbatch.bars.scan import Scan
from gapbatch.bars.validity import TRADED
from gapbatch.calendars.model import Calendar
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.spans import Array, expand, groups

_ISOLATION_DAYS = 366
_RUNS_PER_LOAD = 500_000


def plausible_span(scan: Scan, calendar: Calendar) -> tuple[int, int]:
    """The time that holds every bar but the strays: a few stamps a year or more from the rest."""
    by_day = scan.shelves[calendar].rows_by_day
    days = np.array(sorted(day for day in by_day if day * DAY < scan.reading.far_future), np.int64)
    if not len(days):
        return 0, 0
    clusters = groups(np.diff(days) <= _ISOLATION_DAYS, len(days))
    rows = np.add.reduceat(np.array([by_day[day] for day in days.tolist()]), clusters.lo)
    few = (clusters.lengths <= 3) & (rows <= max(3, rows.sum() // 1000))
    # An empty cell often becomes zero, and zero is the first day of 1970.
    at_epoch = (days[clusters.lo] >= -1) & (days[clusters.hi - 1] <= 31)
    real = ~(few | at_epoch)
    real[len(rows) - 1 - np.argmax((rows * ~at_epoch)[::-1])] = True
    kept = clusters.take(real)
    return int(days[kept.lo[0]] - 2) * DAY, int(days[kept.hi[-1] - 1] + 3) * DAY


def loads(
    scan: Scan, calendar: Calendar, start: int, end: int, renumber: Array, backwards: bool = False
) -> Iterator[Runs]:
    """The runs from `start` to `end`, a day at first and then more at a time."""
    by_day = scan.shelves[calendar].runs_by_day
    # A daily bar may move into a neighbouring day.
    reach = (-1, 0, 1) if scan.size == DAY else (0,)
    near = {day + step for day in by_day for step in reach}
    days = sorted((day for day in near if start // DAY <= day <= end // DAY), reverse=backwards)
    position, most_days = 0, 1
    while position < len(days):
        taken = days[position : position + most_days]
        fitting = np.searchsorted(np.cumsum([by_day[day] for day in taken]), _RUNS_PER_LOAD)
        together = np.searchsorted(np.abs(np.array(taken) - taken[0]), _ISOLATION_DAYS)
        taken = taken[: max(1, min(int(fitting), int(together)))]
        runs = scan.load(
            calendar, max(start, min(taken) * DAY), min(end, (max(taken) + 1) * DAY), renumber
        )
        if len(runs):
            yield runs
        position, most_days = position + len(taken), 2 * len(taken)


def last_stamp(scan: Scan, calendar: Calendar, start: int, end: int, renumber: Array) -> int:
    runs = next(loads(scan, calendar, start, end, renumber, backwards=True), None)
    return ALWAYS if runs is None else int(runs.last.max())


def first_stamps(scan: Scan, calendar: Calendar, start: int, end: int) -> Array:
    """The first stamp of each scanned series, or NEVER."""
    count = len(scan.series)
    first = np.full(count, NEVER)
    ours = np.array(
        [scan.reading.calendar_of(key[2]) == calendar for key in scan.series]
        if scan.reading.selected
        else [True] * count,
        bool,
    )
    for runs in loads(scan, calendar, start, end, np.arange(count, dtype=np.int32)):
        np.minimum.at(first, runs.series, runs.stamp)
        if first[ours].max() < NEVER:
            break
    return first


def next_bars(
    scan: Scan, calendar: Calendar, renumber: Array, series: Array, after: Array, end: int
) -> Array:
    """When each series' first bar with volume that starts after `after` starts, or NEVER."""
    found = np.full(len(series), NEVER)
    if not len(series):
        return found
    asked = np.where(np.isin(renumber, series), renumber, -1)
    for runs in loads(scan, calendar, int(after.min()), end, asked):
        runs = runs.take(np.flatnonzero(runs.kind == TRADED))
        waiting = np.flatnonzero(found == NEVER)
        waiting = waiting[np.argsort(series[waiting])]
        lo, hi = (np.searchsorted(series[waiting], runs.series, side) for side in ("left", "right"))
        run, position = expand(lo, hi - lo)
        pairs, question = runs.take(run), waiting[position]
        start = pairs.stamp - pairs.closes * (scan.size - 1)
        skipped = np.maximum(0, (after[question] - start) // pairs.step + 1)
        later = skipped < pairs.count
        np.minimum.at(found, question[later], (start + skipped * pairs.step)[later])
        if found.max() < NEVER:
            break
    return found
