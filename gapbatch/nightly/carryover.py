"""What one run of a job leaves for the next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core.config import Job
from gapbatch.core.errors import InputError
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import NAMES
from gapbatch.incidents.suspects import SUSPECTS_VERSION
from gapbatch.nightly import staleness
from gapbatch.nightly.stored import Stored
from gapbatch.store.manifests import Transaction

# Defaults that show only in the files that a night happens to read.
_FROM_FILES = ("label", "timezone", "format", "trade_rules")


class Mode(NamedTuple):
    """Both read every file again. `rescan` forgets the archived ones, and `rebuild` the roster."""

    rescan: bool = False
    rebuild: bool = False
    new_sessions: bool = True


class Carryover:
    def __init__(
        self, transaction: Transaction, name: str, job: Job, mode: Mode, bar_size: int
    ) -> None:
        self.transaction, self.name, self.job, self.mode = transaction, name, job, mode
        self.entry: dict[str, Any] = transaction.base.jobs.get(name, {})
        self.state = transaction.base.state(name)
        if self.state and (change := staleness.changed_convention(job, bar_size, self.state)):
            if not mode.rebuild:
                raise InputError(
                    f"Job {name!r}: {change}, which changes what every stored slot means.",
                    "put it back, or run with --rebuild to diagnose all sessions again.",
                )
            self.state = {}
        tables = self.state.get("tables", {})
        is_current = self.state.get("reading") == staleness.reading_digest(job)
        if self.state.get("suspects_version") != SUSPECTS_VERSION:
            # Their parts may have other columns, so they are made again without being read.
            tables, is_current = tables | {"suspects": []}, False
        self.stored = Stored(transaction.base, tables)
        self.must_reread = mode.rescan or mode.rebuild or not is_current
        # The version of each reply that is left out, by its key.
        self.rejected_replies: dict[str, str] = {}
        self._tables: dict[str, pl.DataFrame] = {}

    def table(self, name: str) -> pl.DataFrame | None:
        """One of the small tables that belong to no session, as the last run left it."""
        if name not in self._tables and name in self.state.get("whole", {}):
            self._tables[name] = self.transaction.base.frame(self.state["whole"][name])
        return self._tables.get(name)

    def require_own_series(self, roster: pl.DataFrame, size: int, scope: str) -> None:
        """Two jobs with one series would give the ledger two rows with one key."""
        base = self.transaction.base
        for other in base.jobs.keys() - {self.name}:
            state = base.state(other)
            if (state["bar_size"], state["scope"]) == (size, scope):
                shared = base.frame(state["whole"]["roster"]).join(roster, NAMES, "semi")
                for instrument in shared["instrument"].head(1):
                    raise InputError(
                        f"The jobs {other!r} and {self.name!r} both hold {instrument} of one feed.",
                        'give each job its own feed = "NAME" or store. '
                        "To rename a job, run it once with its bars unchanged.",
                    )

    def stage(
        self,
        state: dict[str, Any],
        whole: Mapping[str, pl.DataFrame | Pieces],
        entry: dict[str, Any],
    ) -> None:
        """Prepare the commit of a run: its state, its whole tables and its manifest entry."""
        transaction, record, earlier = (
            self.transaction,
            state["record"],
            self.state.get("record", {}),
        )
        # Diagnoses from earlier runs still cite their calendars, and were read by their
        # conventions.
        record["sources"] = earlier.get("sources", {}) | record["sources"]
        record["conventions"] = record["conventions"] or earlier.get("conventions", {})
        defaults = earlier.get("summary", {}).get("defaults", {})
        record["summary"]["defaults"] = {
            name: value
            for name, value in defaults.items()
            if name in _FROM_FILES and not getattr(self.job, name)
        } | record["summary"]["defaults"]
        if not record["summary"]["columns"]:
            record["summary"]["columns"] = earlier.get("summary", {}).get("columns", {})
        state |= {
            "conventions": staleness.conventions(self.job),
            "reading": staleness.reading_digest(self.job),
            "suspects_version": SUSPECTS_VERSION,
            "rejected_replies": self.rejected_replies,
            "whole": {name: self._stored(name, rows) for name, rows in whole.items()},
        }
        transaction.jobs[self.name] = entry | {
            "run": transaction.base.number + 1,
            "provider": self.entry.get("provider", {}),
            "previous_run": self.entry.get("run"),
            "settings": self.job.model_dump(mode="json", exclude_unset=True),
            "state": transaction.revise("states", self.entry.get("state"), state),
        }
        counts = {
            key: record["summary"][key]
            for key in ("versioned_sessions", "missing", "incident_count")
        }
        transaction.entry = {
            "operation": "run",
            "job": self.name,
            "as_of": entry["as_of"],
            "counts": counts,
        }

    def _stored(self, name: str, rows: pl.DataFrame | Pieces) -> str:
        return self.transaction.revise("memory", self.state.get("whole", {}).get(name), rows)
