"""A store as any commit left it, and what changed between two runs."""

from typing import Any

import polars as pl

from gapbatch.api.result import Result
from gapbatch.batch import summary
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.schemas import GAPS, LEDGER, TABLES
from gapbatch.incidents import judging as incidents
from gapbatch.queries.changes import CHANGES, SERIES_DAY, changed_runs, instrument_batches
from gapbatch.queries.recount import by_status, recount
from gapbatch.store import index, parts
from gapbatch.store.manifests import Snapshot, read_snapshot


class Version(Result):
    """All the jobs of one snapshot, or one of them, as a result."""

    def __init__(self, snapshot: Snapshot, job: str | None = None) -> None:
        if job is not None and job not in snapshot.jobs:
            raise InputError(
                f"The store has no job {job!r}.{did_you_mean(job, snapshot.jobs)}",
                f"name one of {', '.join(snapshot.jobs)}.",
            )
        self.snapshot, self.job = snapshot, job
        self.job_names = sorted(
            [job] if job else snapshot.jobs, key=lambda name: snapshot.jobs[name]["run"]
        )
        super().__init__(_Record(self), self._scan)

    def _scan(self, table: str) -> pl.LazyFrame:
        snapshot = self.snapshot
        states = [snapshot.state(name) for name in self.job_names]

        def whole(name: str) -> pl.LazyFrame:
            return parts.scan(
                [snapshot.address(state["whole"][name]) for state in states], TABLES[table]
            )

        if table == "gaps":
            entries = (part for name in self.job_names for part in snapshot.jobs[name]["ledger"])
            return index.scan(snapshot, entries, LEDGER).select(*GAPS)
        if table == "evidence":
            return whole(table).unique(maintain_order=True) if len(states) > 1 else whole(table)
        if table == "incidents":
            return incidents.ranked([whole(table).collect()]).lazy()
        rows = index.scan(
            snapshot, (part for state in states for part in state["tables"][table]), TABLES[table]
        )
        return pl.concat([rows, whole("strays")]) if table == "anomalies" else rows

    def changes(self) -> pl.LazyFrame:
        """The slots whose class changed in each job's last run."""
        snapshot = self.snapshot
        earlier = ((name, snapshot.jobs[name]["previous_run"]) for name in self.job_names)
        found = (
            job_changes(read_snapshot(snapshot.objects, run), snapshot, name)
            for name, run in earlier
            if run
        )
        return pl.concat([CHANGES.to_frame(), *found]).lazy()


class _Record(dict[str, Any]):
    """A run's record for the whole store. Its summary takes a pass over the tables, so it waits."""

    def __init__(self, version: Version) -> None:
        self._records = [version.snapshot.state(name)["record"] for name in version.job_names]
        self._version = version
        super().__init__(
            {key: value for key, value in self._records[-1].items() if key != "summary"}
        )
        self["sources"] = {
            name: source for record in self._records for name, source in record["sources"].items()
        }
        flags = {flag for record in self._records for flag in record["inputs"]}
        self["inputs"] = {
            flag: [one for r in self._records for one in r["inputs"].get(flag, [])]
            for flag in flags
        }

    def __missing__(self, key: str) -> Any:
        if key != "summary":
            raise KeyError(key)
        version, new = (
            self._version,
            summary.combined([record["summary"] for record in self._records]),
        )
        tally = recount(
            version.diagnoses, version.coverage, version.anomalies, new["checked"]["timezone"]
        )
        tally.gaps = by_status(version.table("gaps"))
        checked = new["checked"] | {"sessions": tally.totals["sessions"]}
        self[key] = (
            new | summary.counted(tally, version.incidents()) | {"checked": checked, "new": new}
        )
        return self[key]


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
