import polars as pl

from tests.support.making import at, bars, counts, session, stamps, totals
from tests.support.nightly import HOLE, NEXT_EVENING


def test_deleted_files_keep_their_diagnoses_unless_rescanned(project):
    project.night("2024-03-05", ["10:00"])
    project.night("2024-03-05", symbol="QQQ")
    project.run()
    (project.folder / "bars/2024-03-05-SPY.parquet").unlink()
    project.night("2024-03-05", ["11:00"], symbol="QQQ")
    assert totals(project.run())[1] == 1
    assert totals(project.store) == (780, 2)
    project.run(rescan=True)
    assert totals(project.store) == (780, 391)


def test_refetched_bars_resolve_a_gap_of_an_archived_session(project):
    project.night("2024-03-05", HOLE)
    project.run()
    (project.folder / "bars/2024-03-05-SPY.parquet").unlink()
    assert project.run()["versioned_sessions"] == 0
    project.write("refetched", bars(stamps("10:00", "10:03")))
    assert counts(project.run(), "gaps") == {"open": 1, "resolved": 1}
    assert (totals(project.store), project.store.summary()["slots"]["present"]) == ((390, 2), 388)


def test_a_replaced_or_harmful_file_is_forgotten(project):
    project.night("2024-03-05")
    project.write("bad", bars(session(), volume=7))
    assert totals(project.run()) == (390, 390)
    (project.folder / "bars/bad.parquet").unlink()
    project.run()
    assert totals(project.store) == (390, 0)
    (project.folder / "bars/2024-03-05-SPY.parquet").unlink()
    project.write("compacted", bars(session(without=HOLE)))
    assert totals(project.run())[1] == 5


def test_a_session_archived_between_two_that_change_is_kept(project):
    for day in ("2024-03-05", "2024-03-06"):
        project.night(day)
    project.run(NEXT_EVENING)
    (project.folder / "bars/2024-03-06-SPY.parquet").unlink()
    project.night("2024-03-05", HOLE)
    project.night("2024-03-07")
    project.run("2024-03-07T23:00:00Z")
    assert totals(project.store) == (1170, 5)


def test_evidence_is_kept_when_archived_but_not_when_renamed_or_unlisted(project):
    def halts(name, end):
        project.write(
            name,
            pl.DataFrame({"symbol": ["SPY"], "start": [at("10:00")], "end": [at(end)]}),
            folder="halts",
        )
        project.run()
        return project.store.summary()["slots"]["expected_halt"]

    project.configure(halts=["halts"])
    project.night("2024-03-05", HOLE)
    assert halts("first", "10:05") == 5
    (project.folder / "halts/first.parquet").unlink()
    assert (halts("second", "10:05"), halts("second", "10:02")) == (5, 2)
    (project.folder / "halts/second.parquet").unlink()
    assert counts(project.run()) == {}
    (project.folder / "other").mkdir()
    project.configure(halts=["other"])
    assert counts(project.run()) == {"unknown": 2}
