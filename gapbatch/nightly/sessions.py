"""Folding a partition's outcome into the store: new versions only for sessions that differ."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from gapbatch.batch.mapping import Encoded
from gapbatch.core.schemas import SERIES, TABLES
from gapbatch.incidents.dossier import Watch
from gapbatch.incidents.suspects import Suspects
from gapbatch.ledger.reconcile import reconcile
from gapbatch.nightly.archived import Deleted, Frames, kept_units, with_kept_rows
from gapbatch.nightly.ledger import Ledger
from gapbatch.pipeline.plan import NOT_LISTED, Plan
from gapbatch.pipeline.tally import Tally
from gapbatch.queries.changes import SERIES_DAY, changed_runs, instrument_batches
from gapbatch.queries.recount import recount
from gapbatch.store import index, parts
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction

VERSIONED = ("diagnoses", "coverage", "anomalies", "grid")


@dataclass
class Sessions:
    """The tables of one job as a run rewrites them, and a tally of what is new."""

    transaction: Transaction
    tables: dict[str, list[Entry]]
    ledger: Ledger
    new: Tally = field(default_factory=Tally)
    versioned_days: int = 0
    # Days on which some diagnoses were kept because their files are gone.
    kept_days: set[int] = field(default_factory=set)

    def fold(
        self,
        plan: Plan,
        first: int,
        last: int,
        outcome: Encoded,
        deleted: Deleted,
        first_seen: Watch,
    ) -> Suspects:
        """Returns the suspects that still count."""
        calendar, days = plan.layout.calendar.name, range(first, last + 1)
        earlier = {name: index.within(self.tables[name], calendar, days) for name in VERSIONED}
        encoded = outcome.tables
        if not earlier["coverage"]:
            self.add(plan, first, last, outcome)
            first_seen.add(outcome.suspects)
            self._reconcile(plan, first, last, _scanned(encoded)["diagnoses"])
            return outcome.suspects
        old = {
            name: index.scan(self.transaction.base, earlier[name], TABLES[name])
            for name in VERSIONED
        }
        kept = kept_units(old["coverage"], _scanned(encoded)["coverage"], deleted)
        if kept.height:
            encoded = with_kept_rows(old, _scanned(encoded), kept)
        new = _scanned(encoded)
        if differing := _differing_days(old, new):
            for name in VERSIONED:
                self.tables[name] = index.without(self.tables[name], calendar, differing)
            self._store(calendar, encoded, differing, partial=len(differing) < len(days))
            self.versioned_days += len(differing)
            self.new.totals["sessions"] += len(differing)
            for ours in instrument_batches(old["diagnoses"], new["diagnoses"]):
                self.new.add(
                    _what_is_new(
                        old, new, ours & index.on_days(differing), plan.layout.calendar.timezone
                    )
                )
            self._reconcile(plan, first, last, new["diagnoses"])
        kept_days = set(kept["session_date"].to_physical())
        self.kept_days |= kept_days
        return outcome.suspects.without_days(list(kept_days))

    def add(
        self, plan: Plan, first: int, last: int, outcome: Encoded, is_news: bool = True
    ) -> None:
        """Store rows that have no earlier version."""
        sessions = set((plan.grid(first, last).slots.day + first).tolist())
        days = range(first, last + 1) if "anomalies" in outcome.tables else sessions
        self._store(plan.layout.calendar.name, outcome.tables, days, partial=False)
        if is_news:
            self.versioned_days += len(sessions)
            self.new.add(replace(outcome.tally, gaps=Counter()))

    def _store(
        self, calendar: str, encoded: dict[str, list[bytes]], days: Collection[int], partial: bool
    ) -> None:
        for name in VERSIONED:
            for data in encoded.get(name, []):
                self.tables[name].append(
                    index.entry(self.transaction.put(name, data), calendar, days, partial)
                )

    def _reconcile(self, plan: Plan, first: int, last: int, diagnoses: pl.LazyFrame) -> None:
        calendar, days = plan.layout.calendar.name, range(first, last + 1)
        earlier, grid = self.ledger.scan(calendar, days), plan.grid(first, last)
        listed = plan.life(first, last) != NOT_LISTED
        found = diagnoses.select(*SERIES, "start", "end", "classification", "hint", "expected")

        def batches() -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
            for ours in instrument_batches(found, earlier):
                old = earlier.filter(ours).collect()
                yield reconcile(old, found.filter(ours), plan, grid, listed), old

        self.ledger.replace(calendar, days, batches())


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
    tally = recount(diagnoses.lazy(), first_seen.lazy(), further.lazy(), zone)
    arrived = int(changes.filter(pl.col("after") == "present")["slot_count"].sum())
    missing = int(reclassed.filter("expected")["slot_count"].sum())
    tally.slots["present"] += arrived
    tally.totals.update(expected=arrived + missing, missing=missing)
    tally.totals["sessions"] = 0
    return tally
