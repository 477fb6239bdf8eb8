"""A ledger row's reason, status, hold and next retry, from its class, history and the clock."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from gapbatch import clock

POLICY_HINTS = ("thinly_traded", "input_edge")
_LONGEST_DOUBLING = 20
# A row's recovery history. `outcome` is that of its last attempt: claimed, empty or failed.
NO_HISTORY = {
    "attempts": pl.lit(0, pl.Int64),
    "extra_attempts": pl.lit(0, pl.Int64),
    "outcome": pl.lit(None, pl.String),
    "last_attempt_ms": pl.lit(None, pl.Int64),
    "lease_until_ms": pl.lit(None, pl.Int64),
    "retry_at_ms": pl.lit(None, pl.Int64),
    "accepted": pl.lit(False),
    "resolved": pl.lit(False),
}


class Rules(NamedTuple):
    finality_delay: timedelta
    backoff: timedelta
    confirmed: bool
    max_attempts: int = 3
    hold_hints: tuple[str, ...] = POLICY_HINTS


def milliseconds(length: timedelta) -> int:
    return clock.micros(length) // clock.MILLISECOND


def utc_text(millis: pl.Expr) -> pl.Expr:
    return millis.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


def _first(*cases: tuple[pl.Expr, str]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(value)) for holds, value in cases)


def with_state(rows: pl.DataFrame, rules: Rules, now_ms: int) -> pl.DataFrame:
    """Add reason, status, hold and next_retry_at to rows with a class, a hint, an end and a history."""
    kind, outcome, attempts = pl.col("classification"), pl.col("outcome"), pl.col("attempts")
    due = pl.col("gap_end_close_time_ms") + milliseconds(rules.finality_delay)
    leased = (outcome == "claimed") & (pl.col("lease_until_ms") > now_ms)
    failed = (outcome == "failed") | ((outcome == "claimed") & ~leased)
    omitted = (outcome == "empty") | rules.confirmed
    always = pl.lit(True)
    reason = _first(
        ((kind == "feed_outage") | failed, "provider_error"),
        (omitted, "provider_omitted"),
        (always, "pending_finalization"),
    )
    # The newest bars of a live input are merely late until they are due.
    held_hint = pl.col("hint").is_in(rules.hold_hints) & (
        (pl.col("hint") != "input_edge") | (due <= now_ms)
    )
    hold = _first(
        (pl.col("accepted"), "accepted"),
        (kind == "conflicting_evidence", "quarantined"),
        (kind.is_in(["closed_session", "expected_halt", "inactive"]), "explained"),
        ((kind == "unknown") & held_hint & (pl.col("extra_attempts") == 0), "policy"),
    )
    stated = rows.with_columns(
        reason=pl.when("resolved")
        .then(pl.coalesce("reason", reason) if "reason" in rows.columns else reason)
        .otherwise(reason),
        hold=pl.when(~pl.col("resolved")).then(hold),
    )
    waiting = (pl.col("reason") == "pending_finalization") & (attempts == 0)
    spent = (attempts >= rules.max_attempts + pl.col("extra_attempts")) & ~leased.fill_null(False)
    status = _first(
        (pl.col("resolved"), "resolved"),
        (spent, "exhausted"),
        (waiting & pl.col("hold").is_null() & (due > now_ms), "pending"),
        (always, "open"),
    )
    doubling = pl.lit(2, pl.Int64).pow((attempts - 1).clip(0, _LONGEST_DOUBLING))
    backed_off = pl.coalesce("last_attempt_ms", due) + milliseconds(rules.backoff) * doubling
    next_retry = pl.coalesce(
        pl.when(leased).then("lease_until_ms"),
        "retry_at_ms",
        pl.when(waiting).then(due),
        backed_off,
    )
    scheduled = pl.when(~pl.col("resolved") & ~spent & pl.col("hold").is_null()).then(next_retry)
    return stated.with_columns(status=status, next_retry_at_ms=scheduled).with_columns(
        next_retry_at_utc=utc_text(pl.col("next_retry_at_ms"))
    )
