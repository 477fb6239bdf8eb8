"""Folding a partition's outcome into the store: new versions only for sessions that differ."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from gapbatch.batch.encoding import Encoded
from gapbatch.batch.loading import DayRange
from gapbatch.core import clock
from gapbatch.core.frames import lookup
from gapbatch.core.schemas import GRID, SERIES, SERIES_DAY
from gapbatch.ledger import reconcile
from gapbatch.ledger.rows import UNEXPLAINED
from gapbatch.nightly.alarms import Alarms
from gapbatch.nightly.ledger import Ledger
from gapbatch.nightly.stored import VERSIONED, Stored
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally, tally_of
from gapbatch.queries.changes import changed_runs, differences, instrument_batches
from gapbatch.store import index, parts
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction

Frames = dict[str, pl.LazyFrame]
# Where no more than this share of the instruments changed, the others' ledger rows are left alone.
_FEW = 0.1


@dataclass
class Sessions:
    """The tables of one job as a night rewrites them, and a tally of what is new."""

    transaction: Transaction
    tables: dict[str, list[Entry]]
    ledger: Ledger
    alarms: Alarms
    new: Tally
    versioned_days: int = 0

    @property
    def stored(self) -> Stored:
        return Stored(self.transaction.base, self.tables)

    def fold(self, plan: Plan, days: DayRange, outcome: Encoded, mends_ledger: bool) -> None:
        """With `mends_ledger`, even the rows of sessions that have not changed are rebuilt."""
        calendar, numbers = plan.spec.calendar.name, range(days[0], days[1] + 1)
        new = {
            name: parts.scan(outcome.tables.get(name, []), VERSIONED[name]) for name in VERSIONED
        }
        if not index.within(self.tables["coverage"], calendar, numbers):
            self.add(plan, days, outcome)
            self._reconcile(plan, days, new["diagnoses"])
            return
        old = {name: self.stored.rows(name, calendar, numbers) for name in VERSIONED}
        old["grid"], new["grid"] = old["grid"].unique(), new["grid"].unique()
        by_table = {name: differences(old[name], new[name]) for name in VERSIONED}
        where = pl.concat(by_table.values())
        names = where["instrument"].drop_nulls().unique()
        changed = pl.col("instrument").is_in(names.implode())
        if differing := set(where["day"]):
            self.drop(calendar, differing)
            self._store(calendar, outcome.tables, differing, partial=len(differing) < len(numbers))
            self.versioned_days += len(differing)
            self.new.sessions |= {(calendar, clock.day_date(day)) for day in differing}
            for ours in instrument_batches(*(s["diagnoses"].filter(changed) for s in (old, new))):
                self._count_changes(old, new, changed & ours & index.on_days(differing), plan)
        if differing or mends_ledger:
            are_few = len(names) <= _FEW * plan.series.height
            concerns_all = mends_ledger or by_table["grid"].height or not are_few
            self._reconcile(plan, days, new["diagnoses"], None if concerns_all else changed)
        self.new.add(Tally(covered=outcome.tally.covered))

    def drop(self, calendar: str, days: Collection[int]) -> None:
        for name, entries in self.tables.items():
            self.tables[name] = index.without(entries, calendar, days)

    def _count_changes(self, old: Frames, new: Frames, ours: pl.Expr, plan: Plan) -> None:
        names = ("diagnoses", "coverage", "anomalies")
        before, after = (
            {name: side[name].filter(ours).collect() for name in names} for side in (old, new)
        )
        seen_before = after["coverage"].join(before["coverage"], SERIES_DAY, "semi")
        changes = changed_runs(before["diagnoses"], after["diagnoses"], seen_before)
        self.new.add(_what_is_new(before, after, changes, plan.spec.calendar.timezone))
        if (arrived := changes.filter(after="present")).height:
            self.alarms.note_arrivals(arrived)

    def add(self, plan: Plan, days: DayRange, outcome: Encoded, is_news: bool = True) -> None:
        """Store rows that have no earlier version."""
        sessions = set(plan.grid(*days).stretches["day"])
        numbers = range(days[0], days[1] + 1) if "anomalies" in outcome.tables else sessions
        self._store(plan.spec.calendar.name, outcome.tables, numbers, partial=False)
        if is_news:
            self.versioned_days += len(sessions)
            self.new.add(outcome.tally)

    def _store(
        self, calendar: str, encoded: dict[str, list[bytes]], days: Collection[int], partial: bool
    ) -> None:
        for name in VERSIONED:
            for data in encoded.get(name, []):
                self.tables[name].append(
                    index.entry(self.transaction.put(name, data), calendar, days, partial)
                )

    def _reconcile(
        self, plan: Plan, days: DayRange, diagnoses: pl.LazyFrame, only: pl.Expr | None = None
    ) -> None:
        """Rebuild the ledger's rows of all instruments, or `only` of some."""
        calendar, numbers = plan.spec.calendar.name, range(days[0], days[1] + 1)
        earlier = self.ledger.scan(calendar, numbers)
        sessions = reconcile.Sessions(
            plan.grid(*days),
            plan.series.with_columns(plan.series_hashes),
            plan.instrument_days(plan.series, *days),
        )
        found = diagnoses.select(*SERIES, "start", "end", "classification", "hint", "expected")
        hold_hints = self.ledger.rules.hold_hints

        def new_and_old(ours: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
            old = earlier.filter(ours).collect()
            return reconcile.reconcile(old, found.filter(ours), sessions, hold_hints), old

        if only is None:
            batches = map(new_and_old, instrument_batches(found, earlier))
            self.ledger.replace(calendar, numbers, batches)
        else:
            self.ledger.replace_some(calendar, numbers, *new_and_old(only))


def _what_is_new(
    before: dict[str, pl.DataFrame],
    after: dict[str, pl.DataFrame],
    changes: pl.DataFrame,
    zone: str,
) -> Tally:
    """Instrument-days seen for the first time, slots whose class changed, and further anomalies."""
    first_seen = after["coverage"].join(before["coverage"], SERIES_DAY, "anti")
    still_absent = changes.drop_nulls("row")
    reclassed = after["diagnoses"][still_absent["row"]].with_columns(
        still_absent.select("start", "end", "slot_count")
    )
    diagnoses = pl.concat([after["diagnoses"].join(first_seen, SERIES_DAY, "semi"), reclassed])
    tables = {
        "diagnoses": diagnoses,
        "coverage": first_seen,
        "anomalies": after["anomalies"].clear(),
    }
    tables["grid"] = pl.Schema(GRID).to_frame()
    gaps = diagnoses.filter(UNEXPLAINED).with_columns(slots="slot_count", timezone=pl.lit(zone))
    tally = tally_of({name: rows.lazy() for name, rows in tables.items()}, gaps.lazy())
    tally.count_anomalies(after["anomalies"], earlier=before["anomalies"])
    slots = pl.col("slot_count")
    is_expected = lookup(after["diagnoses"]["expected"], "row")
    # A slot that was not due before, such as one of a day thought closed, is newly missing too.
    was_missing = lookup(before["diagnoses"]["expected"], "old_row").fill_null(False)
    counts = changes.select(
        arrived=slots.filter(after="present").sum(),
        missing=slots.filter(is_expected & ~was_missing).sum(),
        reclassified=slots.filter(was_missing & is_expected.is_not_null()).sum(),
    ).row(0, named=True)
    tally.slots["present"] += counts["arrived"]
    tally.totals.update(counts, expected=counts["arrived"] + counts["missing"])
    return tally
