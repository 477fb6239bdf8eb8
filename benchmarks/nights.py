"""Time `gapbatch run` night after night, to show that a night's cost does not grow with history.

python -m benchmarks.nights [--nights 250] [--instruments 500]
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

import polars as pl

import gapbatch
from benchmarks.measure import GAPBATCH, measure
from benchmarks.sessions import UTC, Hours, sessions_between
from benchmarks.suite.market import FIRST_DAY, vendor_bars
from gapbatch.core import clock

CONFIG = (
    'store = "store"\n[jobs.us]\nbars = "bars"\nevidence = "evidence"\ncalendar = "XNYS"\n'
    f"start = {FIRST_DAY}\n"
)
REPEATS = 5


def deliver(folder: Path, night: int, hours: Hours, bars: pl.DataFrame) -> None:
    bars.write_parquet(folder / f"bars/{night:04}.parquet")
    said = pl.DataFrame(
        {
            "layer": ["halt", "heartbeat", "sequence"],
            "status": ["inactive", "healthy", "continuous"],
        }
    )
    times = {
        name: pl.lit(time).cast(UTC) for name, time in zip(("start", "end"), hours, strict=True)
    }
    rows = said.with_columns(**times, source="layer", evidence_id=pl.col("layer") + str(night))
    rows.write_parquet(folder / f"evidence/{night:04}.parquet")


def timed_night(folder: Path, as_of: str) -> float:
    """The median of several tries, each from the same store."""
    seconds = []
    for _ in range(REPEATS):
        shutil.copytree(folder / "store", folder / "saved")
        timed = measure([*GAPBATCH, "run", "--json", "--as-of", as_of], folder)
        assert json.loads(timed.output)["jobs"]["us"]["versioned_sessions"] >= 1
        seconds.append(timed.seconds)
        shutil.rmtree(folder / "store")
        (folder / "saved").rename(folder / "store")
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=250)
    parser.add_argument("--instruments", type=int, default=500)
    arguments = parser.parse_args()
    if not 3 <= arguments.nights <= 700:
        parser.error("--nights must be from 3 to 700")
    sessions = list(sessions_between(FIRST_DAY, "2025-12-31").values())[: arguments.nights]
    bars, seconds = vendor_bars(arguments.instruments, sessions), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "gapbatch.toml").write_text(CONFIG)
        for name in ("bars", "evidence"):
            (folder / name).mkdir()
        for night, hours in enumerate(sessions, 1):
            deliver(folder, night, hours, next(bars))
            as_of = clock.iso(hours[1] + 2 * clock.HOUR)
            if night in (2, arguments.nights):
                seconds[night] = timed_night(folder, as_of)
            gapbatch.run(folder / "gapbatch.toml", as_of=as_of)
    early, late = seconds.values()
    print(
        f"night 2: {early:.2f} s; night {arguments.nights}: {late:.2f} s; {late / early:.2f} times"
    )


if __name__ == "__main__":
    main()
