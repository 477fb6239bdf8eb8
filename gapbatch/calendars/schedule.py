"""A calendar's days as instants."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gapbatch.calendars.hours import without
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.spans import Array, Spans

# A slot's status, numbered as in the session layer's statuses.
OPEN, CLOSED, UNCOVERED = 0, 1, 2


class Schedule(NamedTuple):
    """Stretches of candidate time in order, and the instants at which the days change.

    Every instant belongs to one day: nights and weekends too. A day starts at the venue's
    midnight, or at its open if that is earlier.
    """

    bounds: Array
    day: Array
    start: Array
    end: Array
    status: Array
    # Where session-anchored slots are counted from, and the venue's midnight.
    origin: Array
    midnight: Array

    def origins(self, anchor: str) -> Array:
        """From where each stretch's slots are counted."""
        return {"session": self.origin, "clock": self.midnight}.get(anchor, self.day * clock.DAY)

    @property
    def trading(self) -> Spans:
        return Spans(self.start, self.end).take(self.status != CLOSED)


def _stretches(calendar: Calendar, day: int, rival: Calendar | None) -> list[tuple[int, ...]]:
    hours = calendar.hours(day)
    status = OPEN if calendar.covers(day) else UNCOVERED
    rows = [(day, start, end, status, start) for start, end in hours]
    others = [calendar.usual_hours(day)] if day in calendar.days else []
    others += [rival.hours(day)] if rival and rival.covers(day) else []
    for other in others:
        for whole in other:
            closed = without((whole,), hours)
            rows += [(day, *part, max(status, CLOSED), whole[0]) for part in closed]
            hours += closed
    return sorted(rows)


@lru_cache(maxsize=512)
def schedule(calendar: Calendar, first: int, last: int, rival: Calendar | None = None) -> Schedule:
    """The days from `first` to `last`, inclusive. A rival's sessions are candidates too."""
    days = np.arange(first - 1, last + 2)
    rows = [row for day in days.tolist() for row in _stretches(calendar, day, rival)]
    day, start, end, status, origin = np.array(rows, np.int64).reshape(-1, 5).T
    starts_at = np.array([min(0, calendar.usual_on(one).hours[0][0]) for one in days.tolist()])
    np.minimum.at(starts_at, day - days[0], start)

    def instants(on: Array, minutes: Array | int) -> Array:
        return clock.from_wall(on * clock.DAY + minutes * clock.MINUTE, calendar.timezone)

    bounds, ends = instants(days, starts_at), instants(day, end)
    following = day < days[-1]
    np.maximum.at(bounds, day[following] - days[0] + 1, ends[following])
    starts = np.maximum(instants(day, start), bounds[day - days[0]])
    keep = (day >= first) & (day <= last) & (starts < ends)
    columns = (day, starts, ends, status, instants(day, origin), instants(day, 0))
    return Schedule(bounds[1:], *(column[keep] for column in columns))


def days_of(calendar: Calendar, instants: Array) -> Array:
    """The day to which each instant belongs."""
    if not len(instants):
        return instants
    first = int(instants.min()) // clock.DAY - 2
    bounds = schedule(calendar, first, int(instants.max()) // clock.DAY + 2).bounds
    return first + np.searchsorted(bounds, instants, "right") - 1


def day_of(calendar: Calendar, when: int) -> int:
    return int(days_of(calendar, np.array([when]))[0])


def day_start(calendar: Calendar, day: int) -> int:
    return int(schedule(calendar, day, day).bounds[0])


def last_finished_day(calendar: Calendar, when: int) -> int:
    """The last day whose candidate slots have all ended."""
    today = day_of(calendar, when)
    days = schedule(calendar, today, today)
    trading = days.trading.hi if len(days.trading.hi) else days.end
    return today if len(trading) and trading[-1] <= when else today - 1
