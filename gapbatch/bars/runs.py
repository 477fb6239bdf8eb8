"""Runs: rows of one series whose stamps follow each other a fixed spacing apart."""

import polars as pl

from gapbatch.bars.copies import LIKENESS
from gapbatch.bars.validity import KIND
from gapbatch.calendars.schedule import Schedule
from gapbatch.core import intervals
from gapbatch.core.clock import DAY
from gapbatch.core.frames import ceil_div
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import DAY_NUMBER, MICROS, NUMBER, declare

# A `close_label` sits on its bar's last microsecond, so that a stamp always lies in its slot.
RUNS = declare(
    {
        "series": NUMBER,
        "stamp": MICROS,
        "count": NUMBER,
        "kind": KIND,
        "file": NUMBER,
        "spacing": MICROS,
        "close_label": pl.Boolean,
    }
)
# Runs of bars also have these, where their files do: the signs of hidden gaps. `saved_at` is when
# the first row became known.
SIGNS = declare({**LIKENESS, "saved_at": MICROS})
STAMP, COUNT, SPACING = pl.col("stamp"), pl.col("count"), pl.col("spacing")
LAST_STAMP = STAMP + (COUNT - 1) * SPACING


def bar_start(size: int) -> pl.Expr:
    """When the first bar of each run starts."""
    return pl.when("close_label").then(STAMP - (size - 1)).otherwise(STAMP)


def stamp_span(runs: pl.DataFrame) -> tuple[int, int]:
    """The first and the last stamp of runs that are not empty."""
    first, last = runs.select(first=STAMP.min(), last=LAST_STAMP.max()).row(0)
    return first, last


def singles(runs: pl.DataFrame) -> pl.DataFrame:
    """One run for each row."""
    if (runs["count"] == 1).all():
        return runs
    stamps = pl.int_ranges(STAMP, LAST_STAMP + 1, SPACING)
    rows = runs.with_columns(stamp=stamps, **_whole_span(runs)).explode("stamp")
    return _as_parts(rows.with_columns(count=pl.lit(1, NUMBER)))


def _whole_span(runs: pl.DataFrame) -> dict[str, pl.Expr]:
    has_signs = any(name in runs for name in SIGNS)
    return {"whole_first": STAMP, "whole_last": LAST_STAMP} if has_signs else {}


def _as_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Parts of runs, which have their run's `_whole_span`, with only the signs that still hold."""
    if "whole_first" not in parts:
        return parts
    first, last = pl.col("whole_first"), pl.col("whole_last")

    def fingerprint_at(stamp: pl.Expr) -> pl.Expr:
        return (
            pl.when(pl.col("copies") | (stamp == first))
            .then("head")
            .when(stamp == last)
            .then("tail")
        )

    if "head" in parts:
        parts = parts.with_columns(head=fingerprint_at(STAMP), tail=fingerprint_at(LAST_STAMP))
    if "saved_at" in parts:
        parts = parts.with_columns(pl.when(STAMP == first).then("saved_at"))
    return parts.drop("whole_first", "whole_last")


def clipped(runs: pl.DataFrame, start: pl.Expr | int, end: pl.Expr | int) -> pl.DataFrame:
    """The rows that are stamped from `start` up to `end`."""
    if runs.select(((STAMP >= start) & (LAST_STAMP < end)).all()).item():
        return runs
    skipped = ceil_div(start - STAMP, SPACING).clip(0, COUNT)
    kept = ceil_div(end - STAMP, SPACING).clip(0, COUNT) - skipped
    parts = runs.with_columns(
        stamp=STAMP + skipped * SPACING, count=kept.cast(NUMBER), **_whole_span(runs)
    )
    return _as_parts(parts.filter(COUNT > 0))


def cut_at_midnight(runs: pl.DataFrame) -> pl.DataFrame:
    """Runs that each stay within a day in UTC."""
    first, last = STAMP // DAY, LAST_STAMP // DAY
    if runs.select((first == last).all()).item():
        return runs
    days = runs.with_columns(start=pl.int_ranges(first * DAY, (last + 1) * DAY, DAY))
    return clipped(days.explode("start"), START, START + DAY).drop("start")


def by_day(runs: pl.DataFrame, days: Schedule) -> pl.DataFrame:
    """Runs that lie within some days of a calendar, cut so that each has one `day`."""
    if runs.height:
        first, last = pl.select(days.day_at(pl.lit(pl.Series(stamp_span(runs))))).to_series()
        if first == last:
            return runs.with_columns(day=pl.lit(first, DAY_NUMBER))
    dated = runs.with_columns(day=days.day_at(STAMP))
    if dated.select((pl.col("day") == days.day_at(LAST_STAMP)).all()).item():
        return dated
    parts = intervals.intersect(runs.with_columns(start=STAMP, end=LAST_STAMP + 1), days.days)
    return clipped(parts, START, END).drop("start", "end")
