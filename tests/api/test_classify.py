import json

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from gapbatch.core.datasets import dataset


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
def test_classify_keeps_the_order(run_cli, kind):
    fixture = json.loads(dataset("states.json").read_text())
    assert run_cli("classify", dataset("states.json"), "--out", f"states.{kind}").status == 0
    answers = run_cli("classify", f"states.{kind}").json
    assert [(a["classification"], a["evidence_ids"]) for a in answers] == [
        (s["expected_classification"], s["evidence_ids"]) for s in fixture
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("halt_status", "paused"),
        ("bar_state", None),
        ("activity_independent", 1),
        ("activity_independent", "true"),
        ("evidence_ids", []),
    ],
)
def test_classify_names_the_row_and_field(run_cli, tmp_path, field, value):
    states = json.loads(dataset("states.json").read_text())
    states[1][field] = value
    (tmp_path / "states.json").write_text(json.dumps(states))
    done = run_cli("classify", "states.json")
    assert (done.status, f"row 2: field {field!r}" in done.err) == (2, True)
    with pytest.raises(InputError, match=f"column '{field}', data row 1"):
        gapbatch.classify(pl.DataFrame(states[1:2]))
