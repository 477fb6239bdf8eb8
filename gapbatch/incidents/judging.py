"""Incidents: gaps that ordinary trading cannot explain, merged across sessions and instruments."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gapbatch.calendars.schedule import OPEN, schedule
from gapbatch.core.clock import DAY
from gapbatch.core.schemas import INCIDENTS, INSTANT
from gapbatch.core.spans import Array, distinct, totals_by
from gapbatch.core.vocabulary import CLASSES, HINTS
from gapbatch.incidents.dossier import Watch
from gapbatch.pipeline import chance
from gapbatch.pipeline.hints import HINT
from gapbatch.pipeline.plan import Plan

SCHEMA = pl.Schema(INCIDENTS)
# Thin instruments notice a shared fault a few slots apart.
_SAME_EVENT_SLOTS = 5
_DAYS_FOR_A_PATTERN = 3
_SESSIONS_FOR_A_HABIT = 5
# Whole sessions that every instrument lacks need less proof than one instrument's gap.
_UNLIKELY_BLACKOUT = -5.0


def find_incidents(plan: Plan, watch: Watch) -> pl.DataFrame:
    dark, runs, holed = map(watch.rows, ("dark", "runs", "holed"))
    found = [] if dark is None else [_market_wide(plan, dark, watch)]
    found += [] if runs is None else [_clustered(plan, _of_instruments(plan, runs, watch))]
    if holed is not None and (degraded := _degraded(plan, holed, watch, found)).height:
        found.append(_clustered(plan, degraded, near=DAY // 2))
    return (
        _described(plan, pl.concat(found, how="diagonal_relaxed")) if found else SCHEMA.to_frame()
    )


def ranked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The most slots lost first. Every incident is far past chance, so chance would rank poorly."""
    order = (
        -pl.col("slot_count"),
        "log10_chance",
        "start",
        pl.col("instruments").list.first(),
        "feed",
    )
    rows = pl.concat([SCHEMA.to_frame(), *tables])
    return (
        rows.sort(order).with_columns(rank=pl.int_range(1, pl.len() + 1)) if rows.height else rows
    )


def _across_sessions(plan: Plan, rows: pl.DataFrame, key: str, *more: pl.Expr) -> pl.DataFrame:
    """Join a row that reaches its session's end to one that starts the next session."""
    day = rows["day"].to_numpy()
    days = schedule(plan.layout.calendar, int(day.min()), int(day.max()))
    session = pl.col("session")
    numbered = rows.with_columns(
        session=pl.Series(np.searchsorted(distinct(days.day[days.status == OPEN]), day))
    )
    goes_on = (
        pl.col("at_start")
        & pl.col("at_end").shift()
        & (session.diff() == 1)
        & (pl.col(key).diff() == 0)
    )
    biggest = pl.col("slots").arg_max()
    return (
        numbered.sort(key, "start")
        .group_by(event=(~goes_on.fill_null(False)).cum_sum())
        .agg(
            pl.col(key, "start").first(),
            pl.col("end").last(),
            pl.col("slots", "chance").sum(),
            pl.col("classification", "hint").get(biggest),
            *more,
            first_day=pl.col("day").min(),
            last_day=pl.col("day").max(),
            whole_session=(pl.col("at_start") & pl.col("at_end")).any(),
        )
    )


def _blackout_is_news(plan: Plan, watch: Watch, group: Array, slots: Array) -> Array:
    """Whether a group's losing whole sessions is an incident, however few their slots."""
    judged, missing = (
        totals_by(plan.group, watch.record(name), 0)[group] for name in ("judged", "missing")
    )
    recent = totals_by(plan.group, watch.recent[0] - watch.recent[1], 0)[group]
    news: Array = (recent == 0) | ((missing - slots) * 10 <= judged - slots)
    return news


def _market_wide(plan: Plan, dark: pl.DataFrame, watch: Watch) -> pl.DataFrame:
    events = _across_sessions(plan, dark, "group", pl.col("series").explode().unique().sort())
    group, slots = events["group"].to_numpy(), events["slots"].to_numpy()
    judged, missing = (
        totals_by(plan.group, watch.record(name), 0)[group] for name in ("judged", "missing")
    )
    overall, whole = (
        pl.Series(chance.of_run(np.minimum(slots, missing), missing, judged)),
        pl.col("whole_session"),
    )
    rated = events.with_columns(
        chance=pl.when(whole).then(overall).otherwise("chance"), scope=pl.lit("market_wide")
    )
    news = pl.Series(_blackout_is_news(plan, watch, group, slots))
    return rated.filter(~whole | news | (pl.col("chance") < _UNLIKELY_BLACKOUT))


def _of_instruments(plan: Plan, runs: pl.DataFrame, watch: Watch) -> pl.DataFrame:
    events = _across_sessions(plan, runs, "series", pl.col("judged").sum(), pl.col("proven").any())
    series, slots = events["series"].to_numpy(), events["judged"].to_numpy()
    judged, missing, full = (
        watch.record(name)[series] for name in ("judged", "missing", "full_sessions")
    )
    overall, whole, group = (
        pl.Series(chance.of_run(slots, missing, judged)),
        pl.col("whole_session"),
        plan.group[series],
    )
    # A run must stand out both from the whole window and from the rest of its own session.
    either = pl.when(whole).then(overall).otherwise(pl.max_horizontal("chance", overall))
    alone = (np.bincount(plan.group)[group] == 1) & _blackout_is_news(plan, watch, group, slots)
    first_ever = (missing == slots) & (full >= _SESSIONS_FOR_A_HABIT)
    stopped = whole & pl.Series(alone | first_ever | (judged == missing))
    rated = events.with_columns(chance=either, group=pl.Series(group))
    return rated.filter((pl.col("chance") < chance.INCIDENT) | pl.col("proven") | stopped)


def _degraded(
    plan: Plan, holed: pl.DataFrame, watch: Watch, found: list[pl.DataFrame]
) -> pl.DataFrame:
    """Sessions full of holes, of series that are otherwise full, where no incident is known."""
    full = watch.record("full_sessions")
    liquid = (full >= 2) & (3 * full >= 2 * watch.record("sessions"))
    rows = holed.filter(pl.Series(liquid[holed["series"].to_numpy()]))
    for events in found if rows.height else ():
        known = rows.select("series", "day").join(
            events.select("series", "first_day", "last_day").explode("series"), "series"
        )
        rows = rows.join(
            known.filter(pl.col("day").is_between("first_day", "last_day")),
            ["series", "day"],
            "anti",
        )
    series, slots, judged = (rows[name].to_numpy() for name in ("series", "slots", "judged"))
    odds = chance.of_share(
        slots, judged, watch.record("missing")[series], watch.record("judged")[series]
    )
    return rows.with_columns(
        chance=pl.Series(odds),
        group=pl.Series(plan.group[series]),
        hint=HINT["degraded"],
        first_day="day",
        last_day="day",
    ).filter(pl.col("chance") < chance.INCIDENT)


def _clustered(plan: Plan, unusual: pl.DataFrame, near: int | None = None) -> pl.DataFrame:
    """Merge the events of series that start together and end together."""
    near = near or (_SAME_EVENT_SLOTS * plan.layout.size if plan.layout.size < DAY else 0)

    def cluster(within: str, time: str) -> pl.Expr:
        return (
            ((pl.col(within).diff() != 0) | (pl.col(time).diff() > near))
            .fill_null(True)
            .cum_sum()
            .cast(pl.Int64)
        )

    starts = unusual.sort("group", "start").with_columns(onset=cluster("group", "start"))
    return (
        starts.sort("onset", "end", "series")
        .group_by(event=cluster("onset", "end"))
        .agg(
            pl.col("group").first(),
            pl.col("series").unique().sort(),
            pl.col("start", "first_day").min(),
            pl.col("end", "last_day").max(),
            pl.col("slots", "chance").sum(),
            pl.col("classification", "hint").get(pl.col("slots").arg_max()),
        )
        .with_columns(
            scope=pl.when(pl.col("series").list.len() > 1)
            .then(pl.lit("several"))
            .otherwise(pl.lit("instrument"))
        )
    )


def _described(plan: Plan, events: pl.DataFrame) -> pl.DataFrame:
    length, first_series = pl.col("end") - pl.col("start"), pl.col("series").list.first()
    same_hours = pl.len().over(first_series, pl.col("start") % DAY, length)
    recurs = (
        (same_hours >= _DAYS_FOR_A_PATTERN)
        & (length < DAY)
        & ~pl.col("hint").is_in(
            [HINT[name] for name in ("whole_session", "calendar_suspect", "degraded")]
        )
    )
    hint = pl.when(recurs).then(HINT["daily_pattern"]).otherwise("hint")
    return events.select(
        rank=pl.lit(0),
        scope="scope",
        feed=pl.lit(plan.series["feed"]).gather(first_series),
        instruments=pl.col("series").list.eval(
            pl.element().replace_strict(
                pl.int_range(plan.series.height, eager=True), plan.series["instrument"]
            )
        ),
        instrument_count=pl.col("series").list.len(),
        start=pl.col("start").cast(INSTANT),
        end=pl.col("end").cast(INSTANT),
        first_session="first_day",
        last_session="last_day",
        slot_count="slots",
        classification=pl.lit(pl.Series(CLASSES)).gather("classification"),
        hint=pl.lit(pl.Series([*HINTS, None])).gather(hint),
        log10_chance=pl.col("chance").round(1),
        timezone=pl.lit(plan.layout.calendar.timezone),
    ).cast(SCHEMA)
