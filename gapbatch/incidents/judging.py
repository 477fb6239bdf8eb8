"""Which lulls and sessions usual trading cannot explain, and what each outage cost."""

from typing import NamedTuple

import polars as pl

from gapbatch.calendars.periods import session_days
from gapbatch.core.frames import changes, lookup
from gapbatch.incidents.dossier import PART, Dossier, dossiers, numbered
from gapbatch.incidents.habits import FULL, SESSIONS_FOR_A_HABIT, SPOTLESS, bad_sessions, habits_of
from gapbatch.incidents.suspects import COUNTS, MANY_UNUSABLE
from gapbatch.incidents.watching import small_losses
from gapbatch.pipeline import chance, usual
from gapbatch.pipeline.plan import Plan

# A session is deserted if the share of series without a bar is this much above the usual.
_DESERTED, _LEAST_DESERTERS = 0.1, 3
# A thin feed has lost a session without a bar if usual trading would have put so many in it.
_LEAST_BLACKOUT = 12
_LONG_CLOSURE = 60
_SLOTS, _ABSENT, _UNEXCUSED, _UNUSABLE = map(pl.col, ("slots", "absent", "unexcused", "unusable"))
_NEVER_TRADED = pl.col("record_bars") == 0


class Judged(NamedTuple):
    # PARTs of what single series lost, with the number of their `event` within the series.
    own: pl.DataFrame
    # PARTs of the outages that took whole sessions.
    blackouts: pl.DataFrame


def last_session(plan: Plan) -> pl.Expr:
    last = plan.window.last_day
    days = session_days(plan.spec.calendar, plan.spec.size, last - _LONG_CLOSURE, last)
    return pl.lit(days.max(), pl.Int32)


class Feeds(NamedTuple):
    """What all the series of each feed show together. `feed_id` is the row's number."""

    # How many series it has, the fill to expect of one that has no bar at all, that of its typical
    # series, and the share of its slots that a usual session lacks.
    usual: pl.DataFrame
    # The `feed_id` and `day` of the sessions on which far more series than usual had no bar.
    deserted: pl.DataFrame


def judge(plan: Plan, suspects: pl.LazyFrame) -> Judged:
    feeds = _feeds(plan, numbered(plan, suspects.filter(kind="session")))
    own, blackouts = [], []
    for dossier in dossiers(plan, suspects):
        habits = habits_of(dossier)
        lulls = _unexplained_lulls(plan, dossier, habits, feeds)
        found = pl.concat([lulls, bad_sessions(dossier, habits, lulls)], how="vertical_relaxed")
        own.append(found)
        if plan.settings.watch:
            own.append(small_losses(plan, dossier, habits, found))
        blackouts.append(_blackouts(dossier))
    return Judged(pl.concat(own, how="vertical_relaxed"), _news(plan, pl.concat(blackouts)))


def _feeds(plan: Plan, sessions: pl.LazyFrame) -> Feeds:
    lacking = _ABSENT.sum() / _SLOTS.sum()
    fills = sessions.group_by("feed_id", "series").agg(fill=1 - lacking).filter(pl.col("fill") > 0)
    days = (
        sessions.group_by("feed_id", "day")
        .agg(lacking=lacking, idle=(_ABSENT == _SLOTS).sum(), series=pl.len())
        .collect()
    )
    idle = pl.col("idle") / pl.col("series")
    excess = (idle - idle.quantile(0.5, "lower").over("feed_id")).round(9)
    by_feed = (
        plan.series.group_by("feed_id").len("size"),
        # A series without any bar is taken for a thin one.
        fills.group_by("feed_id")
        .agg(pl.col("fill").quantile(0.1), typical=pl.col("fill").quantile(0.5, "higher"))
        .collect(),
        days.group_by("feed_id").agg(pl.col("lacking").quantile(0.5, "lower")),
    )
    deserted = days.filter(excess >= _DESERTED, pl.col("idle") >= _LEAST_DESERTERS)
    return Feeds(pl.concat(by_feed, how="align_left").sort("feed_id"), deserted["feed_id", "day"])


def _unexplained_lulls(
    plan: Plan, dossier: Dossier, habits: pl.DataFrame, feeds: Feeds
) -> pl.DataFrame:
    """A lull that reaches its session's end is one event with one that starts the next."""
    follows = pl.col("at_start") & pl.col("at_end").shift() & (dossier.session_number().diff() == 1)
    deserted = feeds.deserted.with_columns(deserted=True)
    lulls = dossier.lulls.join(deserted, ["feed_id", "day"], "left", maintain_order="left")
    parts = lulls.with_columns(event=(changes("series") | ~follows.fill_null(False)).cum_sum())
    before, after, overall = (pl.col(f"^{side}_.*$") for side in usual.SIDES)
    events = (
        parts.set_sorted("event")
        .group_by("event", maintain_order=True)
        .agg(
            pl.col("series", "feed_id").first(),
            before.first(),
            after.last(),
            overall.sum(),
            pl.sum("slots", "absent", *COUNTS),
            pl.col("deserted").any(),
            longest=_SLOTS.max(),
            first_day=pl.col("day").first(),
            last_day=pl.col("day").last(),
            whole_session=(pl.col("at_start") & pl.col("at_end") & (_SLOTS == _ABSENT)).any(),
        )
    )
    # Slots that evidence excuses are no part of what needs explaining.
    events = events.with_columns(
        absent=_UNEXCUSED, slots=_SLOTS - _ABSENT + _UNEXCUSED, all_slots=_SLOTS
    )
    fill = (
        pl.when(_NEVER_TRADED)
        .then(lookup(feeds.usual["fill"], "feed_id"))
        .when("always_busy")
        .then(1)
        .otherwise(usual.likely_fill())
    )
    found = (
        dossier.with_history(events)
        .join(habits, "series", "left", maintain_order="left")
        .filter(_is_a_loss(plan, feeds))
        .select(
            "event",
            chance=usual.log10_chance(),
            share=(fill.fill_null(1) * _SLOTS - (_SLOTS - _ABSENT)).clip(0) / _ABSENT,
        )
    )
    lost = parts.drop("chance", "lost").join(found, "event", maintain_order="left")
    return lost.with_columns(lost=pl.col("share") * _UNEXCUSED).select(*PART, "event")


def _is_a_loss(plan: Plan, feeds: Feeds) -> pl.Expr:
    # The series' record outside the event, whose stray bars show no habit.
    others = pl.col("record_slots") - pl.col("all_slots")
    bars = pl.col("record_bars") - (_SLOTS - _ABSENT)
    has_a_habit = pl.col("record_sessions") >= SESSIONS_FOR_A_HABIT
    is_spotless = has_a_habit & ((others - bars) * SPOTLESS <= others)
    is_long = pl.col("whole_session") | (_ABSENT >= usual.long_gap_slots(plan.spec.size))
    size, lacking, typical = (
        lookup(feeds.usual[name], "feed_id") for name in ("size", "lacking", "typical")
    )
    is_the_feed, in_a_full_feed = size == 1, lacking <= FULL
    # Among thin series, a few bars in a row at the open or the close are no habit.
    shows_its_ways = (
        (bars >= pl.min_horizontal(usual.MANY_BARS, "longest"))
        | is_the_feed
        | (typical > usual.NEARLY_FULL)
    )
    goes_on = pl.col("last_day").eq_missing(last_session(plan))
    # A session may be a single slot, which no chance can speak of.
    is_usually_there = (bars > 0) & (bars >= usual.NEARLY_FULL * others)
    lost_a_session = pl.col("whole_session") & (
        (is_usually_there & (is_the_feed | in_a_full_feed | pl.col("deserted")))
        | (is_the_feed & goes_on)
    )
    # Trading that has dwindled may skip a session. Only its return shows that it was no more.
    had_dwindled = (usual.least_fill() * _SLOTS < _LEAST_BLACKOUT).fill_null(False) & ~goes_on
    trades_daily = (
        pl.col("usually_trades") & (pl.col("usual_bars") >= usual.MANY_BARS) & ~had_dwindled
    )
    lost_a_busy_session = pl.col("whole_session") & (trades_daily | pl.col("always_busy"))
    is_rare = pl.col("usually_spotless") & (_ABSENT * pl.col("gap_rate").log10() < chance.INCIDENT)
    is_odd = (
        usual.is_unexplained()
        | ((is_spotless | is_rare) & is_long)
        | lost_a_session
        | lost_a_busy_session
    )
    lacks_bars = (is_odd & shows_its_ways) | _NEVER_TRADED
    return (
        (lacks_bars & (_UNEXCUSED > _UNUSABLE))
        | (pl.col("feed_failed") > 0)
        | (_UNUSABLE >= MANY_UNUSABLE)
    )


def _blackouts(dossier: Dossier) -> pl.DataFrame:
    """Only the sessions around them show what such outages cost."""
    if dossier.blackouts.is_empty():
        return dossier.blackouts.select(PART)
    events = dossier.blackouts.with_columns(
        pl.col(usual.SIDE_COLUMNS).fill_null(0), first_day="day", last_day="day"
    )
    rated = dossier.with_history(events)
    return rated.with_columns(lost=usual.overall_fill().fill_null(1) * _UNEXCUSED).select(PART)


def _news(plan: Plan, blackouts: pl.DataFrame) -> pl.DataFrame:
    """A few thin series may all be idle for a session."""
    lost, slots = (column.sum().over("feed_id", "day") for column in (pl.col("lost"), _UNEXCUSED))
    is_latest = pl.col("day").max().over("feed_id").eq_missing(last_session(plan))
    return blackouts.filter(
        (lost >= _LEAST_BLACKOUT) | (lost >= usual.NEARLY_FULL * slots) | is_latest
    )
