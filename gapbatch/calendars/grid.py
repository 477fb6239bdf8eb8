"""The slot grid of some days of one calendar.

Cells tile all of the time, so that every stamp falls in one. The candidate cells are the slots.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import CLOSED, OPEN, UNCOVERED, Schedule, day_of, schedule
from gapbatch.core import clock
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.spans import (
    Array,
    Spans,
    contains,
    distinct,
    equal_groups,
    expand,
    intersect,
    running_total,
)


class Layout(NamedTuple):
    """What decides where slots lie."""

    calendar: Calendar
    size: int
    anchor: str
    rival: Calendar | None = None


class Slots(NamedTuple):
    """`start` is the slot's stamp. It precedes `opens` where a clock slot holds the open."""

    start: Array
    opens: Array
    end: Array
    day: Array
    status: Array

    def take(self, rows: Array | slice) -> "Slots":
        return Slots(*(column[rows] for column in self))


@dataclass(frozen=True)
class Grid:
    layout: Layout
    first_day: int
    # The instants at which days change, and at which cells do. Both end with the grid's end.
    day_bounds: Array
    cell_bounds: Array
    # How many slots precede each cell bound.
    slots_before: Array
    slots: Slots

    @property
    def day_count(self) -> int:
        return len(self.day_bounds) - 1

    @property
    def slot_count(self) -> int:
        return len(self.slots.start)

    @property
    def cell_count(self) -> int:
        return len(self.cell_bounds) - 1

    @cached_property
    def uniform(self) -> bool:
        """Whether every cell is one whole bar long, so that division finds a stamp's cell."""
        return self.layout.size < DAY and bool(
            (np.diff(self.cell_bounds) == self.layout.size).all()
        )

    @cached_property
    def day_slots(self) -> Spans:
        edges = np.searchsorted(self.slots.day, np.arange(self.day_count + 1))
        return Spans(edges[:-1], edges[1:])

    @cached_property
    def day_cells(self) -> Array:
        return np.searchsorted(self.cell_bounds, self.day_bounds)

    @cached_property
    def cell_times(self) -> Spans:
        """When each cell's bar starts and ends."""
        times = Spans(self.cell_bounds[:-1].copy(), self.cell_bounds[1:].copy())
        times.lo[self.slot_cells], times.hi[self.slot_cells] = self.slots.start, self.slots.end
        return times

    @cached_property
    def slot_cells(self) -> Array:
        return np.flatnonzero(np.diff(self.slots_before))

    @cached_property
    def expected_before(self) -> Array:
        return running_total(self.slots.status == OPEN)

    @cached_property
    def stretches(self) -> Spans:
        """Ranges of slots with one day and status that follow each other a bar apart."""
        slots = self.slots
        phase = slots.start - np.arange(self.slot_count) * self.layout.size
        return equal_groups(slots.day, slots.status, phase)

    @cached_property
    def rival_status(self) -> Array:
        """What the second calendar says of each slot."""
        rival, slots = self.layout.rival, self.slots
        status = np.full(self.slot_count, UNCOVERED)
        if rival:
            days = range(self.first_day, self.first_day + self.day_count)
            theirs = schedule(rival, days[0] - 1, days[-1] + 1)
            status[:] = CLOSED
            status[intersect(Spans(slots.opens, slots.end), theirs.trading)[1]] = OPEN
            status[~np.array([rival.covers(day) for day in days])[slots.day]] = UNCOVERED
        return status

    def touching(self, times: Spans) -> Spans:
        """The slots that each interval overlaps. An instant lies in the slot that contains it."""
        lo = np.searchsorted(self.slots.end, times.lo, "right")
        return Spans(lo, np.searchsorted(self.slots.opens, np.maximum(times.hi, times.lo + 1)))

    def inside(self, times: Spans) -> Spans:
        """The slots that each interval covers whole."""
        lo = np.searchsorted(self.slots.opens, times.lo)
        return Spans(lo, np.maximum(lo, np.searchsorted(self.slots.end, times.hi, "right")))


def _intraday_slots(days: Schedule, size: int, anchor: str) -> Slots:
    origin = days.origins(anchor)
    first = (days.start - origin) // size
    stretch, step = expand(first, -((origin - days.end) // size) - first)
    start = origin[stretch] + step * size
    opens, end = np.maximum(start, days.start[stretch]), np.minimum(start + size, days.end[stretch])
    slots = Slots(start, opens, end, days.day[stretch], days.status[stretch])
    # One stamp names one bar. A trading slot keeps it from a closed one, and an earlier from a
    # later.
    shared = np.flatnonzero(start[1:] < end[:-1])
    if not len(shared):
        return slots
    earlier_loses = (slots.status[shared] == CLOSED) & (slots.status[shared + 1] != CLOSED)
    keep = np.ones(len(start), bool)
    keep[shared + ~earlier_loses] = False
    return slots.take(keep)


def _daily_slots(days: Schedule) -> Slots:
    trading_days = days.day[days.status != CLOSED]
    counts = (days.status != CLOSED) | ~np.isin(days.day, trading_days)
    rows = equal_groups(days.day[counts])
    start, end = days.start[counts][rows.lo], days.end[counts][rows.hi - 1]
    return Slots(start, start, end, days.day[counts][rows.lo], days.status[counts][rows.lo])


def _cell_bounds(slots: Slots, bounds: Array, size: int, zone_origin: Array) -> Array:
    """Slots keep their full length where there is room; clock-aligned cells fill the rest."""
    reach = np.minimum(slots.start + size, np.append(slots.start[1:], NEVER))
    first = -((zone_origin - bounds[:-1]) // size)
    day, step = expand(first, -((zone_origin - bounds[1:]) // size) - first)
    fillers = zone_origin[day] + step * size
    fillers = fillers[~contains(Spans(slots.start, reach), fillers)]
    return distinct(np.concatenate([slots.start, reach[reach < bounds[-1]], fillers, bounds]))


@lru_cache(maxsize=8)
def build_grid(
    layout: Layout, first: int, last: int, start: int = ALWAYS, end: int = NEVER
) -> Grid:
    """The days from `first` to `last`, less the cells that start outside `start` to `end`."""
    days = schedule(layout.calendar, first - 1, last + 1, layout.rival)
    bounds = days.bounds.copy()
    if layout.size == DAY:
        slots, cells = _daily_slots(days), bounds
        stamps = np.array(bounds[:-1])
        stamps[slots.day - first + 1] = slots.start
    else:
        slots = _intraday_slots(days, layout.size, layout.anchor)
        np.minimum.at(bounds, slots.day - first + 1, slots.start)
        zone = "UTC" if layout.anchor == "utc" else layout.calendar.timezone
        midnights = clock.from_wall(np.arange(first - 1, last + 2) * DAY, zone)
        cells = _cell_bounds(slots, bounds, layout.size, midnights)
        stamps = cells[:-1]
    lo = np.searchsorted(stamps, max(start, bounds[1]))
    cells = cells[lo : max(lo, np.searchsorted(stamps, min(end, bounds[-2]))) + 1]
    before = np.searchsorted(slots.start, cells)
    slots = slots.take(slice(before[0], before[-1]))
    day_bounds = np.clip(bounds[1:-1], cells[0], cells[-1])
    return Grid(
        layout, first, day_bounds, cells, before - before[0], slots._replace(day=slots.day - first)
    )


@lru_cache(maxsize=32)
def horizon(layout: Layout, as_of: int) -> int:
    """The start of the first cell that has not ended at `as_of`. Nothing from there on counts."""
    day = day_of(layout.calendar, as_of)
    grid = build_grid(layout, day, day + 1)
    cell = int(np.searchsorted(grid.cell_bounds, as_of, "right")) - 1
    slot, next_slot = grid.slots_before[cell : cell + 2]
    finished = next_slot > slot and grid.slots.end[slot] <= as_of
    return int(grid.cell_bounds[cell + bool(finished)])
