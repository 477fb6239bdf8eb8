"""A store as any commit left it, and what changed between two runs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from gapbatch.batch import summary
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import (
    ANOMALIES,
    EVIDENCE,
    GAPS,
    INSTANT,
    LEDGER,
    SERIES_DAY,
    SESSION_TABLES,
    TABLES,
    Columns,
)
from gapbatch.incidents.merging import ranked
from gapbatch.ledger.rows import END_MS, START_MS
from gapbatch.ledger.rules import IS_EXPLAINED, count_statuses
from gapbatch.pipeline.tally import Tally, tally_of
from gapbatch.queries.changes import CHANGES, changed_runs, instrument_batches
from gapbatch.store import index, parts
from gapbatch.store.layers import PARTIAL_TABLE
from gapbatch.store.manifests import Snapshot, read_runs

_KEPT_WHOLE = {"anomalies": index.MISDATED, "losses": index.JUDGED_LOSSES}


def _ledger(snapshot: Snapshot, jobs: Sequence[str]) -> pl.LazyFrame:
    return index.scan(snapshot, (p for job in jobs for p in snapshot.jobs[job]["ledger"]), LEDGER)


def _layered(snapshot: Snapshot, keys: Iterable[str], schema: Columns) -> pl.LazyFrame:
    def scan(key: str) -> pl.LazyFrame:
        if not key.endswith(PARTIAL_TABLE):
            return parts.scan([snapshot.address(key)], schema)
        is_long = schema is EVIDENCE
        rows = Pieces.of(snapshot.frames(key)).scan() if is_long else snapshot.frame(key).lazy()
        return rows.match_to_schema(
            pl.Schema(schema), missing_columns="insert", extra_columns="ignore"
        )

    return pl.concat([parts.scan([], schema), *map(scan, keys)])


def stored_table(snapshot: Snapshot, jobs: Sequence[str], table: str) -> pl.LazyFrame:
    """One table of some jobs."""
    states = [snapshot.state(name) for name in jobs]

    def whole(name: str) -> pl.LazyFrame:
        keys = (state["whole"][name] for state in states if name in state["whole"])
        return _layered(snapshot, keys, TABLES[table])

    if table == "gaps":
        return _ledger(snapshot, jobs).select(*GAPS)
    if table == "evidence":
        return whole(table).unique(maintain_order=True) if len(states) > 1 else whole(table)
    if table == "incidents":
        return ranked([whole(table).collect()]).lazy()
    entries = (part for state in states for part in state["tables"].get(table, []))
    rows = index.scan(snapshot, entries, TABLES[table])
    return pl.concat([rows, whole(_KEPT_WHOLE[table])]) if table in _KEPT_WHOLE else rows


class StoreRecord(dict[str, Any]):
    """A batch's record for some jobs of a store. Its summary reads the tables, so it waits."""

    def __init__(self, snapshot: Snapshot, jobs: Sequence[str]) -> None:
        self._snapshot, self._jobs = snapshot, jobs
        records = self._records = [snapshot.state(name)["record"] for name in jobs]
        super().__init__({key: value for key, value in records[-1].items() if key != "summary"})
        # A job has no losses table until this version has run it.
        self.is_judged = all("loss" in record["summary"] for record in records)
        self["sources"] = {name: one for r in records for name, one in r["sources"].items()}
        self["inputs"] = {
            flag: [one for r in records for one in r["inputs"].get(flag, [])]
            for flag in dict.fromkeys(flag for record in records for flag in record["inputs"])
        }

    def __missing__(self, key: str) -> Any:
        if key != "summary":
            raise KeyError(key)
        table = partial(stored_table, self._snapshot, self._jobs)
        tally = Tally()
        for job in self._jobs:
            for some in self._batches(job):
                tally.add(tally_of(some, self._live_gaps(some["gaps"])))
        tally.gaps = count_statuses(table("gaps"))
        new = summary.combined([record["summary"] for record in self._records])
        checked = new["checked"] | {"sessions": len(tally.sessions)}
        counts = summary.counted(tally, table("incidents").collect())
        whole = new | counts | {"checked": checked, "new": new}
        self[key] = (
            summary.with_loss(whole, table("losses")) if self.is_judged else whole | {"loss": None}
        )
        return self[key]

    def _batches(self, job: str) -> Iterator[dict[str, pl.LazyFrame]]:
        """A job's tables a few days at a time, and last its misdated bars."""
        state = self._snapshot.state(job)
        entries = (
            {name: [] for name in SESSION_TABLES}
            | state["tables"]
            | {"gaps": self._snapshot.jobs[job]["ledger"]}
        )
        schemas = SESSION_TABLES | {"gaps": LEDGER}
        for days in [
            *map(set, index.day_batches(p for name in schemas for p in entries[name])),
            None,
        ]:
            tables = {
                name: index.scan(
                    self._snapshot, index.within(entries[name], None, days or ()), schema
                )
                for name, schema in schemas.items()
            }
            if not days:
                misdated = [state["whole"][index.MISDATED]]
                tables["anomalies"] = _layered(self._snapshot, misdated, ANOMALIES)
            yield tables

    def _live_gaps(self, ledger: pl.LazyFrame) -> pl.LazyFrame:
        """The ledger's rows that are still to be followed up, as a tally takes them."""
        calendars = (one["calendar"] for one in self["sources"].values() if "calendar" in one)
        zones = {calendar["name"]: calendar["timezone"] for calendar in calendars}
        rows = ledger.filter(~pl.col("resolved"), ~IS_EXPLAINED)
        return rows.with_columns(
            # In the ledger, `degraded` only lifts the hold on a gap that looks thin.
            pl.col("hint").replace("degraded", "thinly_traded"),
            start=(pl.col(START_MS) * 1000).cast(INSTANT),
            end=(pl.col(END_MS) * 1000).cast(INSTANT),
            slots="missing_bars_count",
            timezone=pl.col("calendar").replace_strict(zones, default="UTC"),
        )


def last_changes(snapshot: Snapshot, jobs: Sequence[str]) -> pl.DataFrame:
    """The slots whose class changed in each job's last run."""
    earlier = ((name, snapshot.jobs[name]["previous_run"]) for name in jobs)
    found = (
        job_changes(read_runs(snapshot.objects, run), snapshot, name)
        for name, run in earlier
        if run
    )
    return pl.concat([CHANGES.to_frame(), *found])


def job_changes(before: Snapshot, after: Snapshot, job: str) -> pl.DataFrame:
    """Only the sessions whose parts differ are read, a batch of instruments at a time."""
    found = [CHANGES.to_frame()]
    if job in before.jobs and job in after.jobs:
        known = {part["key"] for part in before.state(job)["tables"]["coverage"]}
        rewritten = (
            part for part in after.state(job)["tables"]["coverage"] if part["key"] not in known
        )
        for calendar, days in {(part["calendar"], frozenset(part["days"])) for part in rewritten}:
            old, new, old_days, new_days = (
                index.scan(
                    side,
                    index.within(side.state(job)["tables"][table], calendar, days),
                    TABLES[table],
                )
                for table in ("diagnoses", "coverage")
                for side in (before, after)
            )
            both = new_days.join(old_days, SERIES_DAY, "semi").collect()
            for ours in instrument_batches(old, new) if both.height else ():
                sides = (
                    rows.filter(ours)
                    .select(*SERIES_DAY, "start", "end", "classification", "evidence_ids")
                    .collect()
                    for rows in (old, new)
                )
                found.append(
                    changed_runs(next(sides), next(sides), both.filter(ours)).select(*CHANGES)
                )
    return pl.concat(found).unique([*SERIES_DAY, "start"]).sort("start", *SERIES_DAY)
