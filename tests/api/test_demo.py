import json

import gapbatch
from gapbatch.core.datasets import dataset
from tests.support.making import at, counts, totals


def test_the_day_of_mourning_is_78_closed_slots(run_cli):
    window = ("--start", "2018-12-05", "--end", "2018-12-05")
    summary = run_cli(
        "diagnose",
        "--calendar",
        "XNYS",
        "--bar-size",
        "5m",
        "--instrument",
        "SPY",
        *window,
        "--json",
    ).json
    assert (totals(summary), counts(summary)) == ((0, 0), {"closed_session": 78})
    derived = json.loads(dataset("historical-closure-case.json").read_text())["derivation"]
    closure = gapbatch.demo_closure().diagnoses.select("start", "end", "slot_count").collect()
    assert closure.rows() == [
        (at(derived["start"]), at(derived["end"]), derived["candidate_slots"])
    ]


def test_the_demo_shows_all_eight_classes(run_cli):
    assert gapbatch.demo_day().summary()["slots"] == {
        "present": 111,
        "closed_session": 108,
        "expected_halt": 2,
        "feed_outage": 6,
        "inactive": 4,
        "bar_builder_error": 1,
        "unknown": 1,
        "conflicting_evidence": 1,
    }
    assert "11:20-11:25  ACME" in run_cli("demo").out
