"""The batch of `run`: it reads what changed, diagnoses the stale days, and stages a commit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.bars.reading import Purpose
from gapbatch.batch.inputs import ACTIVITY_SOURCES, Inputs
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.batch.mapping import Encoded, map_days
from gapbatch.batch.scans import Scans
from gapbatch.batch.sequence import Batch
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock, intervals
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import NAMES
from gapbatch.incidents.dossier import Dossier
from gapbatch.incidents.suspects import Suspects
from gapbatch.ledger.eligibility import rules_of
from gapbatch.ledger.reconcile import no_longer_expected
from gapbatch.nightly import staleness
from gapbatch.nightly.alarms import Alarms
from gapbatch.nightly.archived import Deleted
from gapbatch.nightly.carryover import Carryover
from gapbatch.nightly.catalog import Catalog
from gapbatch.nightly.evidence import Resumptions, evidence_extracts
from gapbatch.nightly.ledger import Ledger
from gapbatch.nightly.sessions import VERSIONED, Sessions
from gapbatch.pipeline.plan import Plan
from gapbatch.store.index import MISDATED


class Night(Batch):
    """Its tally and its incidents are of what is new."""

    with_gaps = False

    def __init__(self, inputs: Inputs, scans: Scans, earlier: Carryover, folder: Path) -> None:
        super().__init__(inputs, scans)
        self._earlier, self._folder = earlier, folder
        job, state, known = earlier.job, earlier.state, earlier.of_files
        purposes: list[Purpose] = ["bars", *(p for p in ACTIVITY_SOURCES if getattr(job, p))]
        self._catalogs = {
            purpose: Catalog(
                known.get("files", {}).get(purpose, {}), inputs.sources[purpose], folder
            )
            for purpose in purposes
        }
        self.roster = earlier.table("roster")
        if not earlier.must_reread:
            self.matches = dict(known.get("matches", {}))
            self.tally.covered = {s: tuple(span) for s, span in known.get("covered", {}).items()}
        now_ms = inputs.as_of // clock.MILLISECOND
        self._ledger = Ledger(earlier.transaction, earlier.name, rules_of(job), now_ms)
        tables = {name: list(state.get("tables", {}).get(name, [])) for name in VERSIONED}
        self._sessions = Sessions(earlier.transaction, tables, self._ledger, self.tally)
        self._alarms = Alarms(earlier.incidents(), earlier.table("totals"), not state)
        ended = earlier.table("resumptions") if known else None
        self._resumptions = Resumptions(inputs, scans, self._catalogs["bars"], ended)
        self._digests: dict[str, dict[str, int]] = dict(state.get("days", {}))
        self._stale: dict[Calendar, set[int]] = {}
        self._deleted: dict[Calendar, Deleted] = {}
        # What the next night is left: tables that are stored whole, and the evidence files.
        self._whole: dict[str, pl.DataFrame] = {}
        self._evidence_files: dict[str, Any] = {}

    def stage(self) -> dict[str, Any]:
        """Run, and prepare the commit. Returns the summary of what is new."""
        record, earlier = self.run(), self._earlier
        news: dict[str, Any] = record["summary"]
        news["notes"] += self._notes()
        news |= {
            "job": earlier.name,
            "run": earlier.transaction.base.number + 1,
            "versioned_sessions": self._sessions.versioned_days,
        }
        state = {
            "bar_size": self.scans.bars.size,
            "scope": self.inputs.calendar.scope,
            "files": {purpose: catalog.stored() for purpose, catalog in self._catalogs.items()},
            "evidence": self._evidence_files,
            "matches": self.matches,
            "covered": self.tally.covered,
            "days": self._digests,
            "tables": self._sessions.tables,
            "record": record,
        }
        entry = {
            "as_of": self.inputs.as_of,
            "latest_at": self.inputs.latest_at,
            "rules": repr(rules_of(earlier.job)),
            "ledger": self._ledger.entries,
        }
        earlier.stage(state, self._whole, entry)
        return news

    def read_evidence(self) -> Mapping[str, pl.DataFrame]:
        extracts, self._evidence_files = evidence_extracts(
            self.inputs, self.scans, self._earlier, self._folder
        )
        return extracts

    def read_bars(self) -> None:
        for purpose, catalog in self._catalogs.items():
            scan = self.scans.read(purpose, catalog.changed)
            unfinished = 0 if purpose == "trades" else max(scan.size, self.scans.bars.size)
            catalog.note(scan, self.inputs.as_of - unfinished)
            catalog.forget_replaced()

    def keep_roster(self, roster: pl.DataFrame) -> None:
        self._earlier.require_own_series(roster, self.scans.bars.size, self.inputs.calendar.scope)
        self._whole["roster"] = roster

    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> pl.Series:
        return self._resumptions.next_bars(plan, rows)

    def due_days(
        self, plan: Plan, statements: pl.DataFrame, evidence: pl.DataFrame
    ) -> Sequence[DayRange]:
        calendar = plan.spec.calendar
        stale = self._stale[calendar] = self._stale_days(plan, statements, evidence)
        gone = []
        for purpose, catalog in self._catalogs.items():
            reach = _reach(plan, purpose).filter(pl.col("day").is_in(stale))
            self.scans.read(purpose, catalog.overlapping(intervals.union(reach)))
            gone.append(catalog.deleted(reach))
        self._deleted[calendar] = Deleted(gone[0], pl.concat([gone[0].clear(), *gone[1:]]))
        return list(_ranges(stale))

    def _stale_days(self, plan: Plan, statements: pl.DataFrame, evidence: pl.DataFrame) -> set[int]:
        name = plan.spec.calendar.name
        digests = staleness.day_digests(plan, statements, evidence)
        known = {} if self._earlier.must_reread else self._digests.get(name, {})
        stale = {int(day) for day, digest in digests.items() if known.get(day) != digest}
        self._digests[name] = self._digests.get(name, {}) | digests
        for purpose, catalog in self._catalogs.items():
            reach = _reach(plan, purpose)
            stale.update(reach["day"].filter(intervals.touches(reach, catalog.touched)))
        return self._alarms.whole_incidents(plan, stale)

    def open_dossier(self, plan: Plan) -> Dossier:
        return Dossier(plan, self._alarms.track_record(plan))

    def keep(self, plan: Plan, days: DayRange, outcome: Encoded) -> Suspects:
        if self._sessions.are_new(plan, days):
            self._alarms.add_to_track_record(plan, outcome.suspects.track_record)
        kept_days = self._sessions.fold(plan, days, outcome, self._deleted[plan.spec.calendar])
        return outcome.suspects.without_days(kept_days)

    def keep_incidents(self, loader: Loader, found: pl.DataFrame) -> None:
        plan, window = loader.plan, loader.plan.window
        stale = self._stale.get(plan.spec.calendar, set())
        self._alarms.replace(plan, stale - self._sessions.kept_days, found)
        self._ledger.lift_thin_holds(found.filter(hint="degraded"))
        if self.roster is not None and not self.inputs.universe:
            settled = set(range(window.first_day, window.last_day + 1)) - stale
            self._backfill(loader, plan.series.join(self.roster, NAMES, "anti"), settled)

    def _backfill(self, loader: Loader, newcomers: pl.DataFrame, settled: set[int]) -> None:
        """A new series is `unknown` before its first bar. The others' rows need no new version."""
        if newcomers.height:
            theirs = loader.narrowed(newcomers.sort("series"))
            for days, outcome in map_days(theirs, list(_ranges(settled)), self.with_gaps):
                self._sessions.add(loader.plan, days, outcome, is_news=False)

    def finish(
        self, plans: Sequence[Plan], evidence: pl.DataFrame, misdated: pl.DataFrame
    ) -> pl.DataFrame:
        self._drop_other_calendars({plan.spec.calendar.name for plan in plans})
        self._ledger.wake(self._earlier.entry.get("rules") != repr(rules_of(self._earlier.job)))
        self.tally.gaps = self._ledger.news
        self._whole |= {
            "resumptions": self._resumptions.stored(),
            MISDATED: self._with_earlier_misdated(misdated),
            "evidence": self._with_earlier_evidence(evidence),
            "incidents": self._alarms.current(),
            "totals": self._alarms.totals,
        }
        return self._alarms.new()

    def _drop_other_calendars(self, calendars: Collection[str]) -> None:
        for part in [part for part in self._ledger.entries if part["calendar"] not in calendars]:
            self._ledger.update(part, no_longer_expected)
        tables = self._sessions.tables
        for table, entries in tables.items():
            tables[table] = [part for part in entries if part["calendar"] in calendars]
        self._digests = {name: days for name, days in self._digests.items() if name in calendars}

    def _with_earlier_misdated(self, found: pl.DataFrame) -> pl.DataFrame:
        earlier = self._earlier.table(MISDATED)
        earlier = found.clear() if earlier is None else earlier
        new = found.join(earlier, [*NAMES, "start"], "anti")
        self.tally.anomalies["outside_session"] += int(new["bar_count"].sum())
        return pl.concat(
            [earlier.filter(~pl.col("file").is_in(list(self.scans.bars.files))), found]
        )

    def _with_earlier_evidence(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """Diagnoses that were kept for a deleted file may cite rows that no longer count."""
        earlier = self._earlier.table("evidence")
        if earlier is None or not any(c.has_deleted_files for c in self._catalogs.values()):
            return evidence
        return pl.concat([evidence, earlier.join(evidence, "evidence_id", "anti")])

    def _notes(self) -> list[str]:
        kept = sorted(self._sessions.kept_days)
        if not kept:
            return []
        return [
            f"{len(kept):,} session(s) from {clock.day_date(kept[0])} keep diagnoses from "
            "deleted files; --rescan drops them."
        ]


def _reach(plan: Plan, purpose: str) -> pl.DataFrame:
    """The time whose rows decide each day. Where sessions adjoin, activity's reaches further."""
    adjoining = purpose != "bars" and plan.spec.calendar.never_pauses
    margin = clock.DAY + clock.HOUR if adjoining else 0
    return staleness.window_days(plan).days.with_columns(START - margin, END + margin)


def _ranges(days: Collection[int]) -> Iterator[DayRange]:
    for _, consecutive in groupby(enumerate(sorted(days)), lambda pair: pair[1] - pair[0]):
        numbers = [day for _, day in consecutive]
        yield numbers[0], numbers[-1]
