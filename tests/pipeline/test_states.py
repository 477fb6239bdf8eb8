from tests.support.making import bars, evidence, runs, session, xnys

TWO_MISSING = bars(session(without=["10:00", "10:01"]))


def test_slots_with_the_same_statuses_and_evidence_are_one_diagnosis():
    # The row covers 10:00 and only touches 10:01, but the calendar says that both are open.
    result = xnys(TWO_MISSING, evidence=evidence(("session", "open", "09:30", "10:01:30")))
    assert runs(result, "session_status") == [("10:00", 2, "unknown", "open")]
    assert result.diagnoses.collect()["evidence_ids"].item().to_list()[2:] == ["e0"]


def test_slots_that_cite_different_evidence_stay_apart():
    result = xnys(TWO_MISSING, evidence=evidence(("session", "open", "09:30", "10:01")))
    assert [(start, count, ids[2:]) for start, count, _, ids in runs(result, "evidence_ids")] == [
        ("10:00", 1, ["e0"]),
        ("10:01", 1, []),
    ]
