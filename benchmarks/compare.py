"""Time `gapbatch diagnose` beside a DuckDB baseline, as whole processes, in turns.

    python -m benchmarks.compare [ROW]... [--baseline plain] [--runs 3] [--threads 16]

Both must give the workload's planted counts. The first round warms the caches and is not counted.
gapbatch writes all its tables; the baseline writes one.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.generated import bench_folder, generate
from benchmarks.markdown import print_header, print_row
from benchmarks.measure import GAPBATCH, Failed, Measured, gapbatch_with_threads, measure

# Each workload's options for make_workload.py.
WORKLOADS = {
    "january-small-files": "--shape january --files both",
    "night": "--shape night",
    "month": "--shape month",
    "week-csv": "--shape week --csv",
    "year-by-time": "--shape year --order time",
    "year-by-instrument": "--shape year --files instrument",
    "year": "--shape year",
    "night-real": "--shape night --prices real",
    "month-real": "--shape month --prices real",
    "year-real": "--shape year --prices real",
    "decade": "--shape decade",
    "tiny": "--shape tiny",
}
ON_REQUEST = ("decade", "tiny")
ALSO_BARS_ONLY = ("month", "year")


class Row(NamedTuple):
    workload: str
    bars_only: bool = False


def all_rows() -> dict[str, Row]:
    rows = {}
    for workload in WORKLOADS:
        rows[workload] = Row(workload)
        if workload in ALSO_BARS_ONLY:
            rows[f"{workload}-bars-only"] = Row(workload, bars_only=True)
    return rows


def gapbatch_command(folder: Path, bars_only: bool, gapbatch: Sequence[str] = GAPBATCH) -> list:
    command = [*gapbatch, "diagnose", folder / "bars", "--calendar", "XNYS", "--json"]
    if not bars_only:
        command += ["--evidence", folder / "evidence.parquet"]
        command += ["--reference-bars", folder / "reference", "--independent"]
    return [*command, "--out", "result"]


def baseline_command(folder: Path, bars_only: bool, baseline: str) -> list:
    script = Path(__file__).with_name(f"duckdb_{baseline}.py")
    return [sys.executable, script, folder, "runs.parquet", *(["--bars-only"] if bars_only else [])]


def planted_counts(folder: Path, bars_only: bool) -> dict[str, int]:
    """The absent slots of each class. Without evidence, none has a known cause."""
    counts = json.loads((folder / "truth.json").read_text())["slots"]
    del counts["present"]
    return {"unknown": sum(counts.values())} if bars_only else counts


def checked(who: str, measured: Measured, truth: dict[str, int]) -> Measured:
    found = json.loads(measured.output)["slots"]
    wrong = [
        f"{found.get(name, 0)} {name} slots, not {count}"
        for name, count in truth.items()
        if found.get(name, 0) != count
    ]
    if wrong:
        raise Failed(f"{who} found {'; '.join(wrong)}.")
    return measured


def time_in_turns(commands: dict[str, list], truth: dict[str, int], runs: int) -> list[str]:
    """A row's cells: gapbatch's medians, DuckDB's, and how many times as fast gapbatch is."""
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [
            [checked(who, measure(line, Path(scratch)), truth) for who, line in commands.items()]
            for _ in range(1 + runs)
        ]
    cells, seconds = [], []
    for turns in zip(*rounds[1:], strict=True):
        seconds.append(median(turn.seconds for turn in turns))
        cells += [f"{seconds[-1]:.2f}", f"{median(turn.megabytes for turn in turns):.0f}"]
    return [*cells, f"{seconds[1] / seconds[0]:.2f}x"]


def time_row(row: Row, options: argparse.Namespace) -> list[str]:
    recipe = WORKLOADS[row.workload].split()
    if options.baseline == "plain" and "--csv" in recipe:
        return ["", "", "", "", "The plain baseline reads no CSV"]
    folder = generate(bench_folder() / row.workload, "benchmarks.make_workload", *recipe)
    gapbatch = gapbatch_with_threads(options.threads) if options.threads else GAPBATCH
    # The made-up market trades through the real halts of March 2020, which gapbatch knows.
    flags = ["--ignore-venue-halts"] if row.workload == "decade" else []
    commands = {
        "gapbatch": [*gapbatch_command(folder, row.bars_only, gapbatch), *flags],
        "DuckDB": baseline_command(folder, row.bars_only, options.baseline),
    }
    return time_in_turns(commands, planted_counts(folder, row.bars_only), options.runs)


def main(arguments: list[str] | None = None) -> None:
    rows = all_rows()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--baseline", choices=["tuned", "plain"], default="tuned")
    parser.add_argument("--runs", type=int, default=3, help="how many count, after the warm-up")
    parser.add_argument("--threads", type=int, help="run gapbatch as if on so many cores")
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.rows if name not in rows]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(rows)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    ours = f"gapbatch, {options.threads} threads:" if options.threads else "gapbatch"
    theirs = f"DuckDB ({options.baseline})"
    print_header(["Workload"], [f"{ours} s", "MB", f"{theirs} s", "MB", "Speed"])
    for name in options.rows or [name for name in rows if name not in ON_REQUEST]:
        try:
            print_row(f"`{name}`", *time_row(rows[name], options))
        except Failed as failure:
            sys.exit(f"{name}: {failure}")


if __name__ == "__main__":
    main()
