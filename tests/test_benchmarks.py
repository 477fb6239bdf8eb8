"""The benchmarks' answers, on the tiny workload. Nothing here asserts a time."""

import json
import shutil
import sys

import polars as pl
import pytest

from benchmarks import compare, make_workload
from benchmarks.measure import Failed, measure

PLANTED = {
    "expected_halt": 24,
    "conflicting_evidence": 146,
    "feed_outage": 480,
    "unknown": 228,
    "inactive": 30594,
    "bar_builder_error": 19,
}


@pytest.fixture(scope="module")
def workloads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    make_workload.main([str(folder / "smooth")])
    make_workload.main([str(folder / "real"), "--prices", "real"])
    return folder


@pytest.mark.parametrize("prices", ["smooth", "real"])
@pytest.mark.parametrize("bars_only", [False, True])
@pytest.mark.parametrize("who", ["gapbatch", "tuned", "plain"])
def test_each_side_finds_the_planted_counts(workloads, run_cli, tmp_path, who, bars_only, prices):
    folder = workloads / prices
    if who == "gapbatch":
        output = run_cli(*compare.gapbatch_command(folder, bars_only, gapbatch=())).out
    else:
        output = measure(compare.baseline_command(folder, bars_only, who), tmp_path).output
    found = json.loads(output)["slots"]
    expected = {"unknown": sum(PLANTED.values())} if bars_only else PLANTED
    assert compare.planted_counts(folder, bars_only) == expected
    assert {name: found.get(name, 0) for name in expected} == expected


@pytest.fixture
def tiny(workloads, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_DIR", str(tmp_path))
    return shutil.copytree(workloads / "smooth", tmp_path / "tiny")


def test_the_comparison_prints_a_row(tiny, capsys):
    compare.main(["tiny", "--runs", "1", "--threads", "4"])
    header, _, row = capsys.readouterr().out.splitlines()
    assert header == "| Workload | gapbatch, 4 threads: s | MB | DuckDB (tuned) s | MB | Speed |"
    assert row.startswith("| `tiny` | ")
    assert row.count("|") == 7


def test_a_wrong_count_fails_the_comparison(tiny):
    truth = json.loads((tiny / "truth.json").read_text())
    truth["slots"]["expected_halt"] = 1
    (tiny / "truth.json").write_text(json.dumps(truth))
    with pytest.raises(SystemExit, match="tiny: gapbatch found 24 expected_halt slots, not 1"):
        compare.main(["tiny"])


def test_real_prices_vary_within_their_bounds(workloads):
    bars = pl.read_parquet(workloads / "real/bars")
    assert bars.filter(pl.col("high") < pl.max_horizontal("open", "close")).is_empty()
    assert bars.filter(pl.col("low") > pl.min_horizontal("open", "close")).is_empty()
    assert ((bars["close"] * 100).round() / 100 - bars["close"]).abs().max() < 1e-9
    assert 0 < bars["low"].min() < 2 < 500 < bars["high"].max()
    assert 0.2 < (bars["high"] == bars["low"]).mean() < 0.6
    assert 0.3 < (bars["volume"] % 100 == 0).mean() < 0.6
    assert bars["volume"].max() > 100 * bars["volume"].median()


def test_peak_memory_is_not_the_parents(tmp_path):
    ballast = b"x" * 200 * 2**20
    command = [sys.executable, "-c", "print(len(b'x' * 50 * 2**20))"]
    measured = measure(command, tmp_path)
    assert measured.output == "52428800\n"
    assert 50 < measured.megabytes < 100 < len(ballast) / 2**20


def test_a_failed_command_is_not_timed(tmp_path):
    with pytest.raises(Failed, match="exited 3"):
        measure([sys.executable, "-c", "raise SystemExit(3)"], tmp_path)
