"""Long evidence is worked on in pieces, whose size changes no table and no error."""

import random

import polars as pl
import pytest

from gapbatch import InputError
from gapbatch.batch import partitions
from gapbatch.core import pieces
from gapbatch.store import long_tables
from tests.support.making import MINUTE, at, bars, evidence, session, xnys
from tests.support.nightly import EVENING, NEXT_EVENING, Project, contents, files_of

KINDS = [("halt", "active"), ("heartbeat", "healthy"), ("heartbeat", "lost"), ("halt", "inactive")]
HOLES = [f"{hour}:{minute}" for hour in (10, 12, 14) for minute in range(10, 50)]
BARS = pl.concat(bars(session(without=HOLES), name) for name in "AB")
HALTS = [("halt", "active", f"10:{minute}", f"10:{minute + 1}") for minute in range(10, 40)]


def shuffled_evidence(seed, count=60):
    """Rows of feeds and of instruments, with corrections, open ends and late arrivals."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        layer, status = rng.choice(KINDS)
        start = at("10:00") + rng.randrange(30) * 10 * MINUTE
        more = {
            "start": start,
            "end": None if status == "lost" and rng.random() < 0.3 else start + 25 * MINUTE,
            "source": rng.choice("xyz"),
            "instrument": rng.choice(["A", "B", None]),
            "supersedes": f"e{rng.randrange(number)}" if number % 7 == 6 else None,
            "available_at": at(NEXT_EVENING if rng.random() < 0.1 else "16:00"),
        }
        rows.append((layer, status, "10:00", "10:01", more))
    return evidence(*rows)


@pytest.mark.parametrize("seed", range(4))
def test_the_tables_are_the_same_whatever_the_size_of_a_piece(seed, monkeypatch):
    rows = shuffled_evidence(seed)
    with_copies = pl.concat([rows, rows.sample(20, seed=seed)])
    whole = xnys(BARS, evidence=rows, as_of=EVENING)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 3 + 2 * seed)
    monkeypatch.setitem(partitions.BUDGET, ["statements", "citations"][seed % 2], 5)
    cut = xnys(BARS, evidence=with_copies, as_of=EVENING)
    assert 30 < whole.evidence.collect().height < 60
    assert cut.evidence.drop("file").collect().equals(whole.evidence.drop("file").collect())
    assert contents(cut)["diagnoses"] == contents(whole)["diagnoses"]
    assert cut.summary()["evidence"] == whole.summary()["evidence"]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"evidence_id": "e1"}, "'e1' names two different rows"),
        ({"supersedes": "e30"}, "'e30' withdraws itself"),
        ({"status": "paused"}, "column 'status', data row 31: found 'paused'"),
    ],
)
def test_a_fault_is_found_in_any_piece(last, message, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 4)
    with pytest.raises(InputError, match=message):
        xnys(BARS, evidence=evidence(*HALTS, ("halt", "active", "15:00", "15:01", last)))


def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 4)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match="set TMPDIR"):
        xnys(BARS, evidence=evidence(*HALTS))


@pytest.mark.parametrize("most_runs", [1, 1000])
def test_a_store_follows_its_evidence_files_in_pieces(most_runs, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 70)
    monkeypatch.setattr(long_tables, "MOST_RUNS", most_runs)
    rows = shuffled_evidence(9, 600).with_columns(
        correction_version=pl.int_range(600).hash().cast(pl.String) + pl.col("evidence_id")
    )
    project = Project(tmp_path, evidence=["evidence"])
    project.write("day", BARS)
    nights = [("a", rows[:580]), ("b", rows[575:590]), ("b", rows[585:]), ("a", rows[5:580])]
    for name, some in nights:
        project.write(name, some, folder="evidence")
        project.run()
        afresh = xnys(BARS, evidence=tmp_path / "evidence", as_of=EVENING)
        stored, expected = (one.evidence.drop("file").collect() for one in (project.store, afresh))
        assert stored.equals(expected)
        assert project.store.summary()["slots"] == afresh.summary()["slots"]
    before = files_of(project)
    assert any(key.endswith(".layer") for key in before) or most_runs == 1
    monkeypatch.setattr(pieces, "PIECE_ROWS", 1000)
    assert project.run()["versioned_sessions"] == 0
    added = [key for key in files_of(project).keys() - before if key.startswith("memory/")]
    assert not any("status" in pl.read_parquet_schema(tmp_path / "store" / key) for key in added)
