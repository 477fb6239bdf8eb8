"""What a feature finds in its working folder when the clock starts: a result, a job or a store.

The folder lies beside the inputs. States depend on the code that is timed, so unlike inputs they
are made afresh by each run of the benchmark.
"""

import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from benchmarks.measure import GAPBATCH, measure
from benchmarks.suite.databases import Databases, insert
from benchmarks.suite.market import FIRST_DAY, LAST_DAY, LAST_NIGHT, LAST_NIGHT_BUT_ONE

REQUESTS = 20


@dataclass
class Workplace:
    folder: Path
    copies: Path
    databases: Databases
    _saved: dict["State", Path] = field(default_factory=dict)

    def reset(self, state: "State") -> None:
        """Put the folder in a state, from a copy if it has been in that state before."""
        shutil.rmtree(self.folder, ignore_errors=True)
        if state in self._saved:
            shutil.copytree(self._saved[state], self.folder, symlinks=True)
        else:
            self.folder.mkdir(parents=True)
            state(self)
            copy = self.copies / str(len(self._saved))
            self._saved[state] = shutil.copytree(self.folder, copy, symlinks=True)

    def gapbatch(self, *arguments: str) -> None:
        measure([*GAPBATCH, *arguments], self.folder)

    def write_job(self, **settings: object) -> None:
        lines = ['store = "store"', "[jobs.us]", 'calendar = "XNYS"', f"start = {FIRST_DAY}"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (self.folder / "gapbatch.toml").write_text("\n".join(lines))

    def deliver(self, which: slice) -> None:
        """Link some sessions of the `parquet` input into bars/."""
        (self.folder / "bars").mkdir(exist_ok=True)
        for path in sorted(self.folder.with_name("parquet").iterdir())[which]:
            (self.folder / "bars" / path.name).symlink_to(path)


State = Callable[[Workplace], None]
# No gap is held back, so the ledger has as much to offer as it can.
_JOB = {"bars": "bars", "hold_hints": []}


def nothing(place: Workplace) -> None:
    """An empty folder."""


def result(place: Workplace) -> None:
    place.gapbatch("diagnose", "../parquet", "--calendar", "XNYS", "--out", "result")


def new_job(place: Workplace) -> None:
    place.write_job(**_JOB)
    place.deliver(slice(None))


def store_with_new_session(place: Workplace) -> None:
    place.write_job(**_JOB)
    place.deliver(slice(-1))
    place.gapbatch("run", "--as-of", LAST_NIGHT_BUT_ONE)
    place.deliver(slice(-1, None))


def store(place: Workplace) -> None:
    place.reset(store_with_new_session)
    place.gapbatch("run", "--as-of", LAST_NIGHT)


def store_after_evidence(place: Workplace) -> None:
    place.reset(store)
    place.write_job(**_JOB, evidence="../late_evidence")
    place.gapbatch("run", "--as-of", LAST_NIGHT)


def store_with_provider(place: Workplace) -> None:
    fetch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("provider.py"))]
    fetch += ["{instrument}", "{start_ms}", "{end_ms}", "refetched/{file_stem}.csv"]
    (place.folder / "refetched").mkdir()
    bars = ["../parquet", "refetched"]
    place.write_job(bars=bars, duplicates="last", fetch=fetch, requests_per_run=REQUESTS)
    place.gapbatch("run", "--as-of", LAST_NIGHT)


@dataclass(frozen=True)
class Table:
    """A job whose bars are in a database. The file `address` says where that is."""

    engine: str
    # Whether the job has already run, before the last session's rows came.
    with_store: bool = False

    def __call__(self, place: Workplace) -> None:
        bars = pl.read_parquet(place.folder.with_name("table_rows"))
        last_session = pl.col("time").dt.date() == pl.lit(LAST_DAY).str.to_date()
        database = place.databases.empty(self.engine, place.folder)
        (place.folder / "address").write_text(database.address)
        place.write_job(bars=[database.address])
        insert(database, bars.remove(last_session))
        if self.with_store:
            place.gapbatch("run", "--as-of", LAST_NIGHT_BUT_ONE)
        insert(database, bars.filter(last_session))
