"""Hints: what the shape of an absence suggests. A hint never changes a class.

Each is judged within one session, so that it does not depend on the window or on other nights.
"""

from functools import cache
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import IS_OPEN
from gapbatch.core import intervals
from gapbatch.core.clock import DAY, HOUR, MINUTE
from gapbatch.core.frames import ceil_div, conform, lookup, picked
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.schemas import HINT, declare
from gapbatch.core.totals import bounds_of, totals_between
from gapbatch.pipeline import usual
from gapbatch.pipeline.absences import ABSENCES
from gapbatch.pipeline.census import dark_stretches
from gapbatch.pipeline.lulls import find_lulls
from gapbatch.pipeline.plan import BARS_ARE_DUE, Plan
from gapbatch.pipeline.trading import Trading

SHAPED = declare({**ABSENCES, "hint": HINT})

# An instrument with this many gaps in a session, or more gaps than bars, trades thinly.
_MANY_GAPS = 5
_SLOTS, _ABSENT, _GAPS = map(pl.col, ("slots", "absent", "gaps"))
_BARS = _SLOTS - _ABSENT


class Shapes(NamedTuple):
    absences: pl.DataFrame
    trading: Trading
    lulls: pl.DataFrame
    dark: pl.DataFrame
    # Each `series` whose bars come at one wider `spacing`, in slots.
    coarse: pl.DataFrame


@cache
def hint(name: str | None) -> pl.Expr:
    return pl.lit(name, HINT)


def read_shapes(
    plan: Plan, absences: pl.DataFrame, days: pl.DataFrame, census: pl.DataFrame, grid: Grid
) -> Shapes:
    dark = dark_stretches(census, grid)
    trading = _trading(absences, days, _judged_hours(plan, grid), dark.filter("reported"))
    lulls = find_lulls(trading, grid)
    on_feeds = trading.on_feeds(absences) if dark.height else absences

    def mostly_in_the_dark(name: str) -> pl.Expr:
        if (theirs := dark.filter(hint=name)).is_empty():
            return pl.lit(False)
        return 2 * pl.lit(intervals.shared_length(on_feeds, theirs, "feed_id")) >= LENGTH

    unexplained = lulls.filter(usual.is_unexplained()) if lulls.height else lulls
    stands_out = intervals.touches(absences, unexplained, "series")
    hours = days.select("day").join(grid.open_hours, "day", "left", maintain_order="left")
    at_start, at_end = (
        picked(hours[edge], absences["instrument_day"]) == absences[edge]
        for edge in ("start", "end")
    )
    hints = (
        pl.when(~pl.col("expected")).then(hint(None))
        .when(mostly_in_the_dark("calendar_suspect")).then(hint("calendar_suspect"))
        .when(mostly_in_the_dark("market_wide")).then(hint("market_wide"))
        .when(at_start & at_end).then(hint("whole_session"))
        .when(_in_quiet_time(absences, trading, grid) & ~stands_out).then(hint("thinly_traded"))
        .when(at_start).then(hint("session_start"))
        .when(at_end).then(hint("session_end"))
    )  # fmt: skip
    shaped = conform(absences.with_columns(hint=hints), SHAPED)
    return Shapes(shaped, trading, lulls, dark, _coarse(trading))


def _in_quiet_time(absences: pl.DataFrame, trading: Trading, grid: Grid) -> pl.Series:
    many_gaps = (_GAPS >= pl.min_horizontal(_MANY_GAPS, _BARS)) & (_GAPS > 1)
    thin = (many_gaps & (_ABSENT * 50 >= _SLOTS)) | ((_BARS == 1) & (_SLOTS > 30))
    on_a_thin_day = picked(trading.days.select(thin).to_series(), absences["instrument_day"])
    if grid.spec.calendar.scope != "extended":
        return on_a_thin_day
    first, last = trading.of_its_day(absences, "start", "end")
    return on_a_thin_day | (absences["end"] <= first) | (absences["start"] >= last)


def _judged_hours(plan: Plan, grid: Grid) -> pl.DataFrame:
    """Each day's slots that show how its series trade: not those beyond the input's ends.

    Quiet hours outside the regular session would look like a lost feed every day.
    """
    opens, closes = pl.col("opens"), pl.col("closes")
    counts = IS_OPEN & (closes > plan.edges[0]) & (pl.col("stamp") <= plan.edges[1])
    if grid.spec.calendar.scope == "extended" and grid.spec.size < DAY:
        counts &= closes > opens.filter(IS_OPEN).min().over("day") + 5 * HOUR + 30 * MINUTE
        counts &= opens < closes.filter(IS_OPEN).max().over("day") - 4 * HOUR
    runs = grid.slot_runs("day", counts=counts).filter("counts")
    return runs.group_by("day", maintain_order=True).agg(START.min(), END.max())


def _trading(
    absences: pl.DataFrame, days: pl.DataFrame, hours: pl.DataFrame, dark: pl.DataFrame
) -> Trading:
    days = days.join(hours, "day", "left", maintain_order="left").with_columns(
        pl.col("start", "end").fill_null(0) * BARS_ARE_DUE
    )
    days = days.with_columns(slots=LENGTH - intervals.shared_length(days, dark, "feed_id"))
    whole = Trading(days, absences, dark)
    own = whole.within_hours(absences["series", "instrument_day", "start", "end"])
    own = own.filter(absences["expected"], START < END)
    if dark.height:
        own = intervals.subtract(whole.on_feeds(own), dark, "feed_id").drop("feed_id")
    bounds = bounds_of(own["instrument_day"], days.height)
    gaps, absent = bounds[1:] - bounds[:-1], totals_between(own["end"] - own["start"], bounds)
    counted = days.with_columns(gaps=gaps.cast(pl.Int64), absent=absent.cast(pl.Int64))
    return Trading(counted, own, dark)


def _coarse(trading: Trading) -> pl.DataFrame:
    """Days with a gap after each bar, of which the first few are alike and account for all."""
    alternating = trading.days.with_columns(first=_GAPS.cum_sum() - _GAPS).filter(
        _GAPS > _MANY_GAPS, (_BARS - _GAPS).abs() <= 1
    )
    if alternating.is_empty():
        return alternating.select("series", spacing=START)
    lengths = trading.absences["end"] - trading.absences["start"]
    first, *others = (lookup(lengths, pl.col("first") + n) for n in range(_MANY_GAPS))
    regular = alternating.filter(
        *(length == first for length in others), ceil_div(_SLOTS, first + 1) == _BARS
    )
    return regular.select("series", spacing=first + 1)
