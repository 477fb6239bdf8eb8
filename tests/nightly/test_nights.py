from datetime import date, timedelta
from pathlib import Path

import pytest

import gapbatch
from gapbatch import InputError
from gapbatch.sources.files import File
from tests.support.making import at, bars, counts, evidence, session, stamps, totals
from tests.support.nightly import EVENING, HOLE, NEXT_EVENING, Project


def test_a_rerun_adds_no_version_and_reports_nothing_new(project):
    project.configure(fail_on=["unknown"])
    project.night("2024-03-05", HOLE)
    first = project.run()
    assert (totals(first), first["failed"]) == ((390, 5), ["unknown: 5, more than 0"])
    parts = sorted(project.folder.glob("store/[dl]*/*.parquet"))
    again = project.run("2024-03-06T01:00:00Z")
    assert (totals(again), again["failed"], again["incident_count"]) == ((0, 0), [], 0)
    project.night("2024-03-05", HOLE)
    assert project.run("2024-03-06T02:00:00Z")["versioned_sessions"] == 0
    assert sorted(project.folder.glob("store/[dl]*/*.parquet")) == parts
    assert project.ledger("attempts") == [("10:00", 5, "open", 0)]


def test_a_night_reads_only_its_own_files(project, monkeypatch):
    project.night("2024-03-05")
    project.run()
    project.night("2024-03-06", ["12:00"])
    read, chunks = [], File.chunks
    monkeypatch.setattr(
        File, "chunks", lambda file, *rest: read.append(file) or chunks(file, *rest)
    )
    assert totals(project.run(NEXT_EVENING)) == (390, 1)
    assert [Path(source.name).name for source in read] == ["2024-03-06-SPY.parquet"]
    assert totals(project.store) == (780, 1)


@pytest.mark.parametrize("every", [timedelta(minutes=1), timedelta(hours=1)])
def test_a_night_on_which_no_file_arrived_fails_the_gate(run_cli, tmp_path, every):
    project = Project(tmp_path, fail_on=["incident"])
    project.write("first", bars(session(every=every)))
    assert run_cli("run", "--as-of", EVENING).status == 0
    done = run_cli("run", "--as-of", NEXT_EVENING, "--json")
    assert (done.status, done.json["missing"]) == (1, len(session(every=every)))
    assert run_cli("run", "--as-of", NEXT_EVENING).status == 0


def test_an_instrument_that_stops_arriving_is_reported(project):
    project.night("2024-03-05")
    project.night("2024-03-05", symbol="QQQ")
    project.run()
    project.night("2024-03-06")
    news = project.run(NEXT_EVENING)
    assert (totals(news), news["incidents"][0]["instruments"]) == ((780, 390), ["QQQ"])


def test_a_new_instrument_is_unknown_before_its_first_bar_and_alarms_nobody(project):
    project.night("2024-03-05")
    project.run()
    project.night("2024-03-06")
    project.night("2024-03-06", symbol="IPO")
    assert counts(project.run(NEXT_EVENING)) == {}
    assert project.store.diagnoses.select("instrument", "slot_count", "hint").collect().rows() == [
        ("IPO", 390, "before_first_bar")
    ]


def test_a_late_halt_makes_a_new_version_and_the_old_one_stays_readable(project, run_cli):
    project.configure(evidence=["evidence"])
    project.night("2024-03-05", HOLE)
    halt = {"available_at": at("2024-03-06 08:00"), "instrument": "SPY"}
    project.write("halts", evidence(("halt", "active", "10:00", "10:03", halt)), folder="evidence")
    project.run()
    assert counts(project.run("2024-03-06T14:00:00Z")) == {"expected_halt": 3}
    store = project.store
    assert counts(store) == {"expected_halt": 3, "unknown": 2}
    assert counts(store.as_of("2024-03-06T00:00:00Z")) == {"unknown": 5}
    changes = store.diff().select("slot_count", "before", "after", "evidence_added").rows()
    assert changes == [(3, "unknown", "expected_halt", ["e0"])]
    assert run_cli("diff", "--from", 1, "--to", 2, "--json").json[0]["after"] == "expected_halt"
    assert project.ledger("hold") == [("10:00", 3, "open", "explained"), ("10:03", 2, "open", None)]
    assert store.history().select("commit", "operation", "versioned_sessions").rows() == [
        (1, "run", 1),
        (2, "run", 1),
    ]
    assert store.explain("SPY", "2024-03-05 10:01").classification == "expected_halt"


def test_a_changed_convention_needs_a_rebuild(project):
    project.night("2024-03-05")
    project.run()
    project.configure(label="open", bar_size="1m")
    assert totals(project.run()) == (0, 0)
    project.configure(label="close")
    with pytest.raises(InputError, match="--rebuild"):
        project.run()
    assert totals(project.run(rebuild=True)) == (390, 1)


def test_a_store_holds_the_same_gap_ids_as_a_single_run(project):
    project.night("2024-03-05", HOLE)
    project.run()
    once = gapbatch.diagnose(project.folder / "bars", calendar="XNYS", as_of=EVENING)
    assert project.store.gaps.collect().equals(once.gaps.collect())


def test_a_file_of_another_bar_size_stops_a_later_night(project):
    project.night("2024-03-05")
    project.run()
    project.write(
        "coarse", bars(stamps("2024-03-06 09:30", "2024-03-06 16:00", timedelta(minutes=5)))
    )
    with pytest.raises(InputError, match="holds 5m bars"):
        project.run(NEXT_EVENING)


def test_a_night_without_daily_bars_fails_the_gate(tmp_path):
    project = Project(tmp_path, bar_size="1d", fail_on=["incident"])
    project.write("day", *(bars([at("00:00")], symbol) for symbol in "ABC"))
    assert project.run()["failed"] == []
    assert project.run(NEXT_EVENING)["failed"] == ["incident: 1, more than 0"]


def test_a_liquid_instrument_s_bad_night_alarms_once_and_is_recovered(project):
    project.write("good", bars(session() + session("2024-03-06")))
    project.run(NEXT_EVENING)
    project.write("bad", bars(session("2024-03-07")[:1]))
    assert project.run("2024-03-07T23:00Z")["incidents"][0]["hint"] == "degraded"
    assert project.ledger("hold") == [("09:31", 389, "open", None)]
    assert project.run("2024-03-07T23:00Z", rebuild=True)["incident_count"] == 0


def test_a_thin_night_goes_back_on_hold_once_later_nights_show_it_to_be_usual(project):
    def thin(day):
        return bars([slot for number, slot in enumerate(session(day)) if number % 3 != 1])

    def holds_of_the_first_thin_night():
        rows = project.store.gaps.filter(session_date=date(2024, 3, 7))
        return rows.group_by("hold").len().collect().rows()

    project.write("liquid", bars(session() + session("2024-03-06")), thin("2024-03-07"))
    project.run("2024-03-07T23:00Z")
    assert holds_of_the_first_thin_night() == [(None, 130)]

    project.write("thin", *(thin(f"2024-03-{day:02}") for day in (8, 11, 12, 13)))
    project.run("2024-03-13T23:00Z")
    assert project.store.summary()["loss"]["estimated"] == 0
    assert holds_of_the_first_thin_night() == [("policy", 130)]


def test_a_late_file_for_one_of_many_instruments_lets_the_others_gaps_fall_due(project):
    project.configure(finality_delay="12h", hold_hints=[])
    for number in range(20):
        project.night("2024-03-05", [f"10:{2 * number:02}"], f"S{number:02}")
    assert project.run()["gaps"]["pending"] == 20

    project.night("2024-03-05", ["12:00"], "S00")
    news = project.run("2024-03-06T12:00:00Z")

    assert (news["gaps"]["open"], news["gaps"]["resolved"]) == (20, 1)
    others = [(f"10:{2 * number:02}", 1, "open") for number in range(1, 20)]
    assert project.ledger() == [("10:00", 1, "resolved"), *others, ("12:00", 1, "open")]
