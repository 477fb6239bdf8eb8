"""One job's incremental run: what is stale, diagnosed again and folded into the store."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapbatch.batch import gate, summary
from gapbatch.batch.inputs import ACTIVITY_SOURCES, Survey
from gapbatch.batch.loading import Loader, unmatched_sources
from gapbatch.batch.mapping import run_days
from gapbatch.batch.misreadings import require_sensible_reading
from gapbatch.batch.partitions import DayRange
from gapbatch.batch.planning import NAMES, check_window_early, make_plans
from gapbatch.batch.record import make_record
from gapbatch.batch.strays import stray_anomalies
from gapbatch.core import clock
from gapbatch.core.schemas import ANOMALIES
from gapbatch.core.spans import Array, Spans, intersect, true_spans, union
from gapbatch.evidence.gather import evidence_table
from gapbatch.evidence.statements import Claims, make_claims
from gapbatch.incidents.dossier import Watch
from gapbatch.ledger.reconcile import no_longer_expected
from gapbatch.ledger.requests import rules_of
from gapbatch.nightly import staleness
from gapbatch.nightly.alarms import Alarms
from gapbatch.nightly.archived import Deleted
from gapbatch.nightly.catalog import Catalog
from gapbatch.nightly.ledger import Ledger
from gapbatch.nightly.memory import Memory
from gapbatch.nightly.remembered import Resumptions, evidence_digests
from gapbatch.nightly.sessions import VERSIONED, Sessions
from gapbatch.pipeline.plan import Plan
from gapbatch.store import parts


class Night:
    def __init__(self, memory: Memory, survey: Survey, folder: Path) -> None:
        self._memory, self._survey, self._folder = memory, survey, folder
        known, job = memory.of_files.get("files", {}), memory.job
        self._files = {
            purpose: Catalog(known.get(purpose, {}), survey.inputs[purpose], folder)
            for purpose in ("bars", *ACTIVITY_SOURCES)
            if getattr(job, purpose) or purpose == "bars"
        }
        now_ms = survey.as_of // clock.MILLISECOND
        self._ledger = Ledger(memory.transaction, memory.name, rules_of(job), now_ms)
        tables = {name: list(memory.state.get("tables", {}).get(name, [])) for name in VERSIONED}
        self._sessions = Sessions(memory.transaction, tables, self._ledger)
        self._alarms = Alarms(memory.incidents(), memory.table("totals"), not memory.state)
        self._digests: dict[str, dict[str, int]] = dict(memory.state.get("days", {}))
        ended = memory.table("resumptions") if memory.of_files else None
        self._resumptions = Resumptions(survey, self._files["bars"], ended)

    def run(self) -> dict[str, Any]:
        """Prepare the commit. Returns the summary of what is new."""
        survey, memory, sessions = self._survey, self._memory, self._sessions
        check_window_early(survey)
        rows, evidence_files = evidence_digests(survey, memory, self._folder)
        gate.require_possible(survey.settings, rows.get("evidence"))
        evidence = evidence_table(rows, survey.context)
        self._scan_changed_files()
        plans, roster = make_plans(survey, memory.table("roster"))
        memory.require_own_series(roster, survey.bars.size, survey.calendar.scope)
        loaders = [
            self._diagnose(plan, evidence)
            for plan in plans
            if plan.window.first_day <= plan.window.last_day
        ]
        require_sensible_reading(survey, sessions.new)
        self._tidy(plans)
        whole = {
            "roster": roster,
            "resumptions": self._resumptions.stored(),
            "strays": self._strays(loaders),
            "evidence": self._with_earlier_rows(evidence),
            "incidents": self._alarms.current(),
            "totals": self._alarms.totals,
        }
        news = summary.summarise(
            survey, plans, sessions.new, self._alarms.new(), evidence, unmatched_sources(loaders)
        )
        news["notes"] += self._notes()
        news["failed"] = gate.failures(survey.settings, news)
        news |= {
            "job": memory.name,
            "run": memory.transaction.base.number + 1,
            "versioned_sessions": sessions.versioned_days,
        }
        state = {
            "bar_size": survey.bars.size,
            "scope": survey.calendar.scope,
            "files": {purpose: catalog.stored() for purpose, catalog in self._files.items()},
            "evidence": evidence_files,
            "days": self._digests,
            "tables": sessions.tables,
            "record": make_record(survey, plans, news),
        }
        times = {"as_of": survey.as_of, "latest_at": survey.latest_at}
        memory.stage(
            state,
            whole,
            times | {"rules": repr(rules_of(memory.job)), "ledger": self._ledger.entries},
        )
        return news

    def _diagnose(self, plan: Plan, evidence: pl.DataFrame) -> Loader:
        next_bars = partial(self._resumptions.next_bars, plan)
        claims = make_claims(evidence, plan.series, plan.layout.calendar, next_bars)
        stale = self._stale_days(plan, claims, evidence)
        loader = self._rerun(plan, claims, evidence, stale)
        known = self._memory.table("roster")
        if known is not None and not self._survey.universe:
            self._backfill(loader, known, ~stale)
        return loader

    def _scan_changed_files(self) -> None:
        survey, finished = self._survey, self._survey.as_of
        for purpose, catalog in self._files.items():
            if purpose == "bars":
                survey.scan_bars(catalog.changed, self._memory.state.get("bar_size"))
            else:
                survey.scan_activity(purpose, catalog.changed)
            scan = survey.activity.get(purpose, survey.bars)
            catalog.note(
                scan, finished - (max(scan.size, survey.bars.size) if purpose != "trades" else 0)
            )
            catalog.forget_replaced()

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
        known = {} if self._memory.must_reread else self._digests.get(calendar.name, {})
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
        watch, first_seen = self._alarms.watch(plan), Watch(plan.series.height)
        for days, outcome in run_days(loader, list(_ranges(stale, first))):
            watch.add(self._sessions.fold(loader.plan, *days, outcome, deleted, first_seen))
        judged = set((np.flatnonzero(stale) + first).tolist()) - self._sessions.kept_days
        found = self._alarms.replace(plan, judged, watch, first_seen)
        self._ledger.lift_thin_holds(found.filter(hint="degraded"))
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

    def _tidy(self, plans: Collection[Plan]) -> None:
        calendars = {plan.layout.calendar.name for plan in plans}
        for part in [part for part in self._ledger.entries if part["calendar"] not in calendars]:
            self._ledger.update(part, no_longer_expected)
        for table, entries in self._sessions.tables.items():
            self._sessions.tables[table] = [
                part for part in entries if part["calendar"] in calendars
            ]
        self._digests = {name: days for name, days in self._digests.items() if name in calendars}
        new_rules = self._memory.entry.get("rules") != repr(rules_of(self._memory.job))
        self._ledger.wake(new_rules)
        self._sessions.new.gaps = self._ledger.news

    def _strays(self, loaders: Collection[Loader]) -> pl.DataFrame:
        found = [
            pl.read_parquet(parts.encode(table))
            for loader in loaders
            if (table := stray_anomalies(loader))
        ]
        earlier = self._memory.table("strays")
        earlier = pl.Schema(ANOMALIES).to_frame() if earlier is None else earlier
        reread = pl.col("file").is_in([origin.file for origin in self._survey.bars.origins])
        strays = pl.concat([earlier.filter(~reread), *found])
        self._sessions.new.anomalies["outside_session"] += int(
            strays.join(earlier, [*NAMES, "start"], "anti")["bar_count"].sum()
        )
        return strays

    def _with_earlier_rows(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """Diagnoses that were kept for a deleted file may cite rows that no longer count."""
        earlier = self._memory.table("evidence")
        if earlier is None or not any(
            catalog.has_deleted_files for catalog in self._files.values()
        ):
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


def _with_margin(times: Spans, plan: Plan, purpose: str) -> Spans:
    """Where sessions adjoin, what a source of activity covers depends on the days around."""
    margin = (
        clock.DAY + clock.HOUR if purpose != "bars" and plan.layout.calendar.never_pauses else 0
    )
    return Spans(times.lo - margin, times.hi + margin)


def _ranges(days: Array, first: int) -> Iterator[DayRange]:
    for lo, hi in zip(*true_spans(days), strict=True):
        yield first + int(lo), first + int(hi) - 1
