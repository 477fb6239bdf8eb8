"""How well samples of stamps fit a calendar's sessions, read one way or another."""

from functools import lru_cache
from typing import NamedTuple

import polars as pl

from gapbatch.bars.possible_hours import daily_minutes, is_round_the_clock, possible_hours
from gapbatch.bars.runs import STAMP
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import IS_OPEN, schedule, slot_origin
from gapbatch.core import intervals, zones
from gapbatch.core.clock import DAY, HOUR, MINUTE
from gapbatch.core.frames import ceil_div, count_below, count_up_to, lookup
from gapbatch.core.intervals import END, START

_SAMPLED_DAYS = 30
# A sample holds the stamps that are within this of its middle.
REACH = _SAMPLED_DAYS * DAY // 2
_SEASON_DAYS = 128
_SHORTLY = 30 * MINUTE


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
    # The shares of the pauses that have a bar shortly before them, and of all edges with one near.
    runs_to_the_close: float
    loose_score: float
    # How much of a session's length the hours of the day with bars make up.
    spread: float
    stamps: int
    middle: int
    # The bars in hours when the venue never trades.
    impossible: int = 0


def reread(stamp: pl.Expr, used: str | None, zone: str | None) -> pl.Expr:
    """Stamps that were read in one zone, or carried their own, as read in another."""
    return zones.from_wall(zones.to_wall(stamp, used or "UTC"), zone) if zone else stamp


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


def seasons_of(stamps: pl.DataFrame) -> tuple[int, ...]:
    return tuple(sorted(set(map(season, stamps["middle"].unique()))))


@lru_cache(maxsize=256)
def _hours_in(calendar: Calendar, seasons: tuple[int, ...]) -> pl.DataFrame:
    hours = pl.concat(_open_hours(calendar, one) for one in seasons)
    return hours.unique("start").sort("start")


def is_within(
    start: pl.Expr, end: pl.Expr, calendar: Calendar, seasons: tuple[int, ...]
) -> pl.Expr:
    """Whether any of the time from `start` up to `end` is open."""
    hours = _hours_in(calendar, seasons)
    return count_below(hours["start"], end) > count_up_to(hours["end"], start)


def is_in_one_session(
    start: pl.Expr, end: pl.Expr, calendar: Calendar, seasons: tuple[int, ...]
) -> pl.Expr:
    """Whether all of that time is open, without a break."""
    hours = intervals.union(_hours_in(calendar, seasons)["start", "end"])
    return count_up_to(hours["start"], start) > count_below(hours["end"], end)


@lru_cache(maxsize=256)
def sessions(calendar: Calendar, season: int) -> dict[int, int]:
    """When the open hours that start at each instant end."""
    return dict(_open_hours(calendar, season).select("start", "end").iter_rows())


@lru_cache(maxsize=256)
def _edges(
    calendar: Calendar, seasons: tuple[int, ...], size: int, label: str, anchor: str
) -> pl.DataFrame:
    """Open hours, with the stamps that fill their first and last slots.

    Each slot has two, as vendors differ on clipped slots.
    """
    origin = slot_origin(anchor)
    first, last = START - (START - origin) % size, END - 1 - (END - 1 - origin) % size
    stamps = {
        "open": (first, START, last, last),
        "close": (first + size, pl.min_horizontal(first + size, END), END, last + size),
    }[label]
    return _hours_in(calendar, seasons).select(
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
    stamps: pl.DataFrame, calendar: Calendar, size: int, way: Way, closely: bool
) -> dict[int, Fit]:
    """The fit of each sample. `stamps` has `sample`, its `middle` and `stamp`, in order.

    Where all bars lie in sessions, `spread` is measured only when looking `closely`.
    """
    seasons = seasons_of(stamps)
    edges = _edges(calendar, seasons, size, way.label, way.anchor)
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
    since, until = pl.col("first_slot"), END
    if is_round_the_clock(calendar):
        # A sample starts and stops within a session, and another zone would move that cut.
        since = pl.max_horizontal(since, pl.col("first") - shift * size)
        until = pl.min_horizontal(until, pl.col("last") + (1 - shift) * size)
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
            has_start=count(pl.col("first_slot") + shift, START + _SHORTLY + shift * size) > 0,
            has_end=count(END - max(size, _SHORTLY) + shift, END + shift) > 0,
            inside=count(pl.col("first_slot") + shift, END + shift),
            slots=ceil_div(until - since, size).clip(1),
        )
    )
    scored = spans.join(_scored(touched), "sample", "left").with_columns(
        outside=pl.col("stamps") - pl.col("inside").fill_null(0)
    )
    if scored["outside"].sum() or closely:
        scored = scored.join(_hours_of_bars(stamps, calendar, size, shift), "sample")
    else:
        scored = scored.with_columns(spread=0.0, impossible=0)
    rows = scored.fill_null(0).select("sample", *Fit._fields)
    return {sample: Fit(*fit) for sample, *fit in rows.iter_rows()}


def _hours_of_bars(stamps: pl.DataFrame, calendar: Calendar, size: int, shift: int) -> pl.DataFrame:
    start, hour = STAMP - shift * size, max(size, HOUR)
    possible = is_within(start, start + size, possible_hours(calendar), seasons_of(stamps))
    bars = stamps.select("sample", impossible=~possible, hour=STAMP % DAY // hour)
    return bars.group_by("sample").agg(
        pl.sum("impossible"),
        spread=pl.col("hour").n_unique() * (hour / MINUTE / daily_minutes(calendar)),
    )


def _scored(touched: pl.DataFrame) -> pl.DataFrame:
    whole, has_first, has_last = pl.col("whole"), pl.col("has_first"), pl.col("has_last")
    opening, closing = whole & pl.col("after_pause"), whole & pl.col("before_pause")
    totals = touched.group_by("sample").agg(
        pl.col("inside", "slots").sum(),
        sessions=whole.sum(),
        edges=opening.sum() + closing.sum(),
        filled=(opening & has_first).sum() + (closing & has_last).sum(),
        closing_bars=(whole & pl.col("has_close")).sum(),
        closings=closing.sum(),
        ended=(closing & pl.col("has_end")).sum(),
        started=(opening & pl.col("has_start")).sum(),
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
        inside="inside",
        loose_score=(pl.col("started") + pl.col("ended")) / pl.col("edges").clip(1),
        runs_to_the_close=pl.col("ended") / pl.col("closings").clip(1),
        bars_at_the_close=pl.col("closing_bars") / pl.col("sessions"),
    )
