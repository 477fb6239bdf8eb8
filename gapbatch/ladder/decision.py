"""One decision state at a time: validate it, then walk the ladder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gapbatch.core.errors import InputError
from gapbatch.core.vocabulary import STATUS_FIELDS
from gapbatch.ladder.rungs import LADDER, Rung

FIXES = {
    field: f"write one of {', '.join(allowed)}." for field, allowed in STATUS_FIELDS.items()
} | {
    "activity_independent": "write the boolean true or false.",
    "evidence_ids": "give a list of one or more ids, none of them blank.",
}


class Diagnosis(NamedTuple):
    """The ladder's answer for one decision state."""

    classification: str
    decisive_layer: str
    reason: str
    evidence_ids: list[str]
    warnings: list[str]


def _invalid_field(state: Mapping[str, Any]) -> str | None:
    for field, allowed in STATUS_FIELDS.items():
        value = state.get(field)
        if not isinstance(value, str) or value not in allowed:
            return field
    if not isinstance(state.get("activity_independent"), bool):
        return "activity_independent"
    ids = state.get("evidence_ids")
    if not isinstance(ids, list | tuple) or not ids:
        return "evidence_ids"
    return None if all(isinstance(one, str) and one.strip() for one in ids) else "evidence_ids"


def validate_state(state: Mapping[str, Any], where: str = "state") -> None:
    """Raise an error that names the first field that is missing or invalid."""
    if not isinstance(state, Mapping):
        raise InputError(
            f"{where}: found {type(state).__name__}, not a mapping.",
            f"give an object with the fields {', '.join(FIXES)}.",
        )
    if field := _invalid_field(state):
        found = f"found {state[field]!r:.80}" if field in state else "it is missing"
        raise InputError(f"{where}: field {field!r}: {found}.", FIXES[field])


def first_rung(state: Mapping[str, Any]) -> Rung:
    """The rung that decides a valid state."""
    for rung in LADDER:
        for field in rung.fields:
            if state[field] == rung.value:
                return rung
    raise AssertionError("the ladder decides every valid state")


def diagnose_gap(state: Mapping[str, Any]) -> Diagnosis:
    """Diagnose one decision state. Keys other than the eight fields are ignored.

    >>> state = dict(
    ...     bar_state="absent", session_status="open", halt_status="active",
    ...     heartbeat_status="unknown", sequence_status="unknown", activity_status="unknown",
    ...     activity_independent=False, evidence_ids=["halt-7"],
    ... )
    >>> gapbatch.diagnose_gap(state).decisive_layer
    'market_state'
    """
    validate_state(state)
    rung = first_rung(state)
    warnings = [rung.warning] if rung.warning else []
    ids = list(state["evidence_ids"])
    return Diagnosis(rung.classification, rung.layer, rung.reason, ids, warnings)


def classify_gap(state: Mapping[str, Any]) -> str:
    """The class of one decision state.

    >>> state = dict(
    ...     bar_state="absent", session_status="open", halt_status="active",
    ...     heartbeat_status="unknown", sequence_status="unknown", activity_status="unknown",
    ...     activity_independent=False, evidence_ids=["halt-7"],
    ... )
    >>> gapbatch.classify_gap(state)
    'expected_halt'
    """
    return diagnose_gap(state).classification
