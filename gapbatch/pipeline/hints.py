"""Hints: what the shape of an absence suggests. A hint never changes a class.

Each is judged within one session, so that it does not depend on the window or on other nights.
"""

from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid, count_between
from gapbatch.calendars.schedule import IS_OPEN
from gapbatch.core import intervals
from gapbatch.core.clock import DAY, HOUR, MINUTE
from gapbatch.core.frames import ceil_div, conform, lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import HINT, declare
from gapbatch.pipeline import chance
from gapbatch.pipeline.absences import ABSENCES
from gapbatch.pipeline.census import dark_stretches
from gapbatch.pipeline.plan import BARS_ARE_DUE

# An absence's log10 `chance`, whether it reaches its session's edges, and its hint.
SHAPED = declare(
    {**ABSENCES, "chance": pl.Float64, "at_start": pl.Boolean, "at_end": pl.Boolean, "hint": HINT}
)
_ORDINARY = -6.0
# An instrument with this many gaps in a session, or more gaps than bars, trades thinly.
_MANY_GAPS = 5
_JUDGED, _MISSING, _GAPS, _LENGTH = map(pl.col, ("judged", "missing", "gaps", "length"))
_BARS = _JUDGED - _MISSING


class Shapes(NamedTuple):
    absences: pl.DataFrame
    # The instrument-days, with the slots that chances are `judged` on and those `missing` a bar.
    days: pl.DataFrame
    dark: pl.DataFrame
    # Each `series` whose bars come at one wider `spacing`, in slots.
    coarse: pl.DataFrame


def hint(name: str | None) -> pl.Expr:
    return pl.lit(name, HINT)


def judged_slots(grid: Grid) -> pl.Expr:
    """How many slots of each run count towards chances.

    Quiet hours outside the regular session would otherwise look like a lost feed every day.
    """
    counts = IS_OPEN
    if grid.spec.calendar.scope == "extended" and grid.spec.size < DAY:
        opens, closes = pl.col("opens"), pl.col("closes")
        counts &= closes > opens.filter(IS_OPEN).min().over("day") + 5 * HOUR + 30 * MINUTE
        counts &= opens < closes.filter(IS_OPEN).max().over("day") - 4 * HOUR
    return count_between(grid.slot_counter(counts))


def read_shapes(
    absences: pl.DataFrame, days: pl.DataFrame, census: pl.DataFrame, grid: Grid
) -> Shapes:
    judged = judged_slots(grid)
    runs = absences.with_columns(length=judged * pl.col("expected"))
    days = _with_totals(days, runs, grid.open_hours.with_columns(judged=judged))

    def of_its_day(column: str) -> pl.Expr:
        return lookup(days[column], "instrument_day")

    runs = runs.with_columns(missing=of_its_day("missing"), judged=of_its_day("judged"))
    runs = runs.with_columns(
        chance=chance.of_run(_LENGTH, _MISSING, _JUDGED, in_one_day=True),
        at_start=of_its_day("start") == START,
        at_end=of_its_day("end") == END,
    )
    dark = dark_stretches(census, grid)
    on_feeds = runs.select("start", "end", feed_id=of_its_day("feed_id")) if dark.height else runs

    def in_the_dark(name: str) -> pl.Series:
        return intervals.touches(on_feeds, dark.filter(hint=name), "feed_id")

    at_start, at_end = pl.col("at_start"), pl.col("at_end")
    hints = (
        pl.when(~pl.col("expected")).then(hint(None))
        .when(in_the_dark("calendar_suspect")).then(hint("calendar_suspect"))
        .when(in_the_dark("market_wide")).then(hint("market_wide"))
        .when(at_start & at_end).then(hint("whole_session"))
        .when(of_its_day("thin") & (pl.col("chance") >= _ORDINARY)).then(hint("thinly_traded"))
        .when(at_start).then(hint("session_start"))
        .when(at_end).then(hint("session_end"))
    )  # fmt: skip
    shaped = conform(runs.with_columns(hint=hints), SHAPED)
    return Shapes(shaped, days, dark, _coarse(days, runs["length"].filter(runs["expected"])))


def _with_totals(days: pl.DataFrame, runs: pl.DataFrame, open_hours: pl.DataFrame) -> pl.DataFrame:
    totals = (
        runs.set_sorted("instrument_day")
        .group_by("instrument_day")
        .agg(gaps=pl.col("expected").sum().cast(pl.Int32), missing=_LENGTH.sum())
    )
    many_gaps = (_GAPS >= pl.min_horizontal(_MANY_GAPS, _BARS)) & (_GAPS > 1)
    thin = (many_gaps & (_MISSING * 50 >= _JUDGED)) | ((_BARS == 1) & (_JUDGED > 30))
    return (
        days.join(open_hours.drop("slot_count"), "day", "left", maintain_order="left")
        .join(totals, "instrument_day", "left", maintain_order="left")
        .with_columns(pl.col("gaps", "missing").fill_null(0), _JUDGED.fill_null(0) * BARS_ARE_DUE)
        .with_columns(thin=thin)
    )


def _coarse(days: pl.DataFrame, lengths: pl.Series) -> pl.DataFrame:
    """Days with a gap after each bar, of which the first few are alike and account for all."""
    alternating = days.with_columns(first=_GAPS.cum_sum() - _GAPS).filter(
        _GAPS > _MANY_GAPS, (_BARS - _GAPS).abs() <= 1
    )
    first, *others = (lookup(lengths, pl.col("first") + n) for n in range(_MANY_GAPS))
    regular = alternating.filter(
        *(length == first for length in others), ceil_div(_JUDGED, first + 1) == _BARS
    )
    return regular.select("series", spacing=first + 1)
