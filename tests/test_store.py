import json
import shutil
import sqlite3
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from making import at, bars, counts, evidence, session, stamps, totals
from nightly import EVENING, Project

import gapbatch
from gapbatch import InputError
from gapbatch.core import config
from gapbatch.sources.files import File

LATE = ["10:00", "10:01", "10:02", "10:03", "10:04"]
NEXT_EVENING = "2024-03-06T23:00:00Z"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_init_writes_a_file_that_runs_and_is_never_replaced(run_cli, tmp_path):
    assert run_cli("init").status == 0
    text = (tmp_path / "gapbatch.toml").read_text()
    assert run_cli("init").status == 2
    policy = (
        text[text.index("# active") : text.index("# Unset")]
        .replace("# ", "", 1)
        .replace("\n# ", "\n")
    )
    plain = config.read_config("gapbatch.toml").jobs["us"]
    (tmp_path / "gapbatch.toml").write_text(text + policy)
    assert config.read_config("gapbatch.toml").jobs["us"].model_dump() == plain.model_dump()


def test_an_unknown_key_suggests_the_nearest(project):
    project.configure(max_atempts=2)
    with pytest.raises(InputError, match=r"\[jobs.us\]: max_atempts .* mean max_attempts"):
        project.run()


def test_a_rerun_adds_no_version_and_reports_nothing_new(project):
    project.configure(fail_on=["unknown"])
    project.night("2024-03-05", LATE)
    first = project.run()
    assert (totals(first), first["failed"]) == ((390, 5), ["unknown: 5, more than 0"])
    parts = sorted(project.folder.glob("store/[dl]*/*.parquet"))
    again = project.run("2024-03-06T01:00:00Z")
    assert (totals(again), again["failed"], again["incident_count"]) == ((0, 0), [], 0)
    project.night("2024-03-05", LATE)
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
    project.night("2024-03-05", LATE)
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


def test_a_changed_convention_needs_a_rebuild(project):
    project.night("2024-03-05")
    project.run()
    project.configure(label="open", bar_size="1m")
    assert totals(project.run()) == (0, 0)
    project.configure(label="close")
    with pytest.raises(InputError, match="--rebuild"):
        project.run()
    assert totals(project.run(rebuild=True)) == (390, 1)


def test_an_earlier_clock_is_not_committed(project):
    project.night("2024-03-05")
    project.run(NEXT_EVENING)
    past = project.run(EVENING)
    assert (totals(past), past["run"], project.store.history().height) == ((390, 0), None, 1)


def test_one_broken_job_does_not_stop_another(project, run_cli):
    project.night("2024-03-05")
    (project.folder / "broken.parquet").write_bytes(b"PAR1")
    broken = '[jobs.eu]\nbars = "broken.parquet"\ncalendar = "XLON"\nstart = 2024-03-05\n'
    project.config.write_text(project.config.read_text().replace("[jobs.us]", broken + "[jobs.us]"))
    done = run_cli("run", "--as-of", EVENING)
    assert (done.status, "Job 'eu'" in done.err, totals(project.store)) == (2, True, (390, 0))


def test_a_store_s_summary_covers_all_its_jobs(project):
    project.night("2024-03-05", LATE)
    project.write(
        "day", bars(stamps("2024-03-05T08:00Z", "2024-03-05T16:29Z"), "VOD"), folder="london"
    )
    london = '[jobs.uk]\nbars = "london"\ncalendar = "XLON"\nstart = 2024-03-05\n'
    project.config.write_text(project.config.read_text() + london)
    assert totals(gapbatch.run(project.config, as_of=EVENING)) == (900, 6)
    summary = project.store.summary()
    assert (totals(summary), totals(summary["new"]), summary["checked"]["series"]) == (
        (900, 6),
        (900, 6),
        2,
    )
    assert totals(gapbatch.open(project.config, job="uk")) == (510, 1)


def test_two_jobs_cannot_hold_one_series(project):
    project.night("2024-03-05")
    text = project.config.read_text()
    project.config.write_text(text + text[text.index("[jobs") :].replace("jobs.us", "jobs.again"))
    with pytest.raises(InputError, match="both hold SPY"):
        project.run()


def test_exports_keep_names_as_text_and_never_as_paths(project, run_cli):
    names = ["=cmd|' /C calc'!A0", "0700", "BTC/USDT", "../x"]
    project.write("day", *(bars(session(without=["10:00"]), name) for name in names))
    project.run()
    for kind in ("csv", "sqlite", "parquet"):
        assert run_cli("export", "store", "--out", kind, "--format", kind).status == 0
    saved = pl.read_csv("csv/gaps.csv", infer_schema=False)["instrument"]
    assert set(saved) == {"'=cmd|' /C calc'!A0", "'0700", "BTC/USDT", "../x"}
    assert "'0700" in run_cli("gaps", "list", "--csv").out
    assert set(pl.read_parquet("parquet/gaps/*.parquet")["instrument"]) == set(names)
    assert totals(gapbatch.open("parquet")) == (1560, 4)
    assert not [
        path for path in project.folder.rglob("*") if "USDT" in path.name or path.name == "x"
    ]
    database = sqlite3.connect("sqlite/gaps.sqlite")
    assert {row[0] for row in database.execute("select instrument from gaps")} == set(names)
    with pytest.raises(sqlite3.IntegrityError):
        database.execute("insert into gaps select * from gaps limit 1")
    database.close()


def test_a_store_holds_the_same_gap_ids_as_a_single_run(project):
    project.night("2024-03-05", LATE)
    project.run()
    once = gapbatch.diagnose(project.folder / "bars", calendar="XNYS", as_of=EVENING)
    assert project.store.gaps.collect().equals(once.gaps.collect())


def test_a_store_of_version_1_opens_and_goes_on(tmp_path):
    shutil.copytree(Path(__file__).with_name("store_v1"), tmp_path / "old")
    store = gapbatch.open(tmp_path / "old/store")
    assert totals(store) == (156, 3)
    assert totals(store.at(1)) == (78, 3)
    rows = store.gaps.select("missing_bars_count", "status", "reason", "attempts").collect().rows()
    assert rows == [
        (1, "open", "provider_omitted", 1),
        (1, "resolved", "provider_omitted", 1),
        (1, "open", "provider_omitted", 1),
        (1, "open", "pending_finalization", 0),
    ]
    assert totals(gapbatch.run(tmp_path / "old/gapbatch.toml", as_of="2024-03-07T23:00:00Z")) == (
        78,
        78,
    )
    assert totals(gapbatch.open(tmp_path / "old/store")) == (234, 81)


def test_a_newer_format_is_refused(project):
    project.night("2024-03-05")
    project.run()
    manifest = project.folder / "store/manifests/0000000001.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    for attempt in (project.run, lambda: project.store):
        with pytest.raises(InputError, match="format version 2"):
            attempt()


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


def test_refetched_bars_resolve_a_gap_of_an_archived_session(project):
    project.night("2024-03-05", LATE)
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
    project.write("compacted", bars(session(without=LATE)))
    assert totals(project.run())[1] == 5


def test_a_session_archived_between_two_that_change_is_kept(project):
    for day in ("2024-03-05", "2024-03-06"):
        project.night(day)
    project.run(NEXT_EVENING)
    (project.folder / "bars/2024-03-06-SPY.parquet").unlink()
    project.night("2024-03-05", LATE)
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
    project.night("2024-03-05", LATE)
    assert halts("first", "10:05") == 5
    (project.folder / "halts/first.parquet").unlink()
    assert (halts("second", "10:05"), halts("second", "10:02")) == (5, 2)
    (project.folder / "halts/second.parquet").unlink()
    assert counts(project.run()) == {}
    (project.folder / "other").mkdir()
    project.configure(halts=["other"])
    assert counts(project.run()) == {"unknown": 2}


def test_a_renamed_job_goes_on(project):
    project.night("2024-03-05", LATE)
    project.run()
    project.config.write_text(project.config.read_text().replace("jobs.us", "jobs.nyse"))
    assert totals(gapbatch.run(project.config, as_of=EVENING)) == (0, 0)
    assert project.store.ledger(as_of=EVENING)["job"].to_list() == ["nyse"]
