"""The time that each row of a user's frame stands for: a slot, some hours, a day or a period."""

from dataclasses import replace

import numpy as np
import polars as pl

from gapbatch.bars.daily import at_the_open
from gapbatch.bars.runs import NO_RUNS
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import days_of, schedule
from gapbatch.core import clock
from gapbatch.core.clock import DAY
from gapbatch.core.spans import Array, Spans, distinct

_LONGEST_MONTH, _SHORTEST_MONTH = 31, 26
# A month's first session is at most this far into it.
_EARLY_DAYS = 4
_SHORTEST_WEEK = 4


def sessions_of(instants: Array, closes: bool, calendar: Calendar) -> Array:
    """The open of the session that each daily stamp names."""
    ones = np.ones(len(instants))
    daily = replace(NO_RUNS, stamp=instants, count=ones, closes=np.array(closes))
    return at_the_open(daily, calendar).stamp


def row_times(instants: Array, size: int, closes: bool, dates: bool, calendar: Calendar) -> Spans:
    """`closes` says that stamps name a row's end. A row no wider than a slot is an instant."""
    stamps = distinct(instants)
    if size < DAY and not dates and not _all_midnight(stamps, calendar):
        width = _regular_spacing(stamps)
        width = width if width > size else 1
        first = instants - closes * width
        return Spans(first, first + width)
    closes &= size == DAY
    opens = sessions_of(instants - closes, closes, calendar)
    periods = _periods(days_of(calendar, opens))
    if size == DAY and periods.lengths.max() == 1:
        return Spans(opens, opens + 1)
    earliest = int(periods.lo.min())
    bounds = schedule(calendar, earliest, int(periods.hi.max())).bounds
    return Spans(bounds[periods.lo - earliest], bounds[periods.hi - earliest])


def within_window(times: Spans, start: int, end: int, calendar: Calendar) -> Array:
    """Whether each row touches the window, and none of its trading hours lie outside it."""
    touching: Array = (times.hi > start) & (times.lo < end)
    if not (touching & ((times.lo < start) | (times.hi > end))).any():
        return touching
    first, last = times.lo[touching].min() // DAY - 2, times.hi[touching].max() // DAY + 2
    trading = schedule(calendar, int(first), int(last)).trading
    earlier = np.minimum(trading.hi, start)[trading.lo < start].max(initial=clock.ALWAYS)
    later = np.maximum(trading.lo, end)[trading.hi > end].min(initial=clock.NEVER)
    inside: Array = touching & (times.lo >= earlier) & (times.hi <= later)
    return inside


def _all_midnight(stamps: Array, calendar: Calendar) -> bool:
    if len(stamps) > 1 and np.diff(stamps).min() < DAY // 2:
        return False
    walls = (stamps, clock.to_wall(stamps, calendar.timezone))
    return any(not (wall % DAY).any() for wall in walls)


def _regular_spacing(stamps: Array) -> int:
    """The least spacing, if a resampling would give it and scattered events would not."""
    gaps = np.diff(stamps)
    least = int(gaps.min(initial=clock.NEVER))
    alike = int((gaps == least).sum())
    in_step = DAY % least == 0 and not (gaps % least).any()
    regular = least <= DAY and alike * 3 >= len(gaps) and (in_step or alike > 2)
    return least if regular else 1


def _periods(days: Array) -> Spans:
    """The days of each row. A Monday or a month's first days name its start, and others its end."""
    labels = distinct(days)
    gaps, dates = np.diff(labels), pl.Series(days).cast(pl.Date)
    if len(gaps) and gaps.min() >= _SHORTEST_MONTH:
        months = -(-(int(gaps.min()) - _EARLY_DAYS) // _LONGEST_MONTH)
        first, after = dates.dt.month_start(), dates.dt.month_start().dt.offset_by("1mo")
        if (dates.dt.day() <= _EARLY_DAYS).all():
            return _days(first, first.dt.offset_by(f"{months}mo"))
        if (dates.dt.day() >= _SHORTEST_MONTH).all():
            return _days(after.dt.offset_by(f"-{months}mo"), after)
    if len(gaps) and not (gaps % 7).any():
        length = int(gaps.min())
        is_monday = dates.dt.weekday()[0] == 1
        return Spans(days, days + length) if is_monday else Spans(days + 1 - length, days + 1)
    if len(gaps) and gaps.min() >= _SHORTEST_WEEK and (gaps == 7).mean() >= 0.5:
        # Weeks named by their first or last session, which holidays move.
        monday = dates.dt.truncate("1w")
        return _days(monday, monday.dt.offset_by("1w"))
    return Spans(days, days + 1)


def _days(first: pl.Series, after: pl.Series) -> Spans:
    return Spans(first.to_physical().to_numpy(), after.to_physical().to_numpy())
