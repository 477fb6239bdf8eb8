"""Incidents: losses merged across sessions and instruments, described and ranked."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.periods import sessions_since_previous
from gapbatch.core.clock import DAY
from gapbatch.core.frames import changes, conform, lookup
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.schemas import INCIDENTS
from gapbatch.incidents.dossier import numbered
from gapbatch.incidents.ids import with_ids
from gapbatch.incidents.judging import judge, last_session
from gapbatch.incidents.losses import estimated_losses
from gapbatch.incidents.sentences import sentence
from gapbatch.incidents.shortfalls import shortfalls
from gapbatch.incidents.watching import is_watched
from gapbatch.pipeline import usual
from gapbatch.pipeline.hints import hint
from gapbatch.pipeline.lulls import STRAY_RATIO
from gapbatch.pipeline.plan import Plan

SCHEMA = pl.Schema(INCIDENTS)

# Thin instruments notice a shared fault a few slots apart.
_SAME_EVENT_SLOTS = 5
_DAYS_FOR_A_PATTERN = 3
_HELD_SUSPECTS = 300_000
_UNEXCUSED = pl.col("unexcused")
# A bar that is proven to have traded, or that is there but unusable, is lost for certain.
_LOST = pl.max_horizontal("lost", pl.col("proven") + pl.col("unusable"))
_WHOLE = pl.col("at_start") & pl.col("at_end")
_TOTALS = (
    START.min(),
    END.max(),
    pl.min("first_day"),
    pl.max("last_day"),
    pl.sum("unexcused", "unusable", "lost"),
    pl.col("classification", "hint").get(_UNEXCUSED.arg_max()),
)


class Found(NamedTuple):
    # Not yet ranked.
    incidents: pl.DataFrame
    # The rows of the losses table that no single session shows.
    losses: pl.DataFrame


def find_incidents(plan: Plan, suspects: pl.LazyFrame, short_days: pl.DataFrame | None) -> Found:
    # They are asked for many times, and a store has a part of them for each night.
    if suspects.select(pl.len()).collect().item() <= _HELD_SUSPECTS:
        suspects = suspects.collect().rechunk().lazy()
    own, blackouts = judge(plan, suspects)
    within_sessions = numbered(plan, suspects.filter(pl.col("lost").is_not_null(), kind="outage"))
    whole_sessions = blackouts.lazy().with_columns(was_hit=True, share_lost=1.0)
    stretches = pl.concat(map(_by_stretch, (within_sessions, whole_sessions)))
    events = [_market_wide(plan, stretches)] if stretches.height else []
    if own.height:
        alone = _by_series(own)
        is_degraded = pl.col("hint").is_in(["degraded", "thinly_traded"]).fill_null(False)
        near = _SAME_EVENT_SLOTS * plan.spec.size if plan.spec.size < DAY else 0
        events.append(_clustered(alone.filter(~is_degraded), near))
        events.append(
            _clustered(alone.filter(is_degraded).with_columns(hint=hint("degraded")), DAY // 2)
        )
    parts = [own.drop("event"), blackouts]
    if short_days is not None and short_days.height:
        short = shortfalls(plan, short_days, suspects, events)
        events.append(_clustered(_by_series(short), DAY // 2))
        parts.append(short.drop("event"))
    losses = estimated_losses(plan, pl.concat(parts, how="vertical_relaxed"))
    if not events:
        return Found(SCHEMA.to_frame(), losses)
    return Found(_described(plan, pl.concat(events, how="diagonal_relaxed")), losses)


def _by_series(parts: pl.DataFrame) -> pl.DataFrame:
    rows = parts.with_columns(lost=_LOST, first_day="day", last_day="day")
    return rows.group_by("series", "event").agg(
        *_TOTALS, pl.first("feed_id", "chance"), whole_session=_WHOLE.any()
    )


def ranked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The most bars lost first. Every incident is far past chance, so chance would rank poorly."""
    sizes = (-pl.col("lost_bars").fill_null(0), -pl.col("slot_count"))
    order = (*sizes, "start", pl.col("instruments").list.first(), "feed", "end")
    # Those that an earlier release stored have no id yet.
    rows = with_ids(pl.concat([SCHEMA.to_frame(), *tables]))
    return (
        rows.sort(order).with_columns(rank=pl.int_range(1, pl.len() + 1)) if rows.height else rows
    )


def _by_stretch(parts: pl.LazyFrame) -> pl.DataFrame:
    """Each dark stretch, with the series that it hit and their commonest class."""
    stretch = ["feed_id", "day", "start", "end", "at_start", "at_end"]
    by_class = parts.group_by(*stretch, "classification", "hint").agg(
        pl.col("series").filter("was_hit"),
        pl.sum("unexcused", "unusable"),
        _LOST.round(3).sum(),
        pl.min("chance", "share_lost"),
    )
    names_the_outage = pl.col("hint").is_in(["market_wide", "calendar_suspect"]).fill_null(False)
    return (
        by_class.collect(engine="streaming")
        .sort(~names_the_outage, -_UNEXCUSED, "classification", "hint")
        .group_by(stretch)
        .agg(
            pl.col("series").explode(),
            pl.sum("unexcused", "unusable", "lost"),
            pl.first("classification", "hint", "chance", "share_lost"),
        )
    )


def _market_wide(plan: Plan, stretches: pl.DataFrame) -> pl.DataFrame:
    """Join a stretch to the one before if only a night, or a few stray bars, lie between."""
    rows = stretches.sort("feed_id", "start").with_columns(first_day="day", last_day="day")
    step = sessions_since_previous(plan.spec.calendar, plan.spec.size, rows["day"])
    overnight = pl.col("at_start") & pl.col("at_end").shift() & (step == 1)
    strays = (step == 0) & (
        STRAY_RATIO * (START - END.shift()) <= pl.min_horizontal(LENGTH, LENGTH.shift())
    )
    opens = changes("feed_id") | ~(overnight | strays).fill_null(False)
    lost, is_partial = pl.col("lost"), pl.col("share_lost") < usual.NEARLY_FULL
    is_worth_an_alarm = (
        (lost >= usual.MANY_BARS * (1 + is_partial.cast(pl.Int8)))
        | (lost >= usual.NEARLY_FULL * _UNEXCUSED)
        | pl.col("whole_session")
        | (pl.col("classification") == "feed_outage")
        | pl.col("series").list.eval(is_watched(plan, pl.element())).list.any()
    )
    return (
        rows.group_by(event=opens.cum_sum())
        .agg(
            *_TOTALS,
            pl.sum("chance"),
            pl.max("share_lost"),
            pl.col("series").explode().drop_nulls().unique().sort(),
            whole_session=_WHOLE.any(),
        )
        .with_columns(scope=pl.lit("market_wide"))
        .filter(pl.col("series").list.len() > 0, is_worth_an_alarm)
    )


def _clustered(events: pl.DataFrame, near: int) -> pl.DataFrame:
    """Merge the events of series that start together and end together."""

    def cluster(within: str, time: str) -> pl.Expr:
        return (changes(within) | (pl.col(time).diff() > near).fill_null(True)).cum_sum()

    starts = events.sort("feed_id", "start").with_columns(onset=cluster("feed_id", "start"))
    is_several = pl.col("series").list.len() > 1
    return (
        starts.sort("onset", "end", "series")
        .group_by(event=cluster("onset", "end"))
        .agg(
            *_TOTALS,
            pl.sum("chance"),
            pl.col("series").unique().sort(),
            pl.col("whole_session").all(),
        )
        .with_columns(
            scope=pl.when(is_several).then(pl.lit("several")).otherwise(pl.lit("instrument"))
        )
    )


def _described(plan: Plan, events: pl.DataFrame) -> pl.DataFrame:
    first_series, count = pl.col("series").list.first(), pl.col("series").list.len()
    # Hours that go missing only now and then are no pause.
    is_daily = START.sort().diff().median() <= 4 * DAY
    same_hours = (pl.len() * is_daily.fill_null(False)).over(first_series, START % DAY, LENGTH)
    explains_itself = pl.col("whole_session") | pl.col("hint").is_in(
        ["calendar_suspect", "degraded", "short_volume"]
    )
    recurs = (
        (same_hours >= _DAYS_FOR_A_PATTERN) & (LENGTH < DAY) & ~explains_itself.fill_null(False)
    )
    feed_size = lookup(plan.series.select(pl.len().over("feed_id")).to_series(), first_series)
    goes_on = pl.col("last_day").eq_missing(last_session(plan)) & pl.col("whole_session")
    is_the_feed = (pl.col("scope") == "market_wide") | (feed_size == 1)
    hints = (
        pl.when(goes_on & is_the_feed & (pl.col("unusable") == 0)).then(hint("not_arrived"))
        .when(recurs).then(hint("daily_pattern"))
        .otherwise("hint")
    )  # fmt: skip
    names = pl.element().replace_strict(plan.series["series"], plan.series["instrument"])
    described = events.with_columns(
        rank=0,
        is_the_feed=is_the_feed,
        incident_id=pl.lit(None, pl.String),
        feed=lookup(plan.series["feed"], first_series),
        instruments=pl.col("series").list.eval(names),
        instrument_count=count,
        first_session=pl.col("first_day").cast(pl.Date),
        last_session=pl.col("last_day").cast(pl.Date),
        slot_count="unexcused",
        lost_bars=pl.col("lost").round(3).round().clip(_UNEXCUSED.clip(None, 1)),
        hint=hints,
        log10_chance=pl.when(pl.col("hint").ne_missing("short_volume")).then("chance").round(1),
        timezone=pl.lit(plan.spec.calendar.timezone),
        ongoing=goes_on,
    )
    incidents = conform(described.with_columns(sentence=sentence(plan.spec)), SCHEMA)
    return with_ids(
        incidents, f"{plan.spec.calendar.name} {plan.spec.calendar.scope} {plan.spec.size}"
    )
