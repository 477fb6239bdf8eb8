"""One job's incremental run: what is stale, diagnosed again and folded into the store."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapbatch import clock, gate, summary
from gapbatch.config import Job
from gapbatch.errors import InputError
from gapbatch.evidence.claims import Claims, make_claims
from gapbatch.evidence.gather import evidence_table
from gapbatch.ledger.reconcile import no_longer_expected
from gapbatch.ledger.requests import rules_of
from gapbatch.loading import Loader
from gapbatch.nightly import alarms, staleness
from gapbatch.nightly.catalog import Catalog
from gapbatch.nightly.ledger import Ledger
from gapbatch.nightly.remembered import Resumptions, evidence_digests
from gapbatch.nightly.sessions import VERSIONED, Deleted, Sessions
from gapbatch.partitions import DayRange
from gapbatch.plan import Plan
from gapbatch.planning import NAMES, check_window_early, make_plans
from gapbatch.runner import run_days
from gapbatch.sanity import require_sensible_reading
from gapbatch.schemas import ANOMALIES
from gapbatch.spans import Array, Spans, intersect, true_spans, union
from gapbatch.store import parts
from gapbatch.store.manifests import Transaction
from gapbatch.strays import stray_anomalies
from gapbatch.survey import ACTIVITY_SOURCES, Survey


class Night:
    """`rescan` forgets what is known of the files; `rebuild` forgets all but the ledger."""

    def __init__(
        self,
        transaction: Transaction,
        name: str,
        job: Job,
        survey: Survey,
        folder: Path,
        rescan: bool,
        rebuild: bool,
    ) -> None:
        self._transaction, self._name, self._job, self._survey, self._folder = (
            transaction,
            name,
            job,
            survey,
            folder,
        )
        self._before = {} if rebuild else transaction.base.state(name)
        if self._before:
            staleness.require_same_conventions(name, job, self._before)
        # What can be trusted not to have changed.
        self._known = {} if rescan else self._before
        self._reread = self._known.get("reading") != staleness.reading_digest(job)
        self._files = {
            purpose: Catalog(
                self._known.get("files", {}).get(purpose, {}), survey.inputs[purpose], folder
            )
            for purpose in ("bars", *ACTIVITY_SOURCES)
            if getattr(job, purpose) or purpose == "bars"
        }
        self._ledger = Ledger(transaction, name, rules_of(job), survey.as_of // clock.MILLISECOND)
        tables = {table: list(self._before.get("tables", {}).get(table, [])) for table in VERSIONED}
        self._sessions = Sessions(transaction, tables, self._ledger)
        self._alarms = alarms.Alarms(self._earlier("incidents"), self._earlier("totals"))
        self._digests: dict[str, dict[str, int]] = dict(self._before.get("days", {}))

    def _earlier(self, table: str) -> pl.DataFrame | None:
        key = self._before.get("whole", {}).get(table)
        return self._transaction.base.frame(key) if key else None

    def run(self) -> dict[str, Any]:
        """Prepare the commit. Returns the summary of what is new."""
        survey, sessions = self._survey, self._sessions
        check_window_early(survey)
        stored = {
            flag: known | {"files": {}} if self._reread else known
            for flag, known in self._known.get("evidence", {}).items()
        }
        rows, evidence_files = evidence_digests(survey, self._transaction, stored, self._folder)
        gate.require_possible(survey.settings, rows.get("evidence"))
        evidence = evidence_table(rows, survey.context)
        self._scan_changed_files()
        earlier_roster = self._earlier("roster")
        plans, roster = make_plans(survey, earlier_roster)
        self._require_own_series(roster)
        resumptions = Resumptions(
            survey, self._files["bars"], self._earlier("resumptions") if self._known else None
        )

        def claims_of(plan: Plan) -> Claims:
            return make_claims(
                evidence, plan.series, plan.layout.calendar, partial(resumptions.next_bars, plan)
            )

        loaders = []
        for plan in plans:
            if plan.window.first_day <= plan.window.last_day:
                claims = claims_of(plan)
                stale = self._stale_days(plan, claims, evidence)
                loaders.append(self._rerun(plan, claims, evidence, stale))
                if not survey.universe and earlier_roster is not None:
                    self._backfill(loaders[-1], earlier_roster, ~stale)
        require_sensible_reading(survey, sessions.new)
        self._tidy_ledger(plans)

        whole = {
            "roster": roster,
            "resumptions": resumptions.stored(),
            "strays": self._strays(loaders),
        }
        whole |= {
            "evidence": self._with_earlier_rows(evidence),
            "incidents": self._alarms.current(),
            "totals": self._alarms.totals,
        }
        unmatched = (
            set.intersection(*(loader.unmatched_sources() for loader in loaders))
            if loaders
            else set()
        )
        news = summary.summarise(
            survey, plans, sessions.new, self._alarms.new(), evidence, unmatched
        )
        news["notes"] += self._notes()
        news |= {
            "job": self._name,
            "run": self._transaction.base.number + 1,
            "versioned_sessions": sessions.versioned_days,
        }
        news["failed"] = gate.failures(survey.settings, news)
        self._stage(plans, whole, evidence_files, news)
        return news

    def _scan_changed_files(self) -> None:
        survey, finished = self._survey, self._survey.as_of
        for purpose, catalog in self._files.items():
            if purpose == "bars":
                survey.scan_bars(catalog.changed, self._before.get("bar_size"))
            else:
                survey.scan_activity(purpose, catalog.changed)
            scan = survey.activity.get(purpose, survey.bars)
            catalog.note(
                scan, finished - (max(scan.size, survey.bars.size) if purpose != "trades" else 0)
            )

    def _stale_days(self, plan: Plan, claims: Claims, evidence: pl.DataFrame) -> Array:
        """For each day of the window, whether it must be diagnosed again."""
        calendar, first = plan.layout.calendar, plan.window.first_day
        digests = dict(
            zip(
                map(str, range(first, plan.window.last_day + 1)),
                staleness.day_digests(plan, claims, evidence).tolist(),
                strict=True,
            )
        )
        known = {} if self._reread else self._digests.get(calendar.name, {})
        stale = np.array([known.get(day) != digest for day, digest in digests.items()])
        self._digests[calendar.name] = self._digests.get(calendar.name, {}) | digests
        for purpose, catalog in self._files.items():
            stale[
                intersect(_with_margin(staleness.day_times(plan), plan, purpose), catalog.touched)[
                    1
                ]
            ] = True
        return self._alarms.whole_incidents(plan, stale)

    def _rerun(self, plan: Plan, claims: Claims, evidence: pl.DataFrame, stale: Array) -> Loader:
        survey, times, first = self._survey, staleness.day_times(plan), plan.window.first_day
        gone: dict[str, pl.DataFrame] = {}
        for purpose, catalog in self._files.items():
            reach = _with_margin(times, plan, purpose)
            needed = catalog.overlapping(union(reach.take(stale)))
            survey.scan_bars(needed) if purpose == "bars" else survey.scan_activity(purpose, needed)
            gone[purpose] = catalog.deleted(reach.take(stale), np.flatnonzero(stale) + first)
        deleted = Deleted(gone["bars"], pl.concat([gone.pop("bars").clear(), *gone.values()]))
        loader = Loader(survey, plan, evidence, claims)
        self._sessions.first_seen.clear()
        suspects = [
            self._sessions.fold(loader.plan, *days, outcome, deleted)
            for days, outcome in run_days(loader, list(_ranges(stale, first)))
        ]
        days = set((np.flatnonzero(stale) + first).tolist()) - self._sessions.kept_days
        self._alarms.replace(plan, days, suspects, self._sessions.first_seen)
        return loader

    def _backfill(self, loader: Loader, known: pl.DataFrame, settled: Array) -> None:
        """A new series is `unknown` before its first bar. The others' rows need no new version."""
        rows = loader.plan.series.with_row_index().join(known, NAMES, "anti")["index"].sort()
        if len(rows):
            newcomers = loader.narrowed(rows.to_numpy())
            for days, outcome in run_days(
                newcomers, list(_ranges(settled, loader.plan.window.first_day))
            ):
                self._sessions.add(newcomers.plan, *days, outcome, is_news=False)

    def _tidy_ledger(self, plans: Collection[Plan]) -> None:
        calendars = {plan.layout.calendar.name for plan in plans}
        for part in [part for part in self._ledger.entries if part["calendar"] not in calendars]:
            self._ledger.update(part, no_longer_expected)
        for table, entries in self._sessions.tables.items():
            self._sessions.tables[table] = [
                part for part in entries if part["calendar"] in calendars
            ]
        self._digests = {name: days for name, days in self._digests.items() if name in calendars}
        new_rules = self._transaction.base.jobs.get(self._name, {}).get("rules") != repr(
            rules_of(self._job)
        )
        self._ledger.wake(new_rules)
        self._sessions.new.gaps = self._ledger.news

    def _strays(self, loaders: Collection[Loader]) -> pl.DataFrame:
        found = [
            pl.read_parquet(parts.encode(table))
            for loader in loaders
            if (table := stray_anomalies(loader))
        ]
        earlier = self._earlier("strays")
        earlier = pl.Schema(ANOMALIES).to_frame() if earlier is None else earlier
        reread = pl.col("file").is_in([origin.file for origin in self._survey.bars.origins])
        strays = pl.concat([earlier.filter(~reread), *found])
        self._sessions.new.anomalies["outside_session"] += int(
            strays.join(earlier, [*NAMES, "start"], "anti")["bar_count"].sum()
        )
        return strays

    def _with_earlier_rows(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """Diagnoses that were kept for a deleted file may cite rows that no longer count."""
        earlier = self._earlier("evidence")
        if earlier is None or not any(
            catalog.has_deleted_files for catalog in self._files.values()
        ):
            return evidence
        return pl.concat([evidence, earlier.join(evidence, "evidence_id", "anti")])

    def _require_own_series(self, roster: pl.DataFrame) -> None:
        base = self._transaction.base
        for other in base.jobs.keys() - {self._name}:
            state = base.state(other)
            alike = (state["bar_size"], state["scope"]) == (
                self._survey.bars.size,
                self._survey.calendar.scope,
            )
            if (
                alike
                and (
                    shared := base.frame(state["whole"]["roster"]).join(roster, NAMES, "semi")
                ).height
            ):
                raise InputError(
                    f"The jobs {other!r} and {self._name!r} both hold {shared[0, 'instrument']} of the same feed.",
                    'give each job its own feed = "NAME", or its own store.',
                )

    def _notes(self) -> list[str]:
        kept = sorted(self._sessions.kept_days)
        if not kept:
            return []
        return [
            f"{len(kept):,} session(s) from {clock.day_date(kept[0])} keep diagnoses from deleted files; --rescan drops them."
        ]

    def _stage(
        self,
        plans: list[Plan],
        whole: dict[str, pl.DataFrame],
        evidence_files: dict[str, Any],
        news: dict[str, Any],
    ) -> None:
        transaction, survey, job = self._transaction, self._survey, self._job
        record = summary.record(survey, plans, news)
        earlier = self._before.get("record", {})
        record["sources"] = earlier.get("sources", {}) | record["sources"]
        record["conventions"] = (
            record["conventions"]
            if survey.bars.conventions
            else earlier.get("conventions", record["conventions"])
        )

        def stored(name: str, rows: pl.DataFrame) -> str:
            before = self._earlier(name)
            unchanged = before is not None and rows.equals(before)
            return (
                str(self._before["whole"][name]) if unchanged else transaction.put("memory", rows)
            )

        state = {
            "conventions": staleness.conventions(job),
            "bar_size": survey.bars.size,
            "scope": survey.calendar.scope,
            "reading": staleness.reading_digest(job),
            "files": {purpose: catalog.stored() for purpose, catalog in self._files.items()},
            "evidence": evidence_files,
            "days": self._digests,
            "tables": self._sessions.tables,
            "whole": {name: stored(name, rows) for name, rows in whole.items()},
            "record": record,
        }
        transaction.jobs[self._name] = {
            "as_of": survey.as_of,
            "latest_at": survey.latest_at,
            "rules": repr(rules_of(job)),
            "run": news["run"],
            "previous_run": transaction.base.jobs.get(self._name, {}).get("run"),
            "settings": job.model_dump(mode="json", exclude_unset=True),
            "state": transaction.put("states", state),
            "ledger": self._ledger.entries,
        }
        counts = {key: news[key] for key in ("versioned_sessions", "missing", "incident_count")}
        transaction.entry = {
            "operation": "run",
            "job": self._name,
            "as_of": survey.as_of,
            "counts": counts,
        }


def _with_margin(times: Spans, plan: Plan, purpose: str) -> Spans:
    """Where sessions adjoin, what a source of activity covers depends on the days around."""
    margin = (
        clock.DAY + clock.HOUR if purpose != "bars" and plan.layout.calendar.never_pauses else 0
    )
    return Spans(times.lo - margin, times.hi + margin)


def _ranges(days: Array, first: int) -> Iterator[DayRange]:
    for lo, hi in zip(*true_spans(days), strict=True):
        yield first + int(lo), first + int(hi) - 1
