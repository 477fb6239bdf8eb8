"""Snapping stamps that are a little late or early."""

from math import gcd
from typing import Any

import polars as pl

from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.clock import MINUTE
from gapbatch.core.fields import parse_length

# Every zone's offset is a multiple of the last.
_MARKS = (MINUTE, 5 * MINUTE, 15 * MINUTE)


def mark_spacing(size: int, calendar: Calendar) -> int:
    """The round times on which bars of this size start are multiples of this, by any anchor."""
    edges = (edge * MINUTE for era in calendar.usual for hours in era.hours for edge in hours)
    return gcd(size, _MARKS[-1], *edges)


def snapped(stamp: pl.Expr, tolerance: int, size: int | None, calendar: Calendar) -> pl.Expr:
    """A stamp moves back to a round time within the tolerance or, failing that, on to one."""
    step = mark_spacing(size or next(mark for mark in _MARKS if mark > tolerance), calendar)
    late = stamp % step
    return (
        pl.when(late <= tolerance).then(stamp - late)
        .when(step - late <= tolerance).then(stamp - late + step)
        .otherwise(stamp)
    )  # fmt: skip


def snapped_as_set(stamp: pl.Expr, tolerance: Any, size: Any, calendar: Calendar) -> pl.Expr:
    """By the settings `tolerance` and `bar_size`, as they are given or as a record holds them."""
    if not tolerance:
        return stamp
    length = clock.micros(parse_length(size, "bar_size")) if size else None
    return snapped(stamp, clock.micros(parse_length(tolerance, "tolerance")), length, calendar)
