"""The batch of `run`: it reads what changed, diagnoses the stale days, and stages a commit."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.bars.reading import Purpose
from gapbatch.batch import gate
from gapbatch.batch.doubts import hedged
from gapbatch.batch.encoding import Encoded
from gapbatch.batch.inputs import ACTIVITY_SOURCES, Inputs
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.batch.mapping import map_days
from gapbatch.batch.scans import Scans
from gapbatch.batch.sequence import Batch
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_of
from gapbatch.core import clock, intervals
from gapbatch.core.errors import InputError
from gapbatch.core.intervals import END, START
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import LOSSES, NAMES, SERIES_DAY
from gapbatch.core.vocabulary import CLASSES
from gapbatch.evidence.gather import ADAPTERS
from gapbatch.evidence.statements import Statements
from gapbatch.incidents.merging import Found
from gapbatch.ledger.eligibility import rules_of
from gapbatch.ledger.reconcile import no_longer_expected
from gapbatch.nightly import staleness
from gapbatch.nightly.alarms import Alarms
from gapbatch.nightly.alert_tables import known_incidents
from gapbatch.nightly.archived import Archive, ArchiveLoader
from gapbatch.nightly.carryover import Carryover
from gapbatch.nightly.catalog import Catalog
from gapbatch.nightly.daily import take_in_daily_bars
from gapbatch.nightly.departures import archived_files
from gapbatch.nightly.evidence import EvidenceFiles
from gapbatch.nightly.gating import losses_on, untold_loss, untold_slots
from gapbatch.nightly.ledger import Ledger
from gapbatch.nightly.refetches import find_refetches
from gapbatch.nightly.resumptions import Resumptions
from gapbatch.nightly.sessions import Sessions
from gapbatch.nightly.standing import Standing
from gapbatch.nightly.stored import VERSIONED
from gapbatch.nightly.unlisted import Unlisted
from gapbatch.pipeline.plan import Plan
from gapbatch.sources.source import Source
from gapbatch.store.index import JUDGED_LOSSES, MISDATED, UNLISTED, on_days


class Night(Batch):
    """Its tally and its incidents are of what is new."""

    with_gaps = False
    daily_bars_may_be_late = True

    def __init__(
        self,
        inputs: Inputs,
        unreadable: Mapping[str, Sequence[Source]],
        scans: Scans,
        earlier: Carryover,
        folder: Path,
    ) -> None:
        """The `unreadable` files, by flag, have been taken out of the inputs."""
        super().__init__(inputs, scans)
        self._earlier = earlier
        job, state = earlier.job, earlier.state
        purposes: list[Purpose] = ["bars", *(p for p in ACTIVITY_SOURCES if getattr(job, p))]
        files = state.get("files", {})
        self._catalogs = {
            p: Catalog(files.get(p, {}), inputs.sources[p], unreadable[p], folder) for p in purposes
        }
        daily = (inputs.sources["daily_bars"], unreadable["daily_bars"], folder)
        self._daily = Catalog({} if earlier.must_reread else state.get("daily_files", {}), *daily)
        self._evidence = {
            flag: EvidenceFiles(flag, inputs, unreadable[flag], earlier, folder)
            for flag in ADAPTERS
            if getattr(job, flag)
        }
        self._archive = Archive(earlier.stored, self._catalogs, scans)
        self._unlisted = Unlisted(earlier, inputs.universe)
        self.roster = self._old_roster = None if earlier.mode.rebuild else earlier.table("roster")
        if not earlier.must_reread:
            self.first_trades = earlier.table("first_trades")
            self.matches = dict(state["matches"])
            self.tally.covered = {s: tuple(span) for s, span in state["covered"].items()}
        self._final_until = inputs.as_of - clock.micros(job.finality_delay)
        known = known_incidents(earlier.transaction.base, earlier.name)
        self._alarms = Alarms(known, inputs.as_of, self._final_until)
        now_ms = inputs.as_of // clock.MILLISECOND
        self._ledger = Ledger(earlier.transaction, earlier.name, rules_of(job), now_ms)
        tables = {name: list(earlier.stored.tables.get(name, [])) for name in VERSIONED}
        self._sessions = Sessions(
            earlier.transaction, tables, self._ledger, self._alarms, self.tally
        )
        ended = None if earlier.mode.rescan else earlier.table("resumptions")
        self._resumptions = Resumptions(inputs, scans, self._catalogs["bars"], ended)
        self._digests: dict[str, dict[str, int]] = dict(state.get("days", {}))
        self._stale: dict[Calendar, set[int]] = {}
        self._judged_losses = pl.Schema(LOSSES).to_frame()
        self._notes: list[str] = []
        # The tables that the next night is left whole.
        self._whole: dict[str, pl.DataFrame] = {}

    @property
    def goes_on_without_them(self) -> bool:
        """Whether there is more to do than to call an unreadable delivery missing."""
        bars = self._catalogs["bars"]
        return bool(bars.arrived or bars.unreadable)

    def stage(self, notes: Sequence[str]) -> dict[str, Any]:
        """Run, and prepare the commit. Returns the summary of what is new."""
        record, earlier = self.run(), self._earlier
        news: dict[str, Any] = record["summary"]
        del news["ordinary"]
        news["notes"] += [*notes, *self._notes]
        standing = self._touched.summary(self._whole["incidents"])
        news |= {
            "arrived": self.tally.totals["arrived"],
            "reclassified": self.tally.totals["reclassified"],
            "standing": standing | {"incidents": hedged(standing["incidents"], news["doubts"])},
            "job": earlier.name,
            "run": earlier.transaction.base.number + 1,
            "versioned_sessions": self._sessions.versioned_days,
        }
        state = {
            "bar_size": self.scans.bars.size,
            "scope": self.inputs.calendar.scope,
            "files": {purpose: catalog.now for purpose, catalog in self._catalogs.items()},
            "evidence": {flag: files.stored() for flag, files in self._evidence.items()},
            "daily_files": self._daily.now,
            "matches": self.matches,
            "covered": self.tally.covered,
            "days": self._digests,
            "told_until": self._final_until,
            "tables": self._sessions.tables,
            "record": record,
        }
        entry = {
            "as_of": self.inputs.as_of,
            "latest_at": self.inputs.latest_at,
            "rules": repr(rules_of(earlier.job)),
            "ledger": self._ledger.entries,
        }
        earlier.stage(state, {**self._whole, "evidence": self._evidence_table}, entry)
        return news

    def read_evidence(self) -> Mapping[str, Pieces]:
        changed = {flag: list(files.changed.values()) for flag, files in self._evidence.items()}
        extracts = self.scans.read_evidence(changed)
        found = {flag: files.rows(extracts[flag]) for flag, files in self._evidence.items()}
        return {flag: rows for flag, rows in found.items() if rows is not None}

    def read_bars(self) -> None:
        for purpose, catalog in self._catalogs.items():
            self._read_arrivals(purpose, catalog)
        self._unlisted.restore_returning(self._archive)
        for calendar in self.scans.bars.reading.calendars if self._earlier.mode.rebuild else ():
            # The new roster must hold the series of archived sessions too.
            self._archive.restore_bars(calendar, self._earlier.stored.days(calendar.name))

    def _read_arrivals(self, purpose: Purpose, catalog: Catalog) -> None:
        earlier, calendar = self._earlier, self.inputs.calendar
        unread = catalog.sources if earlier.must_reread else catalog.arrived
        scan = self.scans.read(purpose, [catalog.sources[key] for key in unread])
        unfinished = 0 if purpose == "trades" else max(scan.size, self.scans.bars.size)
        refetches = (
            find_refetches(catalog, scan, earlier.stored, self.inputs) if purpose == "bars" else ()
        )
        catalog.note(scan, self.inputs.as_of - unfinished, refetches)
        archived = archived_files(catalog, purpose, earlier.job.archive, scan.size, calendar)
        catalog.settle({} if earlier.mode.rescan else archived)
        if not earlier.job.archive and (just_now := catalog.archived.keys() & catalog.departed):
            self._notes.append(
                f"The oldest {len(just_now):,} file(s) of {purpose!r} have gone, such as "
                f"{min(just_now)}. They count as archived, so their sessions stay as diagnosed."
            )

    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> pl.Series:
        return self._resumptions.next_bars(plan, rows)

    def loader(self, plan: Plan, evidence: Pieces, statements: Statements) -> Loader:
        return ArchiveLoader(
            self.inputs, self.scans, plan, evidence, statements, plan.series,
            archive=self._archive, daily=self._daily, rescan=self._earlier.mode.rescan,
        )  # fmt: skip

    def due_days(self, plan: Plan, statements: Statements, evidence: Pieces) -> Sequence[DayRange]:
        calendar = plan.spec.calendar
        stale = self._stale[calendar] = self._stale_days(plan, statements, evidence)
        for purpose, catalog in self._catalogs.items():
            reach = _reach(plan, purpose).filter(pl.col("day").is_in(stale))
            self.scans.read(purpose, catalog.overlapping(intervals.union(reach)))
        self._archive.restore_bars(calendar, stale)
        if plan.settings.daily_bars:
            take_in_daily_bars(plan, stale, self._daily, self.scans, self._sessions)
        return list(_ranges(stale))

    def _stale_days(self, plan: Plan, statements: Statements, evidence: Pieces) -> set[int]:
        name = plan.spec.calendar.name
        digests = staleness.day_digests(plan, statements, evidence)
        known = {} if self._earlier.must_reread else self._digests.get(name, {})
        stale = {int(day) for day, digest in digests.items() if known.get(day) != digest}
        self._digests[name] = known | digests
        for purpose, catalog in self._catalogs.items():
            reach = _reach(plan, purpose)
            stale.update(reach["day"].filter(intervals.touches(reach, catalog.touched)))
        return stale

    def keep(self, plan: Plan, days: DayRange, outcome: Encoded) -> None:
        whole = self._archive.with_anomalies(plan, days, outcome)
        self._sessions.fold(plan, days, whole, mends_ledger=self._earlier.mode.rebuild)

    def suspects(self, plan: Plan) -> pl.LazyFrame:
        name, stored = plan.spec.calendar.name, self._sessions.stored
        return stored.rows("suspects", name, stored.days(name))

    def daily(self) -> pl.LazyFrame:
        return self._sessions.stored.all_rows("daily")

    def _forget_the_future(self, plan: Plan) -> None:
        name, last_day = plan.spec.calendar.name, plan.window.last_day
        future = {day for day in self._sessions.stored.days(name) if day > last_day}
        if irreplaceable := self._archive.days_among(plan.spec.calendar, future):
            raise InputError(
                f"The clock says {clock.iso(self.inputs.as_of)}, so --rebuild would drop the "
                f"sessions up to {clock.day_date(max(irreplaceable))}, whose files are archived "
                "or cannot be read.",
                "set the clock or --as-of to a time after that session, or put the files back.",
            )
        self._sessions.drop(name, future)
        self._ledger.forget_the_future(name, last_day)
        self._alarms.forget_after(self._final_until)

    def keep_incidents(self, plan: Plan, found: Found) -> None:
        self._judged_losses = pl.concat([self._judged_losses, found.losses])
        self._alarms.consider(found.incidents, plan.spec.calendar)

    def _changed_losses(self) -> pl.DataFrame:
        """Those that came or went, and those of stale days, whose ledger rows are made anew."""
        now, before = self._judged_losses, self._earlier.table(JUDGED_LOSSES)
        if before is None:
            return now
        keys, stale = [*NAMES, "start", "end"], set().union(*self._stale.values())
        came = now.join(before.filter(~on_days(stale)), keys, "anti")
        return pl.concat([came[SERIES_DAY], before.join(now, keys, "anti")[SERIES_DAY]])

    def catch_up(self, loader: Loader) -> None:
        plan, window = loader.plan, loader.plan.window
        if self._earlier.mode.rebuild:
            self._forget_the_future(plan)
        if self._old_roster is not None and not self.inputs.universe:
            stale = self._stale.get(plan.spec.calendar, set())
            settled = set(range(window.first_day, window.last_day + 1)) - stale
            self._backfill(loader, plan.series.join(self._old_roster, NAMES, "anti"), settled)

    def _backfill(self, loader: Loader, newcomers: pl.DataFrame, settled: set[int]) -> None:
        """A new series is `unknown` before its first bar. The others' rows need no new version."""
        if newcomers.height:
            theirs = loader.narrowed(newcomers.sort("series"))
            for days, outcome in map_days(theirs, list(_ranges(settled)), self.with_gaps):
                self._sessions.add(loader.plan, days, outcome, is_news=False)

    def finish(
        self, plans: Sequence[Plan], evidence: Pieces, misdated: pl.DataFrame
    ) -> pl.DataFrame:
        earlier = self._earlier
        assert self.roster is not None and self.first_trades is not None
        earlier.require_own_series(self.roster, self.scans.bars.size, self.inputs.calendar.scope)
        self._drop_other_calendars({plan.spec.calendar.name for plan in plans})
        self._ledger.follow_losses(self._judged_losses, self._changed_losses())
        self._ledger.wake(earlier.entry.get("rules") != repr(rules_of(earlier.job)))
        self.tally.gaps = self._ledger.news
        self.settled = self._alarms.settle()
        self._whole = {
            "roster": self.roster,
            "first_trades": self.first_trades,
            UNLISTED: self._unlisted.rows,
            "resumptions": self._resumptions.stored(),
            MISDATED: self._with_earlier_misdated(misdated),
            "incidents": self.settled.incidents,
            JUDGED_LOSSES: self._judged_losses,
        }
        self._evidence_table = evidence
        self._touched = Standing(self._sessions.stored, self._stale, self._judged_losses)
        return self.settled.raised

    def losses(self) -> pl.LazyFrame:
        return self._touched.losses

    def gated(self, summary: Mapping[str, Any]) -> dict[str, float]:
        counts, targets = super().gated(summary), gate.thresholds(self.inputs.settings).keys()
        times = self._earlier.state.get("told_until", self._final_until), self._final_until
        before, after = self._earlier.stored, self._sessions.stored
        days = {
            one.name: stale.union(range(day_of(one, times[0]), day_of(one, times[1]) + 1))
            for one, stale in self._stale.items()
        }
        if classes := targets & CLASSES[1:]:
            untold: Counter[str] = Counter()
            for calendar, some in days.items():
                untold += untold_slots(before, after, calendar, some, *times)
            counts |= {name: untold[name] for name in classes}
        if targets & {gate.LOST, gate.LOST_SHARE}:
            old = losses_on(before, days, self._earlier.table(JUDGED_LOSSES))
            new = losses_on(after, days, self._judged_losses)
            coverage = after.all_rows("coverage")
            counts |= untold_loss(old, new, *times, self.settled.silenced, coverage)
        return counts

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
        self.tally.count_misdated(new)
        unread = {one.name for one in self.inputs.sources["bars"]} - self.scans.bars.extents.keys()
        source = pl.col("file").str.replace(r"(?i)(\.zip)/.*", "$1")
        return pl.concat([earlier.filter(source.is_in(list(unread))), found])


def _reach(plan: Plan, purpose: str) -> pl.DataFrame:
    """The time whose rows decide each day. Where sessions adjoin, activity's reaches further."""
    adjoining = purpose != "bars" and plan.spec.calendar.never_pauses
    margin = clock.DAY + clock.HOUR if adjoining else 0
    return staleness.window_days(plan).days.with_columns(START - margin, END + margin)


def _ranges(days: Collection[int]) -> Iterator[DayRange]:
    for _, consecutive in groupby(enumerate(sorted(days)), lambda pair: pair[1] - pair[0]):
        numbers = [day for _, day in consecutive]
        yield numbers[0], numbers[-1]
