"""From the calendar settings to the calendar that a run uses."""

from collections.abc import Callable
from dataclasses import replace

from gapbatch.calendars.documents import read_calendar, with_overrides
from gapbatch.calendars.hours import Hours, parse_hours, within
from gapbatch.calendars.library import named_calendar
from gapbatch.calendars.model import Calendar
from gapbatch.core.errors import InputError
from gapbatch.core.fields import is_calendar_file
from gapbatch.core.settings import Settings

_US_EQUITIES = ((9 * 60 + 30, 16 * 60),)
_PRE_MARKET_OPEN = 4 * 60
_POST_MARKET_MINUTES = 4 * 60


def resolve_calendar(name: str, settings: Settings, overridden: bool = True) -> Calendar:
    calendar = read_calendar(name) if is_calendar_file(name) else named_calendar(name)
    if settings.hours:
        calendar = _with_own_hours(calendar, settings.hours)
    elif settings.session == "extended" and calendar.scope != "extended":
        calendar = with_extended_hours(calendar)
    if overridden and settings.overrides is not None:
        calendar = with_overrides(calendar, settings.overrides, settings.date_order)
    return calendar


def _mapped(calendar: Calendar, scope: str, change: Callable[[Hours, Hours], Hours]) -> Calendar:
    """Change every open day's hours, given those and the usual ones."""
    usual = tuple(
        era._replace(hours=change(era.hours, era.hours), certain=None) for era in calendar.usual
    )
    days = {
        day: hours and change(hours, calendar.usual_on(day).hours)
        for day, hours in calendar.days.items()
    }
    return replace(calendar, usual=usual, days=days, scope=scope)


def has_extended_hours(calendar: Calendar) -> bool:
    return (calendar.timezone, calendar.usual[-1].hours) == ("America/New_York", _US_EQUITIES)


def with_extended_hours(calendar: Calendar) -> Calendar:
    if not has_extended_hours(calendar):
        raise InputError(
            f"--session extended is for US equities, and {calendar.name} is another market.",
            "give the market's own hours with --hours.",
        )
    return _mapped(
        calendar,
        "extended",
        lambda day, _: ((_PRE_MARKET_OPEN, day[-1][1] + _POST_MARKET_MINUTES),),
    )


def _with_own_hours(calendar: Calendar, text: str) -> Calendar:
    """A product's hours, still cut short by the venue's late opens and early closes."""
    own = parse_hours(text, "--hours")
    if not own:
        raise InputError("--hours leaves nothing to check.", "write hours such as 09:30-16:00.")

    def change(day: Hours, usual: Hours) -> Hours:
        start = day[0][0] if day[0][0] > usual[0][0] else own[0][0]
        return within(own, start, day[-1][1] if day[-1][1] < usual[-1][1] else own[-1][1])

    return _mapped(calendar, "custom", change)
