"""The vocabulary: decision states, evidence layers, classes, hints and anomaly kinds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

UNKNOWN = "unknown"
CONFLICTING = "conflicting"


class Layer(NamedTuple):
    """An evidence layer: its state field, its everyday status, and the status that explains."""

    name: str
    field: str
    blanket: str
    exception: str
    exception_needs_whole_slot: bool
    supplied_by: str

    @property
    def statuses(self) -> tuple[str, ...]:
        return (self.blanket, self.exception, UNKNOWN, CONFLICTING)


LAYERS = (
    Layer("session", "session_status", "open", "closed", True, "--calendar or --overrides"),
    Layer("halt", "halt_status", "inactive", "active", True, "--halts or --assume no-halts"),
    Layer(
        "heartbeat",
        "heartbeat_status",
        "healthy",
        "lost",
        False,
        "--heartbeats or --assume healthy-transport",
    ),
    Layer(
        "sequence",
        "sequence_status",
        "continuous",
        "gap",
        False,
        "--sequences or --assume healthy-transport",
    ),
    Layer(
        "activity",
        "activity_status",
        "no_trades",
        "trades",
        False,
        "--trades or --reference-bars, with --independent",
    ),
)
OPEN_ENDED_STATUSES = ("active", "lost", "gap")
ASSUMPTIONS = {"no-halts": ("halt",), "healthy-transport": ("heartbeat", "sequence")}

BAR_STATES = ("present", "absent", UNKNOWN)
STATUS_FIELDS = {"bar_state": BAR_STATES} | {layer.field: layer.statuses for layer in LAYERS}

REPAIRS = {
    "present": "Nothing to repair.",
    "closed_session": "Drop the slot from the expected grid.",
    "expected_halt": "Keep the absence and the halt's lineage.",
    "feed_outage": "Recover the messages, then rebuild the bar.",
    "inactive": "Leave the slot empty.",
    "bar_builder_error": "Rebuild the bar from trades and keep the incident.",
    UNKNOWN: "Wait for evidence, or add it.",
    "conflicting_evidence": "Quarantine the slot and reconcile the sources.",
}
CLASSES = tuple(REPAIRS)
LEDGER_CLASSES = ("feed_outage", "bar_builder_error", UNKNOWN, "conflicting_evidence")

GAP_STATUSES = ("pending", "open", "resolved", "exhausted")

# Counts and lists set an open row apart under this name while it is on hold.
HELD = "held"
HINTS = (
    "before_first_bar",
    "input_edge",
    "calendar_suspect",
    "market_wide",
    "not_arrived",
    "daily_pattern",
    "degraded",
    "short_volume",
    "whole_session",
    "thinly_traded",
    "session_start",
    "session_end",
)
ANOMALY_KINDS = (
    "duplicate",
    "conflicting_duplicate",
    "invalid",
    "off_grid",
    "outside_session",
    "outside_lifetime",
    "during_halt",
    "during_outage",
    "suspected_filler",
    "contradicts_trades",
    "repeated_bar",
    "unfinished_bar",
)
# A bar of these kinds is still right.
HARMLESS_ANOMALIES = ("duplicate", "outside_session")


def to_follow_up(counts: Mapping[str, Any]) -> Any:
    """The bars that are `missing` and that no evidence excuses, from counts or from columns."""
    return counts["missing"] - counts["expected_halt"] - counts["inactive"]
