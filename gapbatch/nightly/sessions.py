"""Folding a partition's outcome into the store: new versions only for sessions that differ."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from gapbatch.batch.loading import DayRange
from gapbatch.batch.mapping import Encoded
from gapbatch.core import clock
from gapbatch.core.schemas import GRID, SERIES, SERIES_DAY, TABLES
from gapbatch.ledger import reconcile
from gapbatch.ledger.rows import UNEXPLAINED
from gapbatch.nightly.archived import Deleted, Frames, kept_instrument_days, with_kept_rows
from gapbatch.nightly.ledger import Ledger
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally, tally_of
from gapbatch.queries.changes import changed_runs, instrument_batches
from gapbatch.store import index, parts
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction

VERSIONED = ("diagnoses", "coverage", "anomalies", "grid")


@dataclass
class Sessions:
    """The tables of one job as a night rewrites them, and a tally of what is new."""

    transaction: Transaction
    tables: dict[str, list[Entry]]
    ledger: Ledger
    new: Tally
    versioned_days: int = 0
    # Days on which some diagnoses were kept because their files are gone.
    kept_days: set[int] = field(default_factory=set)

    def are_new(self, plan: Plan, days: DayRange) -> bool:
        numbers = range(days[0], days[1] + 1)
        return not index.within(self.tables["coverage"], plan.spec.calendar.name, numbers)

    def fold(self, plan: Plan, days: DayRange, outcome: Encoded, deleted: Deleted) -> set[int]:
        """Returns the days on which diagnoses were kept from deleted files."""
        calendar, numbers = plan.spec.calendar.name, range(days[0], days[1] + 1)
        encoded = outcome.tables
        if self.are_new(plan, days):
            self.add(plan, days, outcome)
            self._reconcile(plan, days, _scanned(encoded)["diagnoses"])
            return set()
        old = {
            name: index.scan(
                self.transaction.base, index.within(entries, calendar, numbers), TABLES[name]
            )
            for name, entries in self.tables.items()
        }
        kept = kept_instrument_days(old["coverage"], _scanned(encoded)["coverage"], deleted)
        if kept.height:
            encoded = with_kept_rows(old, _scanned(encoded), kept)
        new = _scanned(encoded)
        if differing := _differing_days(old, new):
            for name in VERSIONED:
                self.tables[name] = index.without(self.tables[name], calendar, differing)
            self._store(calendar, encoded, differing, partial=len(differing) < len(numbers))
            self.versioned_days += len(differing)
            self.new.sessions |= {(calendar, clock.day_date(day)) for day in differing}
            for ours in instrument_batches(old["diagnoses"], new["diagnoses"]):
                changed = ours & index.on_days(differing)
                self.new.add(_what_is_new(old, new, changed, plan.spec.calendar.timezone))
            self._reconcile(plan, days, new["diagnoses"])
        self.new.add(Tally(covered=outcome.tally.covered))
        kept_days = set(kept["session_date"].to_physical())
        self.kept_days |= kept_days
        return kept_days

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

    def _reconcile(self, plan: Plan, days: DayRange, diagnoses: pl.LazyFrame) -> None:
        calendar, numbers = plan.spec.calendar.name, range(days[0], days[1] + 1)
        earlier = self.ledger.scan(calendar, numbers)
        sessions = reconcile.Sessions(
            plan.grid(*days),
            plan.series.with_columns(plan.series_hashes),
            plan.instrument_days(plan.series, *days),
        )
        found = diagnoses.select(*SERIES, "start", "end", "classification", "hint", "expected")

        hold_hints = self.ledger.rules.hold_hints

        def batches() -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
            for ours in instrument_batches(found, earlier):
                old = earlier.filter(ours).collect()
                yield reconcile.reconcile(old, found.filter(ours), sessions, hold_hints), old

        self.ledger.replace(calendar, numbers, batches())


def _scanned(encoded: dict[str, list[bytes]]) -> Frames:
    return {name: parts.scan(encoded.get(name, []), TABLES[name]) for name in VERSIONED}


def _differing_days(old: Frames, new: Frames) -> set[int]:
    def digests(rows: pl.LazyFrame, name: str) -> set[tuple[int, int]]:
        content = (rows.unique() if name == "grid" else rows).drop("knowledge_time", strict=False)
        flat = content.with_columns(pl.col(pl.List(pl.String)).list.join("\n"))
        hashes = flat.select(
            day=pl.col("session_date").to_physical(), hash=pl.struct(pl.all()).hash()
        )
        return set(hashes.group_by("day").sum().collect(engine="streaming").iter_rows())

    return {
        day for name in VERSIONED for day, _ in digests(old[name], name) ^ digests(new[name], name)
    }


def _what_is_new(old: Frames, new: Frames, ours: pl.Expr, zone: str) -> Tally:
    """Instrument-days seen for the first time, slots whose class changed, and further anomalies."""
    before, after = (
        {name: side[name].filter(ours).collect() for name in VERSIONED[:-1]} for side in (old, new)
    )
    first_seen = after["coverage"].join(before["coverage"], SERIES_DAY, "anti")
    seen_before = after["coverage"].join(before["coverage"], SERIES_DAY, "semi")
    changes = changed_runs(before["diagnoses"], after["diagnoses"], seen_before)
    still_absent = changes.drop_nulls("row")
    reclassed = after["diagnoses"][still_absent["row"]].with_columns(
        still_absent.select("start", "end", "slot_count")
    )
    diagnoses = pl.concat([after["diagnoses"].join(first_seen, SERIES_DAY, "semi"), reclassed])
    now, then = (
        side["anomalies"].group_by(*SERIES_DAY, "kind").agg(pl.sum("bar_count"))
        for side in (after, before)
    )
    further = now.join(then, [*SERIES_DAY, "kind"], "left").with_columns(
        (pl.col("bar_count") - pl.col("bar_count_right").fill_null(0)).clip(0)
    )
    tables = {"diagnoses": diagnoses, "coverage": first_seen, "anomalies": further}
    tables["grid"] = pl.Schema(GRID).to_frame()
    gaps = diagnoses.filter(UNEXPLAINED).with_columns(slots="slot_count", timezone=pl.lit(zone))
    tally = tally_of({name: rows.lazy() for name, rows in tables.items()}, gaps.lazy())
    arrived = int(changes.filter(pl.col("after") == "present")["slot_count"].sum())
    missing = int(reclassed.filter("expected")["slot_count"].sum())
    tally.slots["present"] += arrived
    tally.totals.update(expected=arrived + missing, missing=missing)
    return tally
