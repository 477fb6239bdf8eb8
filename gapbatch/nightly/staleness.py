"""A digest of all that decides each day's diagnoses, apart from the files of bars and trades."""

import json
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

import polars as pl

from gapbatch.calendars.periods import period_of
from gapbatch.calendars.schedule import Schedule, schedule, session_for
from gapbatch.core import clock, intervals
from gapbatch.core.config import Job
from gapbatch.core.frames import lookup
from gapbatch.core.hashing import mixed
from gapbatch.core.intervals import END, START
from gapbatch.core.pieces import Pieces
from gapbatch.core.settings import CONVENTION, READING
from gapbatch.evidence.statements import Statements
from gapbatch.ladder.rungs import CLASSIFIER_VERSION
from gapbatch.pipeline.plan import Plan

_SAID = ("evidence_id", "source", "layer", "venue", "feed", "feed_session", "independent")
_SESSION = pl.col("session").to_physical()


def reading_digest(job: Job) -> str:
    chosen = job.with_effect(READING)
    sources = [bool(job.trades), bool(job.reference_bars), bool(job.daily_bars)]
    return _text_digest([chosen, *sources, CLASSIFIER_VERSION])


def _text_digest(value: object) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def window_days(plan: Plan) -> Schedule:
    return schedule(
        plan.spec.calendar, plan.window.first_day, plan.window.last_day, plan.spec.compared
    )


def day_digests(plan: Plan, statements: Statements, evidence: Pieces) -> dict[str, int]:
    """For each day of the window: a sum of hashes of its series, its hours and its evidence."""
    days, hours = window_days(plan)
    hours = hours.with_columns(session_for(plan.spec.size))
    own = mixed(hours, START.clip(plan.window.start), END, _SESSION)
    terms = [_expected_series(plan, days), hours.select("day", hash=own)]
    if plan.spec.compared:
        theirs = schedule(plan.spec.compared, plan.window.first_day, plan.window.last_day).hours
        terms.append(theirs.select("day", hash=mixed(theirs, END + _SESSION, START)))
    terms += _what_is_said(plan, statements, evidence, hours)
    sums = pl.concat(terms).group_by("day").sum().sort("day")
    # Any day of a week or a month bears on its slot.
    period = period_of(pl.col("day"), plan.spec.calendar, plan.spec.size)
    sums = sums.with_columns(pl.sum("hash").over(period))
    return {str(day): digest for day, digest in sums.iter_rows()}


def _expected_series(plan: Plan, days: pl.DataFrame) -> pl.DataFrame:
    """Each lifetime adds its series on its first day, and takes it off after its last."""
    first, after = plan.window.first_day, plan.window.last_day + 1
    lives = plan.lifetimes
    if lives is None:
        lives = plan.series.select("series", first_day="first_bar_day", last_day=after)
    since, digest = pl.col("first_day").clip(first, after), lookup(plan.series_hashes, "series")
    until = (pl.col("last_day") + 1).clip(since, after)
    steps = pl.concat(
        [lives.select(day=since, hash=digest), lives.select(day=until, hash=0 - digest)]
    )
    by_day = days.join(steps.group_by("day").sum(), "day", "left", maintain_order="left")
    return by_day.select("day", pl.col("hash").fill_null(0).cum_sum())


def _what_is_said(
    plan: Plan, statements: Statements, evidence: Pieces, hours: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    sessions = hours.group_by("day", maintain_order=True).agg(START.first(), END.last())
    whom = lookup(plan.series_hashes, "series").fill_null(0)
    for some in statements.table.frames():
        heard = intervals.intersect(some.with_columns(end=END.clip(START + 1)), sessions)
        said = evidence.gather(heard["row"], *_SAID).hash_rows()
        what = mixed(heard, pl.lit(said) + pl.col("stance").to_physical())
        terms = heard.select("day", hash=mixed(heard, whom + what, START, END))
        yield terms.group_by("day").sum()


def conventions(job: Job) -> dict[str, Any]:
    chosen = job.with_effect(CONVENTION)
    # Spelling out a default changes nothing, and a calendar's file may move.
    return chosen | {
        "anchor": job.anchor or "session",
        "calendar": PurePath(job.calendar).name.upper(),
    }


def changed_convention(job: Job, bar_size: int, state: Mapping[str, Any]) -> str | None:
    before = state["conventions"] | {"bar_size": clock.duration_text(state["bar_size"])}
    used = state["record"]["conventions"]
    for key, value in (conventions(job) | {"bar_size": clock.duration_text(bar_size)}).items():
        if value != before.get(key) and not (before.get(key) is None and value == used.get(key)):
            return f"{key} was {before.get(key) or 'not set'} and is now {value or 'not set'}"
    return None
