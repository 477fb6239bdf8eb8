"""Between instants and a zone's wall clock, both in microseconds since the epoch."""

from datetime import datetime
from functools import lru_cache

import polars as pl

from gapbatch.core import clock

# Longer than any skip of a clock, and shorter than the time between two changes.
_BEYOND_A_CHANGE = 2 * clock.DAY


def to_wall(instants: pl.Expr, zone: str) -> pl.Expr:
    """What the zone's clock shows at these instants."""
    name, shift = clock.zone_and_shift(zone)
    local = instants.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(name)
    return local.dt.replace_time_zone(None).to_physical() + shift


def from_wall(wall: pl.Expr, zone: str, after_change: bool = False) -> pl.Expr:
    """The instants at which the zone's clock shows these times.

    A time that a change of the clock repeats or skips is read by the offset before the change,
    or by the one after it.
    """
    name, shift = clock.zone_and_shift(zone)

    def by_offset_at(distance: int) -> pl.Expr:
        naive = (wall - shift + distance).cast(pl.Datetime("us"))
        zoned = naive.dt.replace_time_zone(name, ambiguous="null", non_existent="null")
        return zoned.to_physical() - distance

    nearby = _BEYOND_A_CHANGE if after_change else -_BEYOND_A_CHANGE
    return by_offset_at(0).fill_null(by_offset_at(nearby))


def in_zone(when: datetime, zone: str) -> int:
    """An instant. One without an offset is read in the zone."""
    value = clock.micros(clock.as_utc(when))
    return value if when.tzinfo else int(pl.select(from_wall(pl.lit(value, pl.Int64), zone)).item())


def wall_at(instant: int, zone: str) -> int:
    """A report shows thousands of times, and on most days they share one offset."""
    midnight = instant - instant % clock.DAY
    early, late = _offset(midnight, zone), _offset(midnight + clock.DAY, zone)
    return instant + (early if early == late else _offset(instant, zone))


@lru_cache(4096)
def _offset(instant: int, zone: str) -> int:
    return int(pl.select(to_wall(pl.lit(instant, pl.Int64), zone)).item()) - instant


def wall_text(instant: int, zone: str) -> str:
    """An instant as people at the venue would write it."""
    shown = clock.instant(wall_at(instant, zone))
    return shown.strftime("%Y-%m-%d %H:%M:%S" if shown.second else "%Y-%m-%d %H:%M")
