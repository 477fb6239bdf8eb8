"""The batch of `diagnose`: it reads everything, and writes one result."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import polars as pl

from gapbatch.batch.encoding import Encoded
from gapbatch.batch.inputs import ACTIVITY_SOURCES, Inputs, find_inputs
from gapbatch.batch.loading import DayRange, Loader, next_bars
from gapbatch.batch.scans import Scans
from gapbatch.batch.sequence import Batch
from gapbatch.core import clock
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import TABLES
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Workers
from gapbatch.evidence.statements import Statements
from gapbatch.incidents.merging import Found, ranked
from gapbatch.incidents.suspects import SUSPECTS
from gapbatch.pipeline.plan import Plan
from gapbatch.store import parts
from gapbatch.store.folder import Folder, HeldParts


def diagnose_all(settings: Settings, workers: Workers, sink: HeldParts | Folder) -> dict[str, Any]:
    """Put every table's parts in the sink, and return the record."""
    inputs = find_inputs(settings, time.time_ns() // 1000)
    with closing(Scans(inputs, workers)) as scans:
        return _Single(inputs, scans, sink).run()


class _Single(Batch):
    with_gaps = True

    def __init__(self, inputs: Inputs, scans: Scans, sink: HeldParts | Folder) -> None:
        super().__init__(inputs, scans)
        self._sink = sink
        # The parts that the batch reads back. The suspects are no part of the result.
        self._held = HeldParts()
        self._written: set[str] = set()
        self._plans_done = 0
        self._incidents: list[pl.DataFrame] = []

    def read_evidence(self) -> Mapping[str, Pieces]:
        extracts = self.scans.read_evidence(self.inputs.sources)
        return {
            flag: Pieces.joined(extract.rows for extract in files.values())
            for flag, files in extracts.items()
            if files
        }

    def read_bars(self) -> None:
        self.scans.read("bars", self.inputs.sources["bars"])
        for purpose in ACTIVITY_SOURCES:
            if self.inputs.sources[purpose]:
                self.scans.read(purpose, self.inputs.sources[purpose])

    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> pl.Series:
        return next_bars(self.inputs, self.scans.bars, plan, rows.select("series", after="start"))

    def due_days(self, plan: Plan, statements: Statements, evidence: Pieces) -> Sequence[DayRange]:
        return [(plan.window.first_day, plan.window.last_day)]

    def suspects(self, plan: Plan) -> pl.LazyFrame:
        return parts.scan(self._held.parts("suspects"), SUSPECTS)

    def daily(self) -> pl.LazyFrame:
        return parts.scan(self._held.parts("daily"), TABLES["daily"])

    def keep(self, plan: Plan, days: DayRange, outcome: Encoded) -> None:
        name = f"{clock.day_date(days[0])}-{self._plans_done}"
        for table, encoded in outcome.tables.items():
            for index, data in enumerate(encoded):
                self._put(table, f"{name}-{index:04}", data)
        self.tally.add(outcome.tally)

    def catch_up(self, loader: Loader) -> None:
        self._plans_done += 1

    def keep_incidents(self, plan: Plan, found: Found) -> None:
        if found.losses.height:
            self._put("losses", f"judged-{len(self._incidents)}", parts.encode(found.losses))
        self._incidents.append(found.incidents)

    def losses(self) -> pl.LazyFrame:
        return parts.scan(self._held.parts("losses"), TABLES["losses"])

    def finish(
        self, plans: Sequence[Plan], evidence: Pieces, misdated: pl.DataFrame
    ) -> pl.DataFrame:
        if misdated.height:
            self._put("anomalies", "misdated", parts.encode(misdated))
            self.tally.count_misdated(misdated)
        for number, piece in enumerate(evidence.pieces):
            self._put("evidence", f"{number:05}" if number else "0", piece.file())
        whole = {"incidents": ranked(self._incidents)}
        # Every table has a part, so that a reader's glob always matches.
        for table in TABLES.keys() - self._written:
            self._put(
                table, "0", parts.encode(whole.get(table, pl.Schema(TABLES[table]).to_frame()))
            )
        return whole["incidents"]

    def _put(self, table: str, name: str, data: bytes) -> None:
        if table in ("suspects", "losses", "daily"):
            self._held.put(table, f"part-{name}.parquet", data)
        if table in TABLES:
            self._sink.put(table, f"part-{name}.parquet", data)
        self._written.add(table)
