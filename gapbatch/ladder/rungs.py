"""The ladder: one table of rungs, and the polars chain folded from it."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import polars as pl

from gapbatch.core.vocabulary import STATUS_FIELDS, UNKNOWN

CLASSIFIER_VERSION = "1"


class Rung(NamedTuple):
    """A rung holds when any of its `fields` has its `value`. The first that holds decides."""

    layer: str
    fields: tuple[str, ...]
    value: str | bool
    classification: str
    reason: str
    warning: str | None = None


_BAR = ("bar_state",)
_SESSION = ("session_status",)
_HALT = ("halt_status",)
_TRANSPORT = ("heartbeat_status", "sequence_status")
_ACTIVITY = ("activity_status",)
_CONFLICT = "conflicting_evidence"

# fmt: off
LADDER = (
    Rung("bar", _BAR, "present", "present", "A valid bar exists."),
    Rung("bar", _BAR, UNKNOWN, UNKNOWN, "It is not known whether a valid bar exists."),
    Rung("session", _SESSION, "conflicting", _CONFLICT,
         "Sources disagree on whether the venue was open."),
    Rung("session", _SESSION, UNKNOWN, UNKNOWN, "It is not known whether a bar was expected."),
    Rung("session", _SESSION, "closed", "closed_session", "The venue was closed."),
    Rung("market_state", _HALT, "conflicting", _CONFLICT,
         "Sources disagree on whether trading was halted."),
    Rung("market_state", _HALT, UNKNOWN, UNKNOWN, "No evidence says whether trading was halted."),
    Rung("market_state", _HALT, "active", "expected_halt",
         "Trading was halted for the whole slot."),
    Rung("transport", _TRANSPORT, "conflicting", _CONFLICT,
         "Sources disagree on whether the feed was healthy."),
    Rung("transport", ("heartbeat_status",), "lost", "feed_outage",
         "The feed's heartbeat was lost."),
    Rung("transport", ("sequence_status",), "gap", "feed_outage",
         "Messages are missing from the feed's sequence."),
    Rung("transport", _TRANSPORT, UNKNOWN, UNKNOWN,
         "No evidence says that the feed was both alive and complete."),
    Rung("activity", _ACTIVITY, "conflicting", _CONFLICT,
         "Sources disagree on whether anything traded."),
    Rung("activity", _ACTIVITY, UNKNOWN, UNKNOWN, "No evidence says whether anything traded."),
    Rung("activity", ("activity_independent",), False, UNKNOWN,
         "The only evidence of trading came by the same path as the bars.",
         "Activity evidence is not independent, so it can share the fault under diagnosis."),
    Rung("activity", _ACTIVITY, "no_trades", "inactive",
         "The feed was healthy, and an independent source saw no eligible trade."),
    Rung("construction", _ACTIVITY, "trades", "bar_builder_error",
         "The feed was healthy and an independent source saw trades, yet no bar was built."),
)
# fmt: on


def _has(field: str, value: str | bool) -> pl.Expr:
    """Whether a field has a value. A null or a stray word counts as the value that stops."""
    column = pl.col(field)
    if isinstance(value, bool):
        return column.ne_missing(not value)
    if value == UNKNOWN:
        known = [status for status in STATUS_FIELDS[field] if status != UNKNOWN]
        return ~column.cast(pl.String).is_in(known).fill_null(False)
    return column.cast(pl.String) == value


def deciding_rung() -> pl.Expr:
    """The index in `LADDER` of the first rung that holds."""
    holds = [reduce(or_, (_has(field, rung.value) for field in rung.fields)) for rung in LADDER]
    chain = pl.when(holds[0]).then(0).when(holds[1]).then(1)
    for index in range(2, len(LADDER)):
        chain = chain.when(holds[index]).then(index)
    return chain.alias("rung")


def rung_columns(rung: pl.Expr) -> list[pl.Expr]:
    """What the rungs with these indices say."""
    columns = {
        "classification": pl.Series([step.classification for step in LADDER]),
        "decisive_layer": pl.Series([step.layer for step in LADDER]),
        "reason": pl.Series([step.reason for step in LADDER]),
        "warnings": pl.Series([[step.warning] if step.warning else [] for step in LADDER]),
    }
    return [pl.lit(values).gather(rung).alias(name) for name, values in columns.items()]


def ladder_columns() -> list[pl.Expr]:
    """Expressions for classification, decisive_layer, reason and warnings.

    They work on any frame with the seven state fields. They do not validate: a null or a
    misspelt status stops the ladder as `unknown`. `gapbatch.classify` refuses such rows.

    >>> states = gapbatch.demo_closure().diagnoses.drop("classification")
    >>> states.select(gapbatch.ladder_columns()).collect()["classification"].to_list()
    ['closed_session']
    """
    return rung_columns(deciding_rung())
