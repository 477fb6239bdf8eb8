"""What trades or reference bars say of each slot. Spans are keyed series * slot count + slot."""

from typing import NamedTuple

import numpy as np

from gapbatch.bars.placing import place
from gapbatch.bars.runs import Runs
from gapbatch.bars.validity import INVALID, ON_THE_DOT, TRADED
from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import schedule
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.spans import NO_SPANS, Array, Spans, intersect, union


class ActivityRows(NamedTuple):
    """A source's runs for whole days, with a day more on each side where sessions adjoin."""

    source: str
    runs: Runs
    # Where the source has other instruments too: its first and last rows of each day.
    outermost: Runs | None
    # The length of a reference bar, or the step in which trades were counted.
    width: int
    # A declared span, and the series that the source has anywhere.
    declared: tuple[int, int] | None
    known: Array
    # For each series, the first with the same instrument. The source's rows carry that number.
    twin: Array


class Activity(NamedTuple):
    source: str
    traded: Spans
    covered: Spans
    # Slots that a row touches without proving anything, such as a wider bar.
    blurred: Spans
    # The time that the source covers on each of the grid's days.
    days: Spans


def read_activity(rows: ActivityRows, grid: Grid) -> Activity:
    days = _coverage(rows, grid)
    runs = rows.runs
    proving = (
        runs if not runs.kind.any() else runs.take(np.flatnonzero(runs.kind % ON_THE_DOT == TRADED))
    )
    unsure = [runs.take(np.flatnonzero(runs.kind == INVALID))]
    size = grid.layout.size
    if rows.source == "reference_bars" and rows.width == size:
        placed = place(proving.clipped(*grid.cell_bounds[[0, -1]]), grid)
        slots = Spans(*(grid.slots_before.take(cells) for cells in placed.cells))
        traded = _keyed(placed.runs.series, slots, rows, grid)
        unsure.append(placed.misplaced)
    elif size % rows.width == 0:
        traded = _touched(proving, rows, grid)
    else:
        traded, unsure = NO_SPANS, [*unsure, proving]
    blurred = union(
        Spans(*map(np.concatenate, zip(*(_touched(u, rows, grid) for u in unsure), strict=True)))
    )
    return Activity(rows.source, traded, days.covered, blurred, days.times)


def _times(runs: Runs, width: int) -> Spans:
    if not runs.closes.any():
        return Spans(runs.stamp, runs.last + width)
    shift = runs.closes * (width - 1)
    return Spans(runs.stamp - shift, runs.last + (width - shift))


def _touched(runs: Runs, rows: ActivityRows, grid: Grid) -> Spans:
    runs = runs if np.all(runs.step == rows.width) else runs.singles()
    times = _times(runs, rows.width)
    if rows.width == DAY:
        # A daily bar stands for its own day, which it does not overrun.
        ends = np.append(grid.day_bounds, NEVER)[
            np.searchsorted(grid.day_bounds, times.lo, "right")
        ]
        times = Spans(times.lo, np.minimum(times.hi, ends))
    return _keyed(runs.series, grid.touching(times), rows, grid)


def _keyed(series: Array, slots: Spans, rows: ActivityRows, grid: Grid) -> Spans:
    base = series * np.int64(grid.slot_count)
    spans = Spans(slots.lo + base, slots.hi + base)
    real = spans.lo < spans.hi
    spans = spans if real.all() else spans.take(np.flatnonzero(real))
    spans = union(spans) if (spans.lo[1:] < spans.hi[:-1]).any() else spans
    copies = np.flatnonzero(rows.twin != np.arange(len(rows.twin)))
    if not len(copies):
        return spans
    originals = rows.twin[copies] * grid.slot_count
    found, copy, _ = intersect(Spans(originals, originals + grid.slot_count), spans)
    moved = (copies * grid.slot_count - originals)[copy]
    return union(
        Spans(np.append(spans.lo, found.lo + moved), np.append(spans.hi, found.hi + moved))
    )


class _Coverage(NamedTuple):
    covered: Spans
    times: Spans


def _coverage(rows: ActivityRows, grid: Grid) -> _Coverage:
    """In each day, from the source's first row to its last, for the instruments it has then."""
    days = schedule(grid.layout.calendar, grid.first_day - 1, grid.first_day + grid.day_count)
    first, last, has = _extents(rows, days.bounds)
    bounds = days.bounds
    adjoins = np.isin(bounds[1:-1], days.start) & np.isin(bounds[1:-1], days.end)
    runs_across = np.flatnonzero(adjoins & (first[:-1] < NEVER) & (first[1:] < NEVER)) + 1
    last[runs_across - 1] = first[runs_across] = bounds[runs_across]
    times = Spans(np.maximum(first, bounds[:-1])[1:-1], np.minimum(last, bounds[1:])[1:-1])
    slots = grid.inside(times)
    series, day = np.nonzero(has[rows.twin, 1:-1] & (slots.lengths > 0))
    base = series * grid.slot_count
    covered = Spans(slots.lo[day] + base, slots.hi[day] + base)
    if rows.declared:
        declared = grid.inside(Spans(*np.array([rows.declared]).T))
        base = np.flatnonzero(rows.known) * grid.slot_count
        covered = Spans(
            np.append(covered.lo, declared.lo + base), np.append(covered.hi, declared.hi + base)
        )
    return _Coverage(union(covered.take(covered.lengths > 0)), times)


def outermost(runs: Runs, bounds: Array) -> Runs:
    """The few runs that decide where each day's rows start and end."""
    runs, day = runs.split(bounds)
    extremes = [runs.stamp * 2 + (runs.kind < ON_THE_DOT), -runs.last]
    least = np.full((2, len(bounds)), NEVER)
    for values, lowest in zip(extremes, least, strict=True):
        np.minimum.at(lowest, day, values)
    return runs.take(np.flatnonzero((np.array(extremes) == least[:, day]).any(axis=0)))


def _extents(rows: ActivityRows, bounds: Array) -> tuple[Array, Array, Array]:
    """For each day: where its rows start and end, and which series have any."""
    count = len(bounds) - 1
    first, last = np.full(count, NEVER), np.full(count, ALWAYS)
    has = np.zeros((len(rows.twin), count), bool)
    for whole in filter(None, (rows.runs, rows.outermost)):
        lo, hi = np.searchsorted(bounds, [whole.stamp.min(), whole.last.max()], "right")
        runs, day = whole.split(bounds[lo - 1 : hi + 1])
        start, end = _times(runs, rows.width)
        if rows.source == "trades":
            # A trade is an instant somewhere in its step, so only the steps between trades count.
            start, end = start + (runs.kind < ON_THE_DOT) * rows.width, end - rows.width
        if lo == hi:
            start, end, day = start.min(), end.max(), day[0]
        np.minimum.at(first, day + lo - 1, start)
        np.maximum.at(last, day + lo - 1, end)
        if whole is rows.runs:
            has[runs.series, day + lo - 1] = True
    return first, last, has
