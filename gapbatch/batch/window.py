"""The window of sessions that a batch checks, and its limits."""

from datetime import date, datetime

from gapbatch.batch.inputs import Inputs
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_of, last_finished_day
from gapbatch.core import clock, limits, zones
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings, end_before_start
from gapbatch.pipeline.plan import Window


def window_of(settings: Settings, calendar: Calendar, as_of: int, first: int, last: int) -> Window:
    """`first` and `last` are the days to use where the settings give none."""
    start, end = ALWAYS, NEVER
    if isinstance(settings.start, datetime):
        start = zones.in_zone(settings.start, calendar.timezone)
        first = day_of(calendar, start)
    elif settings.start:
        first = clock.day_number(settings.start)
    if isinstance(settings.end, datetime):
        end = zones.in_zone(settings.end, calendar.timezone)
        last = day_of(calendar, end - 1)
    elif isinstance(settings.end, date):
        last = clock.day_number(settings.end)
    elif settings.end == "latest":
        return Window(first, last_finished_day(calendar, as_of), start, end)
    if (last < first or end <= start) and settings.start and settings.end:
        raise end_before_start(settings.start, settings.end)
    if last < first:
        side, missing = (
            ("after --start", "--end") if settings.start else ("before --end", "--start")
        )
        raise InputError(
            f"No bar lies {side}.", f"check the date, or add {missing} to report all as missing."
        )
    return Window(first, last, start, end)


def check_window_early(inputs: Inputs) -> None:
    """Refuse a stated window that is past the limits, before any file is read."""
    settings = inputs.settings
    if settings.start and settings.end:
        window = window_of(settings, inputs.calendar, inputs.latest_at, 0, 0)
        size = clock.micros(settings.bar_size) if settings.bar_size else DAY
        require_within_limits(
            window._replace(last_day=min(window.last_day, inputs.as_of // DAY)), size, 1
        )


def require_within_limits(window: Window, size: int, series: int) -> None:
    days = window.last_day - window.first_day + 1
    measures = (
        ("days", days, limits.WINDOW_DAYS),
        (f"steps of {clock.duration_text(size)}", days * DAY // size, limits.GRID_SLOTS),
        ("instrument-days", days * series, limits.SERIES_DAYS),
    )
    for what, count, limit in measures:
        if count > limit:
            raise InputError(
                f"The window from {clock.day_date(window.first_day)} to "
                f"{clock.day_date(window.last_day)} "
                f"holds {count:,} {what}; the limit is {limit:,}.",
                "narrow it with --start and --end.",
            )
