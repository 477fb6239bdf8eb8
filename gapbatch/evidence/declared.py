"""What a raw source covers, where the user declares more than its first row to its last."""

from datetime import datetime

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_start
from gapbatch.core import clock, zones
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.settings import Settings

RAW_SOURCES = ("halts", "heartbeats", "sequences", "trades", "reference_bars")


def declared_spans(settings: Settings, calendar: Calendar) -> dict[str, tuple[int, int]]:
    """Each declared span as instants. Dates are inclusive sessions; an open end is unbounded."""
    declared = {}
    for name, text in settings.coverage.items():
        source = name.strip().lower().replace("-", "_")
        if source not in RAW_SOURCES or not getattr(settings, source):
            given = [raw for raw in RAW_SOURCES if getattr(settings, raw)]
            raise InputError(
                f"--coverage: {name!r} is not a source of this run.{did_you_mean(name, given)}",
                f"name one that is given, out of {', '.join(RAW_SOURCES)}.",
            )
        try:
            first, last = text.split("/")
            span = (_bound(first, calendar, 0), _bound(last, calendar, 1) if last else clock.NEVER)
            if span[0] >= span[1]:
                raise ValueError
        except ValueError:
            raise InputError(
                f"--coverage {name}: found {text!r}.",
                "write FROM/TO, earliest first, such as 2024-01-02/2024-03-28; TO may be empty.",
            ) from None
        declared[source] = span
    return declared


def _bound(text: str, calendar: Calendar, days_after: int) -> int:
    moment = clock.parse_moment(text)
    if isinstance(moment, datetime):
        return zones.in_zone(moment, calendar.timezone)
    return day_start(calendar, clock.day_number(moment) + days_after)
