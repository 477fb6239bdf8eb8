"""A calendar's days as instants."""

from functools import lru_cache
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.hours import overlap, without
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock, zones
from gapbatch.core.frames import conform, count_up_to, lookup, narrowed
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import DAY_NUMBER, MICROS, declare

# What a calendar says of some time. It says `unknown` of the days that it does not cover.
SESSION = pl.Enum(["open", "closed", "unknown"])
IS_OPEN = pl.col("session") == "open"
MAY_TRADE = pl.col("session") != "closed"

# Every instant belongs to one day: nights and weekends too. A day starts at the venue's midnight,
# or at its open if that is earlier. See `in_order` for a weekend after a Friday night session.
DAYS = declare({"day": DAY_NUMBER, "start": MICROS, "end": MICROS})
# Candidate time. Slots are counted from `open`, the start of the hours that it is part of, or from
# the venue's `midnight`. `daily` is what the calendar says of the whole day's bar.
HOURS = declare({**DAYS, "session": SESSION, "open": MICROS, "daily": SESSION, "midnight": MICROS})
# The most days by which a session's date lies after the UTC date of an instant in it: Friday
# night is Monday's.
DAYS_AHEAD = 4
# Days are worked out in whole blocks, since most callers ask for a few near the last.
_BLOCK_DAYS = 128


class Schedule(NamedTuple):
    """Some days in order, and their candidate hours."""

    days: pl.DataFrame
    hours: pl.DataFrame

    @property
    def trading(self) -> pl.DataFrame:
        return self.hours.filter(MAY_TRADE)

    def day_at(self, instants: pl.Expr) -> pl.Expr:
        row = count_up_to(self.days["end"], instants)
        return narrowed(row) + int(self.days.item(0, "day"))


def slot_origin(anchor: str) -> pl.Expr:
    """From where the slots of a row of `hours` are counted."""
    utc_midnight = pl.col("day").cast(MICROS) * clock.DAY
    return {"session": pl.col("open"), "clock": pl.col("midnight"), "utc": utc_midnight}[anchor]


def in_order(day_starts: pl.Expr) -> pl.Expr:
    """Where Monday starts on Friday night, the weekend shrinks to a microsecond a day before it.

    Its days remain, so that a daily bar dated on one is not taken for Monday's.
    """
    day = pl.col("day").cast(MICROS)
    return (day_starts - day).cum_min(reverse=True) + day


def session_for(size: int) -> pl.Expr:
    """What a row of `hours` says of bars of some size: a daily one is due only on a trade date."""
    if size < clock.DAY:
        return pl.col("session")
    return pl.when(MAY_TRADE).then("daily").otherwise("session").alias("session")


def _candidate_hours(
    calendar: Calendar, day: int, compared: Calendar | None
) -> list[tuple[int, int, int, str, int, str]]:
    """A day's own hours and, as closed, the usual hours or a compared calendar's beyond them."""
    hours, daily = calendar.hours(day), calendar.daily_session(day)
    certain = calendar.certain_hours(day)
    rows = []
    for whole, (start, _) in zip(hours, calendar.placed(day, hours), strict=True):
        parts = {"open": overlap((whole,), certain), "unknown": without((whole,), certain)}
        moved = start - whole[0]
        for session, stretches in parts.items():
            rows += [(day, lo + moved, hi + moved, session, start, daily) for lo, hi in stretches]
    taken = calendar.placed(day, hours)
    others = calendar.placed(day, calendar.usual_hours(day)) if day in calendar.days else ()
    if compared and compared.covers(day):
        others += compared.placed(day, compared.hours(day))
    session = "closed" if calendar.covers(day) else "unknown"
    for whole in others:
        beyond = without((whole,), taken)
        rows += [(day, *part, session, whole[0], daily) for part in beyond]
        taken += beyond
    return sorted(rows)


@lru_cache(maxsize=512)
def schedule(
    calendar: Calendar, first: int, last: int, compared: Calendar | None = None
) -> Schedule:
    """The days from `first` to `last`, inclusive. A compared calendar adds candidate hours."""
    start, end = first // _BLOCK_DAYS * _BLOCK_DAYS, (last // _BLOCK_DAYS + 1) * _BLOCK_DAYS
    days, hours = _worked_out(calendar, start, end - 1, compared)
    lo, hi = hours["day"].search_sorted(pl.Series([first, last + 1], dtype=DAY_NUMBER), "left")
    return Schedule(days[first - start : last + 1 - start], hours[lo:hi])


@lru_cache(maxsize=64)
def _worked_out(calendar: Calendar, first: int, last: int, compared: Calendar | None) -> Schedule:
    numbers = range(first - 1, last + 2 + DAYS_AHEAD)
    by_day = {day: _candidate_hours(calendar, day, compared) for day in numbers}

    def instant(minutes: pl.Expr) -> pl.Expr:
        wall = minutes * clock.MINUTE + pl.col("day").cast(MICROS) * clock.DAY
        return zones.from_wall(wall, calendar.timezone)

    hours = pl.DataFrame(
        [row for rows in by_day.values() for row in rows], list(HOURS.items())[:6], orient="row"
    ).with_columns(instant(pl.col("start", "end", "open")), midnight=instant(pl.lit(0, MICROS)))
    earliest = [
        min(0, calendar.usual_on(day).hours[0][0], *(row[1] for row in rows))
        for day, rows in by_day.items()
    ]
    # Hours that run past midnight put off the start of the next day.
    overruns = hours.group_by(pl.col("day") + 1).agg(overrun=END.max())
    days = (
        pl.DataFrame({"day": numbers, "start": earliest}, list(DAYS.items())[:2])
        .join(overruns, "day", "left", maintain_order="left")
        .select("day", start=pl.max_horizontal(instant(START), "overrun"))
        .with_columns(in_order(START))
        .with_columns(end=START.shift(-1))
    )
    day_start = lookup(days["start"], pl.col("day") - numbers[0])
    hours = hours.with_columns(pl.max_horizontal(START, day_start))
    asked = pl.col("day").is_between(first, last)
    return Schedule(days.filter(asked), conform(hours.filter(asked, START < END), HOURS))


def schedule_around(calendar: Calendar, instants: pl.Series) -> Schedule:
    """Days that hold all of these instants, with room to spare."""
    first, last = (int(instants.min() or 0), int(instants.max() or 0))  # type: ignore[arg-type]
    return schedule(calendar, first // clock.DAY - 2, last // clock.DAY + DAYS_AHEAD)


def days_of(calendar: Calendar, instants: pl.Series) -> pl.Series:
    """The day to which each instant belongs."""
    return pl.select(day=schedule_around(calendar, instants).day_at(pl.lit(instants))).to_series()


def day_of(calendar: Calendar, when: int) -> int:
    return int(days_of(calendar, pl.Series([when])).item())


def day_start(calendar: Calendar, day: int) -> int:
    return int(schedule(calendar, day, day).days.item(0, "start"))


def dates_with_trading(calendar: Calendar, first: int, last: int) -> pl.Series:
    """The dates on which a daily bar is harmless, though none may be due.

    Some vendors make one for a holiday's short session, and some for Sunday evening.
    """
    trading = schedule(calendar, first, last + 1).trading
    evening_before = (pl.col("midnight") - START).is_between(1, clock.DAY - 1)
    return pl.concat([trading["day"], trading.filter(evening_before)["day"] - 1])


def last_finished_day(calendar: Calendar, when: int) -> int:
    """The last day whose candidate slots have all ended."""
    today = day_of(calendar, when)
    day = schedule(calendar, today, today)
    hours = day.trading if day.trading.height else day.hours
    return today if hours.height and hours.item(-1, "end") <= when else today - 1
