"""The time that each row of a user's frame stands for: a slot, some hours, a day or a period."""

import polars as pl

from gapbatch.bars.daily import session_opens
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import days_of, schedule
from gapbatch.core import zones
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.frames import lookup
from gapbatch.core.intervals import END, LENGTH, START

_LONGEST_MONTH, _SHORTEST_MONTH = 31, 26
# A month's first session is at most this far into it.
_EARLY_DAYS = 4
_SHORTEST_WEEK = 4


def row_times(
    instants: pl.Series, size: int, closes: bool, dates: bool, calendar: Calendar
) -> pl.DataFrame:
    """Each row's `start` and `end`. One that is no wider than a slot is an instant.

    `closes` says that stamps name a row's end.
    """
    stamps = instants.unique().sort()
    if size < DAY and not dates and not _all_midnight(stamps, calendar):
        width = _regular_spacing(stamps)
        width = width if width > size else 1
        return _from(instants - closes * width, width)
    closes &= size == DAY
    opens = session_opens(instants - int(closes), closes, calendar)
    periods = _periods(days_of(calendar, opens))
    first, after, longest = periods.select(START.min(), END.max(), days=LENGTH.max()).row(0)
    if size == DAY and longest == 1:
        return _from(opens, 1)
    day_starts = schedule(calendar, first, after).days["start"]
    return periods.select(
        start=lookup(day_starts, START - first), end=lookup(day_starts, END - first)
    )


def _from(starts: pl.Series, length: int) -> pl.DataFrame:
    return pl.DataFrame({"start": starts, "end": starts + length})


def within_window(times: pl.DataFrame, start: int, end: int, calendar: Calendar) -> pl.Expr:
    """Whether each row touches the window, and none of its trading hours lie outside it."""
    touching = (END > start) & (START < end)
    overhanging = times.filter(touching, (START < start) | (END > end))
    if overhanging.is_empty():
        return touching
    first, last = overhanging.select(START.min() // DAY - 2, END.max() // DAY + 2).row(0)
    earlier, later = schedule(calendar, first, last).trading.select(
        END.clip(None, start).filter(START < start).max().fill_null(ALWAYS),
        START.clip(end).filter(END > end).min().fill_null(NEVER),
    ).row(0)  # fmt: skip
    return touching & (START >= int(earlier)) & (END <= int(later))


def _all_midnight(stamps: pl.Series, calendar: Calendar) -> bool:
    if (stamps.diff() < DAY // 2).any():
        return False
    walls = (pl.lit(stamps), zones.to_wall(pl.lit(stamps), calendar.timezone))
    return any(pl.select((wall % DAY == 0).all()).item() for wall in walls)


def _regular_spacing(stamps: pl.Series) -> int:
    """The least spacing, if a resampling would give it and scattered events would not."""
    gaps = stamps.diff().drop_nulls()
    least: int = gaps.extend_constant(NEVER, 1).sort()[0]
    alike = (gaps == least).sum()
    in_step = DAY % least == 0 and (gaps % least == 0).all()
    regular = least <= DAY and alike * 3 >= len(gaps) and (in_step or alike > 2)
    return least if regular else 1


def _periods(days: pl.Series) -> pl.DataFrame:
    """The days of each row. A Monday or a month's first days name its start, and others its end."""
    gaps, dates = days.unique().sort().diff().drop_nulls().sort(), days.cast(pl.Date)
    least = gaps[0] if len(gaps) else 0
    if least >= _SHORTEST_MONTH:
        months = -(-(least - _EARLY_DAYS) // _LONGEST_MONTH)
        first, after = dates.dt.month_start(), dates.dt.month_start().dt.offset_by("1mo")
        if (dates.dt.day() <= _EARLY_DAYS).all():
            return _days(first, first.dt.offset_by(f"{months}mo"))
        if (dates.dt.day() >= _SHORTEST_MONTH).all():
            return _days(after.dt.offset_by(f"-{months}mo"), after)
    if least and (gaps % 7 == 0).all():
        is_monday = dates.dt.weekday()[0] == 1
        return _from(days if is_monday else days + 1 - least, least)
    if least >= _SHORTEST_WEEK and (gaps == 7).sum() * 2 >= len(gaps):
        # Weeks named by their first or last session, which holidays move.
        return _from(dates.dt.truncate("1w").to_physical(), 7)
    return _from(days, 1)


def _days(first: pl.Series, after: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"start": first.to_physical(), "end": after.to_physical()})
