"""Doubts about the reading or the calendar. A summary leads with them, before any loss."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from gapbatch.bars.fit import REACH, is_within, season
from gapbatch.bars.misreading import flags
from gapbatch.bars.possible_hours import daily_minutes, possible_hours
from gapbatch.bars.runs import STAMP, singles
from gapbatch.bars.scan import Scan
from gapbatch.bars.size import plain_size
from gapbatch.batch.instrument_doubts import expired_contracts, spot_metal
from gapbatch.calendars.hours import hours_text
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.resolve import has_extended_hours
from gapbatch.calendars.schedule import day_start, days_of
from gapbatch.core import clock, intervals, zones
from gapbatch.core.clock import DAY, MINUTE
from gapbatch.core.intervals import END, START
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally

Doubt = dict[str, str]
_MOST_RUNS = 1_000_000
_SAMPLED_SERIES = 4
_LONG_DAY_MINUTES = 12 * 60
_SHORTEST_PAUSE_MINUTES = 30
_UNFIT = "The calendar may not fit these bars"


def doubts(
    bars: Scan, plans: Sequence[Plan], tally: Tally, incidents: pl.DataFrame
) -> Iterator[Doubt]:
    """Only counts that are far from usual make it look at any stamps."""
    if bars.guard.doubt:
        file, sign = bars.guard.doubt
        yield _doubt(f"{file} may be misread. {sign.reason}", f"try {flags(sign.mend)}.")
        return
    present, expected = tally.slots["present"], tally.totals["expected"]
    # Fillers in closed hours say nothing of the calendar.
    outside = tally.outside_hours - tally.anomalies["suspected_filler"]
    missing = tally.totals["missing"]
    if present * 3 < expected and (unfit := _unfit_size(bars, present / expected)):
        yield unfit
        return
    for instrument, slots in list(tally.coarse.items())[:1]:
        yield _doubt(
            f"The bar sizes may be mixed: {instrument} has whole sessions in which its bars are "
            f"{clock.duration_text(bars.size * slots)} apart.",
            f"fetch those sessions again as {clock.duration_text(bars.size)} bars.",
        )
    for plan in plans if bars.size <= DAY else ():
        yield from expired_contracts(plan, incidents)
        calendar = plan.spec.calendar
        if missing and (metal := spot_metal(plan)):
            yield metal
            continue
        many_outside = outside >= max(3, present / 8)
        many_empty = missing > 0.015 * expected and daily_minutes(calendar) >= _LONG_DAY_MINUTES
        stamps = _some_stamps(bars, plan) if many_outside or many_empty else pl.DataFrame()
        if stamps.height and many_outside:
            yield from _beyond_the_hours(stamps, calendar, bars.size)
        if stamps.height and many_empty:
            yield from _never_filled(stamps, calendar, bars.size, missing / expected)


def hedged(incidents: list[dict[str, Any]], doubted: Sequence[Doubt]) -> list[dict[str, Any]]:
    """A summary's incidents, which state no loss as a fact while the reading is in doubt."""
    return [
        one | {"sentence": f"If the reading and the calendar are right: {one['sentence']}"}
        if doubted and one.get("sentence")
        else one
        for one in incidents
    ]


def extended_hours_note(plans: Sequence[Plan], tally: Tally, size: int) -> Iterator[str]:
    outside = tally.outside_hours
    many = outside >= max(20, tally.slots["present"] / 20) and size < DAY
    if many and any(has_extended_hours(plan.spec.calendar) for plan in plans):
        yield (
            f"{outside:,} bars lie outside regular hours, where no gap was looked for. "
            "To check 04:00-20:00, add --session extended."
        )


def _doubt(problem: str, fix: str) -> Doubt:
    return {"problem": problem, "fix": fix}


def _unfit_size(bars: Scan, fill: float) -> Doubt | None:
    ours, plain = clock.duration_text(bars.size), plain_size(bars.spacings)
    if plain and plain >= 3 * bars.size:
        theirs = clock.duration_text(plain)
        problem = f"The bar size may be wrong: it is {ours}, and the bars are {theirs} apart."
        return _doubt(problem, f"try --bar-size {theirs}.")
    if fill < 0.02 and bars.size < MINUTE and not plain and not bars.reading.bar_size:
        return _doubt(
            f"These rows may be trades and not bars: they fill {fill:.1%} of the {ours} slots.",
            f"give trades with --trades or, if they are bars, add --bar-size {ours}.",
        )
    return None


def _some_stamps(bars: Scan, plan: Plan) -> pl.DataFrame:
    """The distinct stamps of a few dense series, in the last month of the window."""
    calendar, window = plan.spec.calendar, plan.window
    last = max((extent.last for extent in bars.extents.values()), default=clock.ALWAYS)
    end = min(window.end, day_start(calendar, window.last_day + 1), last + DAY)
    start = max(window.start, day_start(calendar, window.first_day), end - 2 * REACH)
    taken, seen, chosen = [], 0, None
    for runs in bars.pages(calendar, start, end) if start < end else ():
        if chosen is None and runs.height:
            sizes = runs.group_by("series").agg(pl.sum("count")).sort("count", "series")
            chosen = sizes["series"].tail(_SAMPLED_SERIES).implode()
        if chosen is not None:
            theirs = runs.filter(pl.col("series").is_in(chosen))["stamp", "count", "spacing"]
            taken.append(singles(theirs)["stamp"].unique())
        if (seen := seen + runs.height) > _MOST_RUNS:
            break
    return pl.concat(taken).unique().sort().to_frame() if taken else pl.DataFrame()


def _beyond_the_hours(stamps: pl.DataFrame, calendar: Calendar, size: int) -> Iterator[Doubt]:
    seasons = tuple(sorted({season(when) for when in stamps["stamp"][[0, -1]]}))
    reach = 1 if size == DAY else size
    possible = is_within(STAMP - reach, STAMP + reach, possible_hours(calendar), seasons)
    share = stamps.select((~possible).mean()).item()
    if share >= 0.1:
        when, hours = ("on days", "") if size == DAY else ("at times", ", or give their --hours")
        yield _doubt(
            f"{_UNFIT}: {share:.0%} of them lie {when} when {calendar.name} does not trade.",
            f"give their market's --calendar, such as 24/7, FX or CMES{hours}.",
        )


def _never_filled(
    stamps: pl.DataFrame, calendar: Calendar, size: int, missing: float
) -> Iterator[Doubt]:
    """Days of the week or times of day without any bar, in bars that are otherwise dense."""
    dated = stamps.with_columns(day=days_of(calendar, stamps["stamp"]).cast(pl.Int64))
    days = dated["day"].unique().sort()
    usual = calendar.usual_on(days[-1])
    idle = set(usual.weekdays) - set(map(clock.weekday, days))
    if idle & {5, 6} and len(days) >= 10 and missing > 0.1:
        yield _doubt(
            f"{_UNFIT}: {calendar.name} trades all weekend, and they do not.",
            "give their market's --calendar, such as FX or XNYS.",
        )
        return
    # A close label sits on its bar's last microsecond.
    start = STAMP - pl.when((STAMP + 1) % clock.SECOND == 0).then(size - 1).otherwise(0)
    minute = (zones.to_wall(start, calendar.timezone) - pl.col("day") * DAY) // MINUTE
    slots = dated.group_by(start=minute).len().sort("start")
    # A holiday's or a stray bar does not make its time one of trading.
    slots = slots.filter(pl.col("len") * 10 > pl.col("len").max())
    width, pause = max(1, size // MINUTE), _SHORTEST_PAUSE_MINUTES - 1
    stretches = intervals.union(slots.select(START, end=START + width + pause))
    hours = tuple(stretches.select(START, END - pause).iter_rows())
    minutes = sum(end - start for start, end in hours)
    empty = 1 - minutes / sum(end - start for start, end in usual.hours)
    dense = stamps.height * size >= 0.5 * len(days) * minutes * MINUTE
    if (
        size < DAY
        and dense
        and 0.02 < empty < 2 * missing
        and len(days) >= (2 if empty > 0.5 else 5)
    ):
        text = hours_text(hours)
        yield _doubt(
            f"{_UNFIT}: day after day they keep to {text} ({calendar.timezone}), "
            f"and it expects {hours_text(usual.hours)}.",
            f"if those are their hours, give --hours {text}"
            + (" in place of --session extended." if calendar.scope == "extended" else "."),
        )
