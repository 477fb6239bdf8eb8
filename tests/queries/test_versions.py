"""A store's summary, which is worked out from its tables."""

import pytest

from tests.support.making import DAY, bars, evidence, naive, session, xnys
from tests.support.nightly import HOLE, NEXT_EVENING

# For each night, the minutes that each instrument lacks. Good Friday lies between the last two.
NIGHTS = {
    "2024-03-26": {"SPY": HOLE, "QQQ": ["11:00", "11:01"]},
    "2024-03-27": {"SPY": ["12:00"], "QQQ": []},
    "2024-03-28": {"SPY": ["13:00", "13:01", "13:02"], "QQQ": ["14:00", "15:00"]},
    "2024-04-01": {"SPY": ["09:30", "09:31", "09:32", "09:33"], "QQQ": ["12:30"]},
}
ROWS = evidence(
    ("halt", "active", "2024-03-26 11:00", "2024-03-26 11:02", {"instrument": "QQQ"}),
    ("heartbeat", "lost", "2024-03-26 10:00", "2024-03-26 10:05"),
)


@pytest.mark.parametrize(
    ("nights", "sessions", "largest"), [(1, 1, [5]), (2, 2, [5, 1]), (4, 4, [5, 4, 3, 1, 1])]
)
def test_a_store_s_summary_is_that_of_one_diagnosis(project, nights, sessions, largest):
    settings = {"start": min(NIGHTS), "assume": ["no-halts"]}
    project.configure(evidence=["evidence"], **settings)
    project.write("rows", ROWS, folder="evidence")
    for day in list(NIGHTS)[:nights]:
        for symbol, holes in NIGHTS[day].items():
            project.night(day, holes, symbol)
        project.run(evening := f"{day}T23:00:00Z")
    inputs = {"evidence": project.folder / "evidence", "end": "latest", "as_of": evening}
    single = xnys(project.folder / "bars", **inputs, **settings).summary()
    stored = project.store.summary()
    assert stored["checked"]["sessions"] == sessions
    assert [gap["slots"] for gap in stored["largest_gaps"]] == largest
    # An incident's chance is judged on the sessions known by its night; `diagnose` knows them all.
    if nights > 1:
        for incident in stored["incidents"] + single["incidents"]:
            del incident["log10_chance"]
    assert {key: stored[key] for key in single} == single


def test_a_later_night_keeps_the_evidence_spans_and_the_defaults(project):
    project.configure(evidence=["evidence"], reference_bars=["reference"])
    project.write("rows", evidence(("heartbeat", "lost", "10:00", "10:05")), folder="evidence")
    project.write(DAY, bars(session()), folder="reference")
    project.write(DAY, naive(bars(session(without=HOLE))))
    project.run()
    first = project.store.summary()
    # Neither night needs the default zone: one reads stamps that have a zone, the other no file.
    project.night("2024-03-06")
    for as_of in (NEXT_EVENING, "2024-03-07T01:00:00Z"):
        project.run(as_of)
        summary = project.store.summary()
        assert [(row["source"], row["start"], row["end"]) for row in summary["evidence"]] == [
            ("heartbeat", "2024-03-05T15:00:00Z", "2024-03-05T15:05:00Z"),
            ("reference_bars", "2024-03-05T14:30:00Z", "2024-03-05T21:00:00Z"),
        ]
        assert summary["defaults"]["timezone"] == "America/New_York, for stamps without one"
        assert summary["defaults"] == first["defaults"]
