"""How wide the rows of a user's frame are: as stated, or as their spacing shows."""

import math
import re
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from gapbatch.core import clock
from gapbatch.core.clock import DAY, MONTH, WEEK
from gapbatch.core.errors import InputError
from gapbatch.core.fields import parse_length

# A month's first session is no later than the one day, and its last no earlier than the other.
EARLY_DAY, LATE_DAY = 4, 26
_LONGEST_MONTH, _SHORTEST_WEEK = MONTH, 4 * DAY
_WEEKEND, _FRIDAY = 2 * DAY, 5
# Fewer gaps than this may share a divisor by chance.
_MANY_GAPS = 5
_SAMPLE_ROWS = 20_000


class Width(NamedTuple):
    """A length in microseconds, or a number of calendar months."""

    length: int = 0
    months: int = 0

    @property
    def at_most(self) -> int:
        return self.length + self.months * _LONGEST_MONTH


# Of rows that are scattered.
INSTANT = Width(1)
_PERIODS = {
    **dict.fromkeys(("w", "week"), Width(WEEK)),
    **dict.fromkeys(("mo", "month"), Width(months=1)),
    **dict.fromkeys(("q", "quarter"), Width(months=3)),
    **dict.fromkeys(("y", "year"), Width(months=12)),
}


def parse_width(given: str | timedelta) -> Width:
    """A duration, or a number of weeks, months, quarters or years.

    >>> parse_width("2q").months
    6
    """
    text = str(given).strip()
    period = re.fullmatch(rf"([1-9]\d?) *({'|'.join(_PERIODS)})s?", text.lower())
    if period:
        return Width(*(int(period[1]) * part for part in _PERIODS[period[2]]))
    try:
        # In pandas, `1M` is a month and `1MS` a month's start.
        length = 0 if text.endswith(("M", "MS")) else clock.micros(parse_length(given, "width"))
    except InputError:
        length = 0
    if not length:
        raise InputError(f"width: found {given!r}.", "write one such as 5m, 2d, 1w, 1mo, 1q or 1y.")
    return Width(length)


def width_of_times(rows: pl.DataFrame, size: int) -> Width:
    """From the `series` and `stamp` of rows, against a result whose bars are `size` long."""
    sample = rows.head(_SAMPLE_ROWS)
    # Most frames show at once that their rows are no wider than a bar.
    if (
        sample["series"].is_duplicated().any()
        and 0 < (usual := _spacing(_gaps(sample), size)) <= size
    ):
        return Width(usual)
    gaps = _gaps(rows)
    return Width(max(_spacing(gaps, size), _longest_if_nearly_even(gaps), INSTANT.length))


def width_of_days(rows: pl.DataFrame, trading_days: pl.Series) -> Width:
    """From the `series` and `day` of rows that are named by their dates."""
    days = rows["day"].unique().sort()
    sessions = trading_days.filter(trading_days.is_between(days[0], days[-1]))
    gaps = _gaps(rows.select("series", stamp=pl.col("day").cast(pl.Int64) * DAY))
    if gaps.is_empty() or gaps[0] == DAY or (len(days) == 2 and days.equals(sessions)):
        return Width(DAY)
    dates, least = days.cast(pl.Date), gaps[0]
    early, late = (dates.dt.day() <= EARLY_DAY).all(), (dates.dt.day() >= LATE_DAY).all()
    if least >= LATE_DAY * DAY and (early or late):
        return Width(months=-(-(least - EARLY_DAY * DAY) // _LONGEST_MONTH))
    # Holidays move the first or last session by which a week is named.
    if least >= _SHORTEST_WEEK and (gaps == WEEK).sum() * 2 >= len(gaps):
        return Width(WEEK)
    even, nearly_even = _spacing(gaps, DAY), _longest_if_nearly_even(gaps)
    # Rows of some business days are longer where they hold a weekend, and half months vary too.
    varies = (dates.dt.weekday() <= _FRIDAY).all() or (gaps % least != 0).any()
    return Width(max(even, nearly_even if varies else 0) or DAY)


def _gaps(rows: pl.DataFrame) -> pl.Series:
    """From each stamp to the next of its series, least first. Series may be out of step."""
    gap, series = pl.col("stamp").diff(), pl.col("series")
    gaps = rows.sort("series", "stamp").select(gap.filter(gap > 0, series == series.shift()))
    return (gaps["stamp"] if gaps.height else rows["stamp"].unique().sort().diff()[1:]).sort()


def _spacing(gaps: pl.Series, size: int) -> int:
    """The spacing that a resampling would give and scattered events would not, or 0."""
    if gaps.is_empty():
        return 0
    least: int = gaps[0]
    usual: int = gaps.mode().sort()[0]
    # A change of the clock, or a half day, shortens a few.
    share = 0.8 if least <= size else 0.5
    if (count := (gaps == usual).sum()) > 2 and count >= share * len(gaps):
        return usual
    if least <= size:
        return least
    common, alike = math.gcd(*gaps.unique()), (gaps == least).sum()
    in_step = common == least and (DAY % least == 0 or least % DAY == 0)
    if alike * 3 >= len(gaps) and (in_step or alike > 2):
        return least
    return common if len(gaps) >= _MANY_GAPS and common > size else 0


def _longest_if_nearly_even(gaps: pl.Series) -> int:
    """For rows of days whose length varies a little, as half months do. Otherwise 0."""
    if len(gaps) < 2 or gaps[0] <= DAY:
        return 0
    return int(gaps[-1]) if gaps[-1] - gaps[0] <= max(_WEEKEND, gaps[0] // 4) else 0
