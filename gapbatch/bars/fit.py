"""How well samples of stamps fit a calendar's sessions, read one way or another."""

from functools import lru_cache
from typing import NamedTuple

import polars as pl

from gapbatch.bars.runs import STAMP
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import IS_OPEN, schedule, slot_origin
from gapbatch.core.clock import DAY
from gapbatch.core.frames import ceil_div, count_up_to, lookup
from gapbatch.core.intervals import END, START

_SAMPLED_DAYS = 30
# A sample holds the stamps that are within this of its middle.
REACH = _SAMPLED_DAYS * DAY // 2
_SEASON_DAYS = 128


class Way(NamedTuple):
    """A reading. `timezone` is None for stamps that carry their own."""

    timezone: str | None
    label: str
    anchor: str


class Fit(NamedTuple):
    # The share of first and last slots filled. A wrong label fits nearly every other slot.
    score: float
    sessions: int
    # The share of the sessions' slots with a bar, and the bars in none of them.
    fill: float
    outside: int
    bars_at_the_close: float


def position(when: pl.Expr) -> pl.Expr:
    """Times near each sample's `middle` on one line, each sample's after the one before."""
    return pl.col("sample").cast(pl.Int64) * 4 * REACH + (when - pl.col("middle"))


def season(when: int) -> int:
    """Samples of one season share their sessions' edges."""
    return min(max(when // DAY // _SEASON_DAYS, -100), 400)


@lru_cache(maxsize=256)
def _open_hours(calendar: Calendar, season: int) -> pl.DataFrame:
    first = season * _SEASON_DAYS - _SAMPLED_DAYS
    days, hours = schedule(calendar, first, first + _SEASON_DAYS + 2 * _SAMPLED_DAYS)
    bounds = days.select("day", day_start=START, day_end=END)
    return hours.filter(IS_OPEN).join(bounds, "day", maintain_order="left")


@lru_cache(maxsize=256)
def sessions(calendar: Calendar, season: int) -> set[tuple[int, int]]:
    return set(_open_hours(calendar, season).select("start", "end").iter_rows())


@lru_cache(maxsize=256)
def _edges(calendar: Calendar, season: int, size: int, label: str, anchor: str) -> pl.DataFrame:
    """Open hours, with the stamps that fill their first and last slots.

    Each slot has two, as vendors differ on clipped slots.
    """
    origin = slot_origin(anchor)
    first, last = START - (START - origin) % size, END - 1 - (END - 1 - origin) % size
    stamps = {
        "open": (first, START, last, last),
        "close": (first + size, pl.min_horizontal(first + size, END), END, last + size),
    }[label]
    return _open_hours(calendar, season).select(
        "start",
        "end",
        "day_end",
        day_start=pl.min_horizontal("day_start", first),
        first_slot=first,
        after_pause=(END.shift() < START).fill_null(True),
        before_pause=(START.shift(-1) > END).fill_null(True),
        **dict(zip(("first_a", "first_b", "last_a", "last_b"), stamps, strict=True)),
    )


def fits(
    stamps: pl.DataFrame, calendar: Calendar, season: int, size: int, way: Way
) -> dict[int, Fit]:
    """The fit of each sample. `stamps` has `sample`, its `middle` and `stamp`, in order."""
    edges = _edges(calendar, season, size, way.label, way.anchor)
    # A close label belongs to the time before it.
    shift = int(way.label == "close")

    line = pl.lit(stamps.select(position(STAMP)).to_series())

    def count(start: pl.Expr, end: pl.Expr) -> pl.Expr:
        return line.search_sorted(position(end)).cast(pl.Int64) - line.search_sorted(
            position(start)
        )

    def has(*columns: str) -> pl.Expr:
        return pl.any_horizontal(count(pl.col(name), pl.col(name) + 1) > 0 for name in columns)

    samples = stamps.set_sorted("sample").group_by("sample", maintain_order=True)
    spans = samples.agg(pl.first("middle"), first=STAMP.first(), last=STAMP.last(), stamps=pl.len())
    nearby = pl.int_ranges(
        count_up_to(edges["day_end"], pl.col("first") - shift),
        count_up_to(edges["day_start"], pl.col("last") - shift),
    )
    touched = (
        spans.with_columns(edge=nearby)
        .explode("edge")
        .with_columns(lookup(column, "edge") for column in edges)
        .filter(count(pl.col("day_start") + shift, pl.col("day_end") + shift) > 0)
        .with_columns(
            whole=(pl.col("middle") - REACH + DAY <= START)
            & (pl.col("middle") + REACH - DAY >= END),
            has_first=has("first_a", "first_b"),
            has_last=has("last_a", "last_b"),
            has_close=has("end"),
            inside=count(pl.col("first_slot") + shift, END + shift),
            slots=ceil_div(END - pl.col("first_slot"), size),
        )
    )
    unscored = {sample: Fit(0, 0, 0, n, 0) for sample, n in spans["sample", "stamps"].iter_rows()}
    return unscored | {sample: Fit(*fit) for sample, *fit in _scored(touched).iter_rows()}


def _scored(touched: pl.DataFrame) -> pl.DataFrame:
    whole, has_first, has_last = pl.col("whole"), pl.col("has_first"), pl.col("has_last")
    opening, closing = whole & pl.col("after_pause"), whole & pl.col("before_pause")
    totals = touched.group_by("sample").agg(
        pl.col("stamps").first(),
        pl.col("inside", "slots").sum(),
        sessions=whole.sum(),
        edges=opening.sum() + closing.sum(),
        filled=(opening & has_first).sum() + (closing & has_last).sum(),
        closing_bars=(whole & pl.col("has_close")).sum(),
        goes_on=(~whole).any(),
        own_edges=has_first.first().cast(pl.Int8) + has_last.last().cast(pl.Int8),
    )
    # A market that never pauses has no edges but the file's own.
    score = (
        pl.when(pl.col("edges") > 0).then(pl.col("filled") / pl.col("edges"))
        .when("goes_on").then(1.0)
        .otherwise(pl.col("own_edges") / 2)
    )  # fmt: skip
    return totals.filter(pl.col("sessions") > 0).select(
        "sample",
        score=score,
        sessions="sessions",
        fill=pl.col("inside") / pl.col("slots"),
        outside=pl.col("stamps") - pl.col("inside"),
        bars_at_the_close=pl.col("closing_bars") / pl.col("sessions"),
    )
