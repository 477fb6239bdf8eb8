import json
from collections import Counter
from itertools import product

import polars as pl
import pytest

from gapbatch import InputError, classify_gap, diagnose_gap, ladder_columns
from gapbatch.core.datasets import dataset
from gapbatch.core.vocabulary import STATUS_FIELDS
from tests.support.making import STATE_FIELDS

FIXTURE = json.loads(dataset("states.json").read_text())
AT = {state["start"][11:16]: state for state in FIXTURE}
QUIET = AT["13:50"]


@pytest.mark.parametrize("state", FIXTURE, ids=list(AT))
def test_fixture_gets_its_literal_answer(state):
    diagnosis = diagnose_gap(state)
    assert diagnosis.classification == state["expected_classification"]
    assert diagnosis.decisive_layer == state["expected_decisive_layer"]
    assert diagnosis.evidence_ids == state["evidence_ids"]


def test_fixture_has_its_three_scenarios():
    assert Counter(s["scenario"] for s in FIXTURE) == {
        "canonical": 6,
        "unknowns": 5,
        "conflicts": 4,
    }


def test_independence_alone_separates_inactive_from_unknown():
    dependent = AT["14:20"]
    assert [f for f in STATE_FIELDS if QUIET[f] != dependent[f]] == ["activity_independent"]
    assert (classify_gap(QUIET), classify_gap(dependent)) == ("inactive", "unknown")
    assert "not independent" in diagnose_gap(dependent).warnings[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"sequence_status": "gap", "activity_status": "unknown"}, "feed_outage"),
        ({"heartbeat_status": "unknown", "sequence_status": "gap"}, "feed_outage"),
        ({"heartbeat_status": "lost", "sequence_status": "conflicting"}, "conflicting_evidence"),
        ({"halt_status": "unknown"}, "unknown"),
        ({"halt_status": "unknown", "heartbeat_status": "lost"}, "unknown"),
        ({"bar_state": "present", "session_status": "closed"}, "present"),
        ({"activity_status": "trades", "activity_independent": False}, "unknown"),
    ],
)
def test_strongest_layer_decides(change, expected):
    assert classify_gap(QUIET | change) == expected


def test_chain_and_scalar_ladder_agree_on_every_state():
    values = product(*STATUS_FIELDS.values(), (True, False))
    states = [dict(zip(STATE_FIELDS, row, strict=True), evidence_ids=["x"]) for row in values]
    frame = pl.DataFrame(states).with_columns(ladder_columns())
    columns = frame.select("classification", "decisive_layer", "reason", "evidence_ids", "warnings")
    assert columns.rows() == [tuple(diagnose_gap(state)) for state in states]
    assert Counter(frame["classification"]) == {
        "present": 2048,
        "unknown": 2716,
        "conflicting_evidence": 698,
        "closed_session": 512,
        "expected_halt": 128,
        "feed_outage": 40,
        "inactive": 1,
        "bar_builder_error": 1,
    }


@pytest.mark.parametrize("field", STATE_FIELDS)
def test_a_null_cannot_descend_the_chain(field):
    frame = pl.DataFrame([QUIET]).with_columns(pl.when(False).then(pl.col(field)).alias(field))
    assert frame.lazy().select(ladder_columns()).collect()["classification"].item() == "unknown"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("halt_status", "paused"),
        ("halt_status", "Inactive"),
        ("session_status", None),
        ("activity_independent", 1),
        ("activity_independent", "true"),
        ("evidence_ids", []),
        ("evidence_ids", [" "]),
        ("evidence_ids", "abc"),
        ("evidence_ids", [7]),
    ],
)
def test_invalid_states_fail_closed_even_with_a_bar(field, value):
    with pytest.raises(InputError, match=field):
        diagnose_gap(AT["13:30"] | {field: value})


def test_a_missing_field_is_named():
    with pytest.raises(InputError, match="'sequence_status': it is missing"):
        diagnose_gap({key: value for key, value in QUIET.items() if key != "sequence_status"})
