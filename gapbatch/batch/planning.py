"""Freezing a plan for each calendar from what the scan found."""

from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.scan import Scan
from gapbatch.bars.universe import FOREVER, Universe, folded
from gapbatch.batch.inputs import Survey, no_bars
from gapbatch.calendars.grid import Layout, horizon
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_of, days_of, last_finished_day
from gapbatch.core import clock, limits
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings, end_before_start
from gapbatch.core.spans import Array
from gapbatch.pipeline.plan import Lifetimes, Plan, Window

NAMES = ["venue", "feed", "instrument"]


class _Seen(NamedTuple):
    layout: Layout
    horizon: int
    roster: pl.DataFrame
    first: int
    last: int


def scanned_series(scan: Scan, calendar: Calendar, universe: Universe | None) -> pl.DataFrame:
    """The name of each series of a scan, in the scan's order."""
    columns = list(zip(*scan.series, strict=True)) or [(), (), ()]
    names = pl.DataFrame(
        [pl.Series(name, cells, pl.String) for name, cells in zip(NAMES, columns, strict=True)]
    )
    key = folded(pl.col("instrument"))
    spelt = (
        key.replace_strict(universe.spellings, default=pl.col("instrument"))
        if universe
        else pl.when(key.is_in(pl.col("instrument").implode())).then(key).otherwise("instrument")
    )
    defaults = {"venue": calendar.name, "feed": scan.reading.settings.feed}
    filled = (
        pl.col(name).replace("", None).fill_null(default) for name, default in defaults.items()
    )
    return names.select(*filled, instrument=spelt, key=key)


def renumbering(survey: Survey, plan: Plan) -> Array:
    """From the numbers of the bars' scan to those of the plan. Series that it lacks get -1."""
    names = scanned_series(survey.bars, plan.layout.calendar, survey.universe)
    numbered = plan.series.select(*NAMES, number=pl.int_range(pl.len(), dtype=pl.Int32))
    return (
        names.join(numbered, NAMES, "left", maintain_order="left")["number"]
        .fill_null(-1)
        .to_numpy()
    )


def make_plans(
    survey: Survey, remembered: pl.DataFrame | None = None
) -> tuple[list[Plan], pl.DataFrame]:
    """The plans, and the roster of series with bars. `remembered` is an earlier run's roster."""
    seen = [_seen(survey, calendar, remembered) for calendar in survey.calendars]
    with_bars = [market for market in seen if market.first < NEVER]
    first = min((day_of(m.layout.calendar, m.first) for m in with_bars), default=None)
    last = max((day_of(m.layout.calendar, m.last) for m in with_bars), default=None)
    plans = [_plan(survey, market, first, last) for market in seen]
    if not any(plan.series.height for plan in plans):
        raise no_bars(survey.bars, "--instrument or --universe")
    return [plan for plan in plans if plan.series.height], pl.concat(
        market.roster for market in seen
    )


def _seen(survey: Survey, calendar: Calendar, remembered: pl.DataFrame | None) -> _Seen:
    scan = survey.bars
    rival = survey.rival if calendar == survey.calendar else None
    layout = Layout(calendar, scan.size, survey.settings.anchor or "session", rival)
    cutoff = horizon(layout, survey.as_of)
    start, end = extent.plausible_span(scan, calendar)
    first = extent.first_stamps(scan, calendar, start, min(end, cutoff))
    last = extent.last_stamp(
        scan, calendar, start, min(end, cutoff), np.arange(len(first), dtype=np.int32)
    )
    number = pl.int_range(pl.len())
    roster = scanned_series(scan, calendar, survey.universe).select(
        *NAMES,
        calendar=pl.lit(calendar.name),
        first_bar=pl.Series(first),
        has_volume=number.is_in(pl.Series(list(scan.with_volume), dtype=pl.Int64).implode()),
        moves_without_volume=number.is_in(
            pl.Series(list(scan.moving_without_volume), dtype=pl.Int64).implode()
        ),
    )
    known = [] if remembered is None else [remembered.filter(pl.col("calendar") == calendar.name)]
    merged = (
        pl.concat([roster.filter(pl.col("first_bar") < NEVER), *known])
        .group_by(*NAMES, "calendar", maintain_order=True)
        .agg(pl.col("first_bar").min(), pl.col("has_volume", "moves_without_volume").any())
    )
    return _Seen(layout, cutoff, merged, int(first.min(initial=NEVER)), last)


def _plan(survey: Survey, seen: _Seen, first: int | None, last: int | None) -> Plan:
    settings, calendar = survey.settings, seen.layout.calendar
    if (settings.start is None or settings.end is None) and first is None:
        raise no_bars(survey.bars, "--start and --end")
    window = _window(settings, calendar, survey.latest_at, first or 0, last or 0)
    window = window._replace(
        last_day=min(window.last_day, day_of(calendar, seen.horizon - 1)),
        end=min(window.end, seen.horizon),
    )
    series = _series(survey, seen)
    require_within_limits(window, seen.layout.size, series.height)
    if survey.universe:
        lives = series.with_row_index().join(survey.universe.lifetimes, "key")
        lifetimes = Lifetimes(*(lives[name].to_numpy() for name in ("index", "listed", "delisted")))
        first_bar_day = np.full(series.height, -FOREVER)
    else:
        lifetimes = Lifetimes(
            np.arange(series.height), *np.full((series.height, 2), [-FOREVER, FOREVER]).T
        )
        first_bar_day = days_of(calendar, series["first_bar"].to_numpy())
    inferred = seen.first < NEVER
    return Plan(
        settings=settings.without_frames(),
        as_of=survey.as_of,
        layout=seen.layout,
        window=window,
        series=series.select(*NAMES, "key", "group"),
        lifetimes=lifetimes,
        first_bar_day=first_bar_day,
        reports_volume=(series["has_volume"] | ~series["moves_without_volume"])
        .fill_null(True)
        .to_numpy(),
        edges=(
            seen.first if inferred and settings.start is None else ALWAYS,
            seen.last if inferred and settings.end is None else NEVER,
        ),
        group_count=series["group"].n_unique(),
        files=pl.Series(dtype=pl.String),
    )


def _series(survey: Survey, seen: _Seen) -> pl.DataFrame:
    """The series with bars, and one for each selected instrument that has none."""
    series, calendar = (
        seen.roster.with_columns(key=folded(pl.col("instrument"))),
        seen.layout.calendar,
    )
    if survey.universe:
        ours = [
            key
            for key in survey.universe.calendars
            if survey.bars.reading.calendar_of(key) is calendar
        ]
        selected = survey.universe.lifetimes.filter(pl.col("key").is_in(ours)).unique(
            "key", keep="last"
        )
        series = series.join(selected, "key", "semi")
        homes = series.select("venue", "feed").unique()
        venue, feed = homes.row(0) if homes.height == 1 else (calendar.name, survey.settings.feed)
        absent = selected.join(series, "key", "anti").select(
            "instrument", "key", venue=pl.lit(venue), feed=pl.lit(feed)
        )
        series = pl.concat([series, absent], how="diagonal")
    changes = (pl.col("venue") != pl.col("venue").shift()) | (
        pl.col("feed") != pl.col("feed").shift()
    )
    return series.sort(NAMES).with_columns(group=changes.fill_null(False).cum_sum().cast(pl.Int64))


def _window(settings: Settings, calendar: Calendar, as_of: int, first: int, last: int) -> Window:
    """`first` and `last` are the days to use where the settings give none."""
    start, end = ALWAYS, NEVER
    if isinstance(settings.start, datetime):
        start = clock.in_zone(settings.start, calendar.timezone)
        first = day_of(calendar, start)
    elif settings.start:
        first = clock.day_number(settings.start)
    if isinstance(settings.end, datetime):
        end = clock.in_zone(settings.end, calendar.timezone)
        last = day_of(calendar, end - 1)
    elif isinstance(settings.end, date):
        last = clock.day_number(settings.end)
    elif settings.end == "latest":
        return Window(first, last_finished_day(calendar, as_of), start, end)
    if (last < first or end <= start) and settings.start and settings.end:
        raise end_before_start(settings.start, settings.end)
    if last < first:
        side, missing = (
            ("after --start", "--end") if settings.start else ("before --end", "--start")
        )
        raise InputError(
            f"No bar lies {side}.", f"check the date, or add {missing} to report all as missing."
        )
    return Window(first, last, start, end)


def check_window_early(survey: Survey) -> None:
    """Refuse a stated window that is past the limits, before any file is read."""
    settings = survey.settings
    if settings.start and settings.end:
        window = _window(settings, survey.calendar, survey.latest_at, 0, 0)
        size = clock.micros(settings.bar_size) if settings.bar_size else DAY
        require_within_limits(
            window._replace(last_day=min(window.last_day, survey.as_of // DAY)), size, 1
        )


def require_within_limits(window: Window, size: int, series: int) -> None:
    days = window.last_day - window.first_day + 1
    measures = (
        ("days", days, limits.WINDOW_DAYS),
        (f"steps of {clock.duration_text(size)}", days * DAY // size, limits.GRID_SLOTS),
        ("instrument-days", days * series, limits.SERIES_DAYS),
    )
    for what, count, limit in measures:
        if count > limit:
            raise InputError(
                f"The window from {clock.day_date(window.first_day)} to "
                f"{clock.day_date(window.last_day)} "
                f"holds {count:,} {what}; the limit is {limit:,}.",
                "narrow it with --start and --end.",
            )
