"""Freezing a plan for each calendar from what the scan of the bars found."""

from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.naming import is_reply, name_from_path
from gapbatch.bars.scan import Scan
from gapbatch.bars.universe import Universe
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.scans import no_bars
from gapbatch.batch.window import require_within_limits, window_of
from gapbatch.calendars.grid import GridSpec, horizon
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_of, days_of
from gapbatch.core.clock import ALWAYS, NEVER, duration_text
from gapbatch.core.frames import changes, conform
from gapbatch.core.schemas import NAMES
from gapbatch.core.symbols import fold, folded
from gapbatch.pipeline.plan import LIFETIMES, PLANNED, Plan, Window


class _Market(NamedTuple):
    """What was seen of one calendar's bars, up to the last that had ended."""

    spec: GridSpec
    horizon: int
    roster: pl.DataFrame
    # The first and the last stamp, if there are any.
    stamps: tuple[int, int] | None


def scanned_names(scan: Scan, calendar: Calendar, universe: Universe | None) -> pl.DataFrame:
    """The names and the `key` of each series of a scan, in the scan's order."""
    name, key = pl.col("instrument"), folded(pl.col("instrument"))
    spelt = (
        key.replace_strict(universe.spellings, default=name)
        if universe
        else pl.when(key.is_in(name.implode())).then(key).otherwise(name)
    )
    return scan.series.select(
        pl.col("venue").fill_null(calendar.name),
        pl.col("feed").fill_null(scan.reading.settings.feed),
        instrument=spelt,
        key=key,
    )


def make_plans(
    inputs: Inputs, bars: Scan, remembered: pl.DataFrame | None, first_trades: pl.DataFrame
) -> tuple[list[Plan], pl.DataFrame]:
    """The plans, and the roster of series with bars. `remembered` is an earlier batch's roster."""
    markets = [_market(inputs, bars, calendar, remembered) for calendar in bars.reading.calendars]
    days = [day_of(m.spec.calendar, stamp) for m in markets for stamp in m.stamps or ()]
    if not days and (inputs.settings.start is None or inputs.settings.end is None):
        raise no_bars(bars, "--start and --end")
    first, last = min(days, default=0), max(days, default=0)
    plans = [_plan(inputs, bars, market, first, last, first_trades) for market in markets]
    if not (plans := [plan for plan in plans if plan.series.height]):
        raise no_bars(bars, "--instrument or --universe")
    return plans, pl.concat(market.roster for market in markets)


def _market(
    inputs: Inputs, bars: Scan, calendar: Calendar, remembered: pl.DataFrame | None
) -> _Market:
    compared = inputs.compared if calendar == inputs.calendar else None
    spec = GridSpec(calendar, bars.size, inputs.settings.anchor or "session", compared)
    cutoff = horizon(spec, inputs.as_of)
    start, end = extent.plausible_span(bars, calendar)
    firsts = extent.first_stamps(bars, calendar, start, min(end, cutoff))
    last = extent.last_stamp(bars, calendar, start, min(end, cutoff))
    seen = scanned_names(bars, calendar, inputs.universe).select(
        *NAMES,
        calendar=pl.lit(calendar.name),
        first_bar=firsts,
        has_volume=bars.series["has_volume"],
        moves_without_volume=bars.series["has_quiet_bars"],
        moves=bars.series["moves"],
    )
    # Rows without prices name an instrument that should have had bars, as an empty file does.
    seen = seen.filter(firsts.is_not_null() | bars.series["has_blank_rows"])
    known = [] if remembered is None else [remembered.filter(calendar=calendar.name)]
    roster = (
        pl.concat([seen, *known], how="diagonal")
        .group_by(*NAMES, "calendar", maintain_order=True)
        .agg(pl.col("first_bar").min(), pl.col("has_volume", "moves_without_volume", "moves").any())
    )
    if not inputs.universe:
        roster = _with_empty_files(roster, inputs, bars, calendar)
    stamps = (seen.select(pl.min("first_bar")).item(), last) if firsts.count() else None
    return _Market(spec, cutoff, roster, stamps)


def _with_empty_files(
    roster: pl.DataFrame, inputs: Inputs, bars: Scan, calendar: Calendar
) -> pl.DataFrame:
    names = roster["instrument"]
    absent = sorted(_named_by_empty_files(inputs, bars, names) | _named_by_empty_parts(bars, names))
    if not absent:
        return roster
    venue, feed = _home(roster, bars, calendar)
    rows = {"venue": venue, "feed": feed, "instrument": absent, "calendar": calendar.name}
    return pl.concat([roster, pl.DataFrame(rows)], how="diagonal")


def _named_by_empty_parts(bars: Scan, instruments: pl.Series) -> set[str]:
    """A sheet, table, key or reply without rows names an instrument, if those with rows do."""
    known = set(map(fold, instruments)) if bars.named_parts else set()
    unknown = {name: rows for name, rows in bars.named_parts.items() if fold(name) not in known}
    return set() if any(unknown.values()) else set(unknown)


def _named_by_empty_files(inputs: Inputs, bars: Scan, instruments: pl.Series) -> set[str]:
    """A file without rows names an instrument if it has no symbol column to do so, or if most
    other files are named after theirs."""
    if not any(extent.is_empty for extent in bars.extents.values()):
        return set()
    files = [one for one in inputs.sources["bars"] if one.location and not is_reply(one.name)]
    empty = [one for one in files if one.name in bars.extents and bars.extents[one.name].is_empty]
    if not empty:
        return set()
    known = set(map(fold, instruments))
    named = sum(fold(name_from_path(one.location)) in known for one in files)
    is_the_custom = 2 * named >= max(1, len(files) - len(empty))
    return {
        name
        for one in empty
        if fold(name := name_from_path(one.location)) not in known
        and (
            is_the_custom
            or (bars.extents[one.name].named_by_path and name in PurePath(one.name).name)
        )
    }


def _home(series: pl.DataFrame, bars: Scan, calendar: Calendar) -> tuple[str, ...]:
    """The venue and feed for an instrument that has no bar to name them."""
    homes = series.select("venue", "feed").unique()
    return homes.row(0) if homes.height == 1 else (calendar.name, bars.reading.settings.feed)


def _plan(
    inputs: Inputs, bars: Scan, market: _Market, first: int, last: int, first_trades: pl.DataFrame
) -> Plan:
    settings, universe, calendar = inputs.settings, inputs.universe, market.spec.calendar
    window = window_of(settings, calendar, inputs.latest_at, first, last)
    window = window._replace(
        last_day=min(window.last_day, day_of(calendar, market.horizon - 1)),
        end=min(window.end, market.horizon),
    )
    series = market.roster.with_columns(key=folded(pl.col("instrument")))
    if universe:
        series = _selected(series, universe, bars, calendar)
    require_within_limits(window, market.spec.size, series.height)
    series = series.join(first_trades, "key", "left").sort(NAMES)
    series = series.with_columns(
        series=pl.int_range(pl.len()),
        feed_id=changes("venue", "feed").cum_sum() - 1,
        bar_size=pl.lit(duration_text(market.spec.size)),
        session_scope=pl.lit(calendar.scope),
        first_bar_day=None if universe else _first_days(series, calendar, window),
        reports_volume=(pl.col("has_volume") | ~pl.col("moves_without_volume")).fill_null(True),
        moves=pl.col("moves").fill_null(False),
    )
    lifetimes = None
    if universe:
        lives = universe.lifetimes.select("key", first_day="listed", last_day="delisted")
        lifetimes = conform(series.join(lives, "key"), LIFETIMES)
    edges = (
        market.stamps[0] if market.stamps and settings.start is None else ALWAYS,
        market.stamps[1] if market.stamps and settings.end is None else NEVER,
    )
    planned = conform(series, PLANNED).rechunk()
    return Plan(
        inputs.context.settings, inputs.as_of, market.spec, window, planned, lifetimes, edges
    )


def _first_days(series: pl.DataFrame, calendar: Calendar, window: Window) -> pl.Expr:
    """From when bars are due: throughout for the series of the input's first session, and for
    those without any; and for the others from the session of their first bar or trade on."""
    own, traded = (pl.lit(days_of(calendar, series[n])) for n in ("first_bar", "first_trade"))
    day = pl.when(pl.col("first_trade").is_not_null(), own > traded).then(traded).otherwise(own)
    return pl.when(day > own.min()).then(day).otherwise(window.first_day)


def _selected(
    series: pl.DataFrame, universe: Universe, bars: Scan, calendar: Calendar
) -> pl.DataFrame:
    """The calendar's selected series that have bars, and one for each instrument that has none."""
    ours = [key for key in universe.calendars if bars.reading.calendar_of(key) is calendar]
    selected = universe.lifetimes.filter(pl.col("key").is_in(ours)).unique("key", keep="last")
    series = series.join(selected, "key", "semi")
    venue, feed = _home(series, bars, calendar)
    absent = selected.join(series, "key", "anti").select(
        "instrument", "key", venue=pl.lit(venue), feed=pl.lit(feed)
    )
    return pl.concat([series, absent], how="diagonal")
