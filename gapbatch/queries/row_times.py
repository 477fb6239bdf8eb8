"""The time that each row of a user's frame stands for: a slot, some hours, a day or a period."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.daily import named_slots, session_opens
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import days_of, schedule
from gapbatch.core import zones
from gapbatch.core.clock import DAY, WEEK
from gapbatch.queries.checked import Checked
from gapbatch.queries.row_labels import CLOSE, OPEN, Reading, widest_times
from gapbatch.queries.row_widths import (
    EARLY_DAY,
    INSTANT,
    LATE_DAY,
    Width,
    width_of_days,
    width_of_times,
)
from gapbatch.queries.slices import in_slices

_MONDAY, _FRIDAY, _SUNDAY = 1, 5, 7


class Stated(NamedTuple):
    """What the caller says of the rows."""

    width: Width | None
    label: str | None


class Stamping(NamedTuple):
    """How the rows are stamped, by their column and the result's conventions."""

    label: str
    dates_only: bool
    # The zone in which stamps without one were read.
    zone: str


# From some rows' `series` and `stamp` to their `series`, `start` and `end`.
Timing = Callable[[pl.DataFrame], pl.DataFrame]


def row_times(
    rows: pl.DataFrame, stamping: Stamping, stated: Stated, checked: Checked
) -> tuple[Timing, Width]:
    """What the `series` and `stamp` of all the rows show of their times, and how wide they are."""
    calendar, size = checked.calendar, checked.size
    stamps = pl.concat(some["stamp"].unique() for some in in_slices(rows)).unique().sort()
    days = None
    if size >= DAY or stamping.dates_only or _all_midnight(stamps, calendar):
        days = days_of(calendar, _opens(stamps, stamping.label, stamping, checked))
        rows = rows.with_columns(day=days[stamps.search_sorted(rows["stamp"], "left")])
    width = stated.width or _width(rows, checked)
    slots = _timing(stamps, _slots(stamps, stated.label or stamping.label, stamping, checked))
    if width.at_most <= size and (size >= DAY or not stamping.dates_only):
        return slots, width
    # A thin series may have its bars evenly spaced by chance.
    if not stated.width and checked.are_its_bars(rows.height, map(slots, in_slices(rows))):
        return slots, Width(size)
    if days is not None and (stamping.dates_only or width.length % DAY == 0):
        readings = _by_date(days, stamps, width, stamping, stated.label, checked)
    else:
        readings = _by_the_clock(stamps, width, stamping, stated.label, size)
    readings = [one for one in readings if stated.label in (None, one.label)] or readings
    times = widest_times(readings, checked.trading_between, checked.extent)
    return _timing(stamps, times), width


def _timing(stamps: pl.Series, times: pl.DataFrame) -> Timing:
    """`times` has those of each of the distinct stamps."""
    return lambda rows: times[stamps.search_sorted(rows["stamp"], "left")].with_columns(
        rows["series"]
    )


def _width(rows: pl.DataFrame, checked: Checked) -> Width:
    """Rows have a `day` where their stamps may name nothing finer."""
    width = width_of_times(rows, checked.size)
    if "day" not in rows or (checked.size >= DAY and INSTANT.length < width.length < DAY // 2):
        return width
    trading_days = checked.trading_between(*rows["stamp"].sort()[[0, -1]])["day"].unique().sort()
    return width_of_days(rows, trading_days)


def _all_midnight(stamps: pl.Series, calendar: Calendar) -> bool:
    if (stamps.diff() < DAY // 2).any():
        return False
    walls = (pl.lit(stamps), zones.to_wall(pl.lit(stamps), calendar.timezone))
    return any(pl.select((wall % DAY == 0).all()).item() for wall in walls)


def _opens(stamps: pl.Series, label: str, stamping: Stamping, checked: Checked) -> pl.Series:
    closes = label == CLOSE and checked.size >= DAY and not stamping.dates_only
    return session_opens(stamps - int(closes), closes, checked.calendar)


def _slots(stamps: pl.Series, label: str, stamping: Stamping, checked: Checked) -> pl.DataFrame:
    """An instant in the slot that each stamp names."""
    if checked.size > DAY:
        closes = label == CLOSE and not stamping.dates_only
        sunday_ends = label == CLOSE or checked.sunday_ends
        named = named_slots(
            stamps - int(closes), closes, checked.calendar, checked.size, sunday_ends
        )
        instants = named["opens"].fill_null(named["start"])
    elif checked.size == DAY:
        instants = _opens(stamps, label, stamping, checked)
    else:
        instants = stamps - int(label == CLOSE)
    return pl.DataFrame({"start": instants, "end": instants + 1})


def _moved(times: pl.Expr, width: Width, sign: int) -> pl.Expr:
    months = times.cast(pl.Datetime("us")).dt.offset_by(f"{sign * width.months}mo")
    return months.to_physical() + sign * width.length


def _clock_times(edges: pl.Series, width: Width, label: str, zone: str) -> pl.DataFrame:
    """Where the clock changes within a row, the longer of its two lengths counts."""
    edge, sign = pl.lit(edges), 1 if label == OPEN else -1
    on_the_wall = zones.from_wall(_moved(zones.to_wall(edge, zone), width, sign), zone)
    ends = edge, on_the_wall, on_the_wall if width.months else _moved(edge, width, sign)
    return pl.select(start=pl.min_horizontal(ends), end=pl.max_horizontal(ends))


def _by_the_clock(
    stamps: pl.Series, width: Width, stamping: Stamping, stated: str | None, size: int
) -> list[Reading]:
    labels = (OPEN, CLOSE) if stamping.label == OPEN else (CLOSE, OPEN)
    # A resampling that is closed on the other side than the bars' label moves each row by a bar.
    shifts = 0, size if stamping.label == OPEN else -size
    relabelled = stated not in (None, stamping.label)
    return [
        Reading(
            label,
            _clock_times(stamps + shift, width, label, stamping.zone),
            not shift or relabelled,
        )
        for shift in shifts
        for label in labels
    ]


def _by_date(
    days: pl.Series,
    stamps: pl.Series,
    width: Width,
    stamping: Stamping,
    stated: str | None,
    checked: Checked,
) -> list[Reading]:
    """Rows of whole sessions, with the usual reading first."""
    width = Width(DAY) if width.at_most < DAY else width
    readings = [
        Reading(label, _session_times(edges, width, label, checked.calendar), likely)
        for label, edges, likely in _edges(days, width, stamping, stated)
    ]
    if stamping.dates_only or checked.size >= DAY:
        return readings
    # Resampled rows run from midnight to midnight, also where sessions do not.
    zone = "UTC" if (stamps % DAY == 0).all() else checked.calendar.timezone
    midnight = pl.lit(days).cast(pl.Int64) * DAY
    offsets = pl.select(zones.from_wall(midnight, zone)).to_series() - _day_starts(
        days, checked.calendar
    )
    by_the_clock = [
        one._replace(times=one.times.select(pl.all() + offsets), likely=one.likely or not number)
        for number, one in enumerate(readings)
    ]
    return readings + (by_the_clock if (offsets != 0).any() else [])


def _edges(
    days: pl.Series, width: Width, stamping: Stamping, stated: str | None
) -> Sequence[tuple[str, pl.Series, bool]]:
    """Each reading's label, the day at whose start its rows open or close, and if it is likely."""
    dates, after = days.cast(pl.Date), days + 1
    weekdays = set(dates.dt.weekday().unique())
    if width == Width(DAY):
        return [(OPEN, days, True), (CLOSE, after if stamping.dates_only else days, False)]
    if width.months and (dates.dt.day() <= EARLY_DAY).all():
        first = dates.dt.month_start().to_physical()
        return [(OPEN, first, True), (CLOSE, first, False)]
    if width.months and (dates.dt.day() >= LATE_DAY).all():
        following = dates.dt.month_end().to_physical() + 1
        return [(CLOSE, following, True), (OPEN, following, False)]
    in_weeks = not width.months and width.length % WEEK == 0
    if width == Width(WEEK) and len(weekdays) > 1 and (days.diff()[1:] >= 4).all():
        # Weeks named by their first or last session, which holidays move.
        monday = dates.dt.truncate("1w").to_physical()
        return [(OPEN, monday, True), (CLOSE, monday + 7, True)]
    # pandas labels a week on the left by the last day of the week before.
    may_follow = in_weeks and stated == OPEN and weekdays != {_MONDAY}
    starts_on, starts_after = (OPEN, days, True), (OPEN, after, may_follow)
    ends_on, ends_before = (CLOSE, after, True), (CLOSE, days, True)
    if in_weeks and weekdays <= {_FRIDAY, _SUNDAY}:
        return [ends_on, (CLOSE, days, False), (OPEN, days, False), starts_after]
    if (in_weeks and weekdays != {_MONDAY}) or (not in_weeks and stamping.label == CLOSE):
        return [ends_on, ends_before, starts_on, starts_after]
    ends = (ends_on, ends_before) if in_weeks else (ends_before, ends_on)
    return [starts_on, *ends, starts_after]


def _session_times(edges: pl.Series, width: Width, label: str, calendar: Calendar) -> pl.DataFrame:
    edge = pl.lit(edges).cast(pl.Int64)
    other = _moved(edge * DAY, width, 1 if label == OPEN else -1) // DAY
    days = pl.select(start=pl.min_horizontal(edge, other), end=pl.max_horizontal(edge, other))
    return pl.DataFrame([_day_starts(column, calendar).alias(column.name) for column in days])


def _day_starts(days: pl.Series, calendar: Calendar) -> pl.Series:
    first, last = days.sort()[[0, -1]]
    return schedule(calendar, first, last).days["start"].gather(days - first)
