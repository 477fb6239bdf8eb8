"""A calendar: usual hours that change now and then, and the days that differ from them."""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gapbatch.calendars.hours import CLOSED, Hours, hours_text, weekdays_text
from gapbatch.core import clock


class Usual(NamedTuple):
    since: int
    weekdays: tuple[int, ...]
    hours: Hours


@dataclass(frozen=True)
class Calendar:
    """Days are numbered from the epoch. `first` and `last` bound what the calendar vouches for."""

    name: str
    timezone: str
    first: int
    last: int
    usual: tuple[Usual, ...]
    days: Mapping[int, Hours]
    notes: Mapping[int, str] = field(default_factory=dict)
    scope: str = "regular"
    source: str = ""

    def __hash__(self) -> int:
        return hash(self.version)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calendar) and self.version == other.version

    def covers(self, day: int) -> bool:
        return self.first <= day <= self.last or day in self.days

    def usual_on(self, day: int) -> Usual:
        return self.usual[max(bisect_right(self.usual, day, key=lambda era: era.since) - 1, 0)]

    def usual_hours(self, day: int) -> Hours:
        usual = self.usual_on(day)
        return usual.hours if clock.weekday(day) in usual.weekdays else CLOSED

    def hours(self, day: int) -> Hours:
        """The day's trading hours; the usual ones on days that the calendar does not cover."""
        return self.days[day] if day in self.days else self.usual_hours(day)

    @property
    def never_pauses(self) -> bool:
        """Whether one session runs into the next, as in crypto and FX."""
        hours = self.usual[-1].hours
        return hours[-1][1] - hours[0][0] == 24 * 60

    @cached_property
    def version(self) -> str:
        content = (self.timezone, self.first, self.last, self.usual, sorted(self.days.items()))
        return f"{self.name}@{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]}"

    @property
    def evidence_id(self) -> str:
        return f"calendar:{self.version}"

    def document(self) -> dict[str, Any]:
        """The calendar as a calendar file holds it."""

        def date(day: int) -> str:
            return clock.day_date(day).isoformat()

        usual = [
            {"since": date(since), "weekdays": weekdays_text(weekdays), "hours": hours_text(hours)}
            for since, weekdays, hours in self.usual
        ]
        return {
            "name": self.name,
            "timezone": self.timezone,
            "scope": self.scope,
            "source": self.source,
            "first": date(self.first),
            "last": date(self.last),
            "usual": usual,
            "days": {date(day): hours_text(hours) for day, hours in sorted(self.days.items())},
            "notes": {date(day): note for day, note in sorted(self.notes.items())},
        }
