"""A digest of all that decides each day's diagnoses, apart from the files of bars and trades."""

import json
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from gapbatch.calendars.schedule import schedule
from gapbatch.core import clock
from gapbatch.core.config import Job
from gapbatch.core.errors import InputError
from gapbatch.core.spans import Array, Spans, between, equal_groups, intersect, mix
from gapbatch.evidence.statements import Claims
from gapbatch.ladder.rungs import CLASSIFIER_VERSION
from gapbatch.pipeline.plan import Plan

# Changing one of these would give every stored slot another meaning.
CONVENTIONS = (
    "calendar",
    "label",
    "timezone",
    "ignore_zone",
    "anchor",
    "session",
    "hours",
    "format",
    "column",
    "date_order",
    "feed",
)
# Changing one of these has every input read again.
_READING = (
    *(
        "duplicates",
        "fillers",
        "assume",
        "independent",
        "coverage",
        "trade_rules",
        "exclude_conditions",
    ),
    *(
        "min_trade_size",
        "heartbeat_timeout",
        "capture_hours",
        "reference_label",
        "reference_timezone",
    ),
)


def reading_digest(job: Job) -> str:
    chosen = job.model_dump(mode="json", include=set(_READING))
    return _text_digest([chosen, bool(job.trades), bool(job.reference_bars), CLASSIFIER_VERSION])


def _text_digest(value: object) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def day_times(plan: Plan) -> Spans:
    """The time that belongs to each day of the window."""
    return between(
        schedule(plan.layout.calendar, plan.window.first_day, plan.window.last_day).bounds
    )


def day_digests(plan: Plan, claims: Claims, evidence: pl.DataFrame) -> Array:
    first, last = plan.window.first_day, plan.window.last_day
    layout, series = plan.layout, plan.series_hashes
    digests = np.zeros(last - first + 2, np.uint64)

    # Who is expected: each lifetime adds its series on its first day and takes it off after its
    # last.
    lives = plan.lifetimes
    since = np.clip(
        np.maximum(lives.first_day, plan.first_bar_day[lives.series]) - first, 0, last - first + 1
    )
    np.add.at(digests, since, series[lives.series])
    np.subtract.at(
        digests, np.clip(lives.last_day + 1 - first, since, last - first + 1), series[lives.series]
    )
    digests = np.cumsum(digests)[:-1]

    days = schedule(layout.calendar, first, last, layout.rival)
    start = np.maximum(days.start, plan.window.start)
    np.add.at(
        digests,
        days.day - first,
        mix(mix(mix(start) + days.end.astype(np.uint64)) + days.status.astype(np.uint64)),
    )
    if layout.rival:
        theirs = schedule(layout.rival, first, last)
        np.add.at(
            digests,
            theirs.day - first,
            mix(mix(theirs.end + theirs.status) + theirs.start.astype(np.uint64)),
        )

    sessions = equal_groups(days.day)
    hours = Spans(days.start[sessions.lo], days.end[sessions.hi - 1])
    times, claim, session = intersect(
        Spans(claims.start, np.maximum(claims.end, claims.start + 1)), hours
    )
    if len(claim):
        said = evidence.select(
            "evidence_id", "source", "layer", "venue", "feed", "feed_session", "independent"
        )
        whom = np.where(claims.series >= 0, series[claims.series], np.uint64(0))
        what = mix(said.hash_rows().to_numpy()[claims.row] + claims.status.astype(np.uint64)) + whom
        clipped = mix(
            mix(mix(what[claim]) + times.lo.astype(np.uint64)) + times.hi.astype(np.uint64)
        )
        np.add.at(digests, days.day[sessions.lo[session]] - first, clipped)
    return digests


def conventions(job: Job) -> dict[str, Any]:
    chosen = job.model_dump(mode="json", include=set(CONVENTIONS))
    # Spelling out a default changes nothing, and a calendar's file may move.
    return chosen | {
        "anchor": job.anchor or "session",
        "calendar": PurePath(job.calendar).name.upper(),
    }


def require_same_conventions(name: str, job: Job, state: Mapping[str, Any]) -> None:
    before = state["conventions"] | {"bar_size": clock.duration_text(state["bar_size"])}
    size = clock.duration_text(clock.micros(job.bar_size)) if job.bar_size else before["bar_size"]
    used = state["record"]["conventions"]
    for key, value in (conventions(job) | {"bar_size": size}).items():
        if value != before[key] and not (before[key] is None and value == used.get(key)):
            raise InputError(
                f"Job {name!r}: "
                f"{key} was {before[key] or 'not set'} and is now {value or 'not set'}, "
                "which changes what every stored slot means.",
                "put it back, or run with --rebuild to diagnose all sessions again.",
            )
