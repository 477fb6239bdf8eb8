"""Incidents: gaps that ordinary trading cannot explain, merged across sessions and instruments."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gapbatch import chance
from gapbatch.calendars.schedule import OPEN, schedule
from gapbatch.clock import DAY
from gapbatch.hints import HINT
from gapbatch.pipeline.suspects import Suspects
from gapbatch.plan import Plan
from gapbatch.schemas import INCIDENTS, INSTANT
from gapbatch.spans import Array, distinct
from gapbatch.states import CLASSES, HINTS

SCHEMA = pl.Schema(INCIDENTS)
# Thin instruments notice a shared fault a few slots apart.
_SAME_EVENT_SLOTS = 5
_DAYS_FOR_A_PATTERN = 3
# Whole sessions that every instrument lacks need less proof than one instrument's gap.
_UNLIKELY_BLACKOUT = -5.0


def find_incidents(
    plan: Plan, parts: Sequence[Suspects], earlier: tuple[Array, Array] | None = None
) -> pl.DataFrame:
    """`earlier` adds each series' judged and missing slots from sessions that were not rerun."""
    if not any(part.runs.height or part.dark.height for part in parts):
        return SCHEMA.to_frame()
    runs = pl.concat((part.runs for part in parts), how="vertical_relaxed")
    dark = pl.concat((part.dark for part in parts), how="vertical_relaxed")
    judged, missing = sum(part.judged for part in parts), sum(part.missing for part in parts)
    assert isinstance(judged, np.ndarray) and isinstance(missing, np.ndarray)
    # However thin a market is, a night on which nothing arrived is news.
    silent = np.bincount(plan.group, judged - missing) == 0
    if earlier:
        judged, missing = judged + earlier[0], missing + earlier[1]
    found = [_market_wide(plan, dark, judged, missing, silent)] if dark.height else []
    found += [_of_instruments(plan, runs, judged, missing, silent)] if runs.height else []
    return _described(plan, pl.concat(found, how="diagonal_relaxed"))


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


def _market_wide(
    plan: Plan, dark: pl.DataFrame, judged: Array, missing: Array, silent: Array
) -> pl.DataFrame:
    events = _across_sessions(plan, dark, "group", pl.col("series").explode().unique().sort())
    group = events["group"].to_numpy()
    all_judged, all_missing = (
        np.bincount(plan.group, counts).astype(np.int64)[group] for counts in (judged, missing)
    )
    overall = chance.of_run(
        np.minimum(events["slots"].to_numpy(), all_missing), all_missing, all_judged
    )
    whole, nothing_arrived = pl.col("whole_session"), pl.Series(silent[group])
    rated = events.with_columns(
        chance=pl.when(whole).then(pl.Series(overall)).otherwise("chance"),
        scope=pl.lit("market_wide"),
    )
    return rated.filter(~whole | nothing_arrived | (pl.col("chance") < _UNLIKELY_BLACKOUT))


def _of_instruments(
    plan: Plan, runs: pl.DataFrame, judged: Array, missing: Array, silent: Array
) -> pl.DataFrame:
    events = _across_sessions(plan, runs, "series", pl.col("judged").sum(), pl.col("proven").any())
    series = events["series"].to_numpy()
    overall = pl.Series(chance.of_run(events["judged"].to_numpy(), missing[series], judged[series]))
    # A run must stand out both from the whole window and from the rest of its own session.
    rated = events.with_columns(
        chance=pl.when("whole_session")
        .then(overall)
        .otherwise(pl.max_horizontal("chance", overall)),
        group=pl.Series(plan.group[series]),
    )
    nothing_arrived = pl.Series(((judged == missing) | silent[plan.group])[series])
    unusual = rated.filter(
        (pl.col("chance") < chance.INCIDENT) | pl.col("proven") | nothing_arrived
    )
    near = _SAME_EVENT_SLOTS * plan.layout.size if plan.layout.size < DAY else 0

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
        & (pl.col("hint") != HINT["whole_session"])
        & (pl.col("hint") != HINT["calendar_suspect"])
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
