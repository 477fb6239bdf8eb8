"""Folding a partition's outcome into the store: new versions only for sessions that differ."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from gapbatch.answers.changes import SERIES_DAY, changed_runs
from gapbatch.answers.recount import by_status, recount
from gapbatch.ledger.reconcile import reconcile
from gapbatch.nightly.ledger import Ledger, newly_stated
from gapbatch.pipeline.suspects import Suspects
from gapbatch.pipeline.tally import Tally
from gapbatch.plan import NOT_LISTED, Plan
from gapbatch.runner import Encoded
from gapbatch.schemas import SERIES, TABLES
from gapbatch.store import index, parts
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction
from gapbatch.universe import folded

VERSIONED = ("diagnoses", "coverage", "anomalies", "grid")
Frames = dict[str, pl.DataFrame]


class Deleted(NamedTuple):
    """The session_date and instrument key (null for any) of files of bars, and of activity, that are gone."""

    bars: pl.DataFrame
    activity: pl.DataFrame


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
    first_seen: list[Suspects] = field(default_factory=list)

    def fold(
        self, plan: Plan, first: int, last: int, outcome: Encoded, deleted: Deleted
    ) -> Suspects:
        """Returns the suspects that still count."""
        calendar, days = plan.layout.calendar.name, range(first, last + 1)
        earlier = {name: index.within(self.tables[name], calendar, days) for name in VERSIONED}
        fresh = {name: parts.scan(outcome.tables.get(name, []), TABLES[name]) for name in VERSIONED}
        if not earlier["coverage"]:
            self.add(plan, first, last, outcome)
            self.first_seen.append(outcome.suspects)
            needed = [*SERIES, "start", "end", "classification", "hint", "expected"]
            self._reconcile(plan, first, last, fresh["diagnoses"].select(needed))
            return outcome.suspects
        old = {
            name: index.scan(self.transaction.base, earlier[name], TABLES[name]).collect()
            for name in VERSIONED
        }
        new, kept = _keeping_deleted(
            old, {name: rows.collect() for name, rows in fresh.items()}, deleted
        )
        if differing := _differing_days(old, new):
            for name in VERSIONED:
                self.tables[name] = index.without(self.tables[name], calendar, differing)
                if (rows := new[name].filter(index.on_days(differing))).height:
                    self.tables[name].append(
                        index.entry(self.transaction.put(name, rows), calendar, differing)
                    )
            self.versioned_days += len(differing)
            self.new.add(_what_is_new(old, new, plan.layout.calendar.timezone))
            self._reconcile(plan, first, last, new["diagnoses"].lazy())
        self.kept_days |= kept
        counts = ~pl.col("day").is_in(list(kept))
        return outcome.suspects._replace(
            runs=outcome.suspects.runs.filter(counts), dark=outcome.suspects.dark.filter(counts)
        )

    def add(
        self, plan: Plan, first: int, last: int, outcome: Encoded, is_news: bool = True
    ) -> None:
        """Store rows that have no earlier version."""
        slots = plan.grid(first, last).slots
        days = (
            range(first, last + 1)
            if "anomalies" in outcome.tables
            else set((slots.day + first).tolist())
        )
        for name in outcome.tables.keys() & VERSIONED:
            for data in outcome.tables[name]:
                key = self.transaction.put(name, data)
                self.tables[name].append(index.entry(key, plan.layout.calendar.name, days))
        if is_news:
            self.versioned_days += len(set(slots.day.tolist()))
            self.new.add(replace(outcome.tally, gaps=Counter()))

    def _reconcile(self, plan: Plan, first: int, last: int, diagnoses: pl.LazyFrame) -> None:
        calendar, days = plan.layout.calendar.name, range(first, last + 1)
        old = self.ledger.read(calendar, days)
        listed = plan.life(first, last) != NOT_LISTED
        rows = reconcile(old, diagnoses, plan.named_series, plan.grid(first, last), listed)
        self.new.gaps.update(
            by_status(newly_stated(self.ledger.write(calendar, days, rows, old), old).lazy())
        )


def _keeping_deleted(old: Frames, new: Frames, deleted: Deleted) -> tuple[Frames, set[int]]:
    """An instrument-day that would lose bars or answers with a deleted file stays as it was."""
    both = old["coverage"].join(new["coverage"], SERIES_DAY, suffix="_now")
    loses_answers = (pl.col("unknown_now") > pl.col("unknown")) & (
        pl.col("present_now") <= pl.col("present")
    )
    losses = (
        both.filter(loses)
        .join(gone, "session_date")
        .filter((folded(pl.col("instrument")) == pl.col("key")).fill_null(True))
        for loses, gone in (
            (pl.col("present_now") < pl.col("present"), deleted.bars),
            (loses_answers, deleted.activity),
        )
    )
    kept = pl.concat(losses).select(SERIES_DAY).unique()
    if kept.is_empty():
        return new, set()
    days = set(kept["session_date"].to_physical())
    merged = {
        name: pl.concat(
            [new[name].join(kept, SERIES_DAY, "anti"), old[name].join(kept, SERIES_DAY, "semi")]
        )
        for name in VERSIONED
        if name != "grid"
    }
    return merged | {
        "grid": pl.concat([new["grid"], old["grid"].filter(index.on_days(days))]).unique()
    }, days


def _differing_days(old: Mapping[str, pl.DataFrame], new: Mapping[str, pl.DataFrame]) -> set[int]:
    def digests(tables: Mapping[str, pl.DataFrame], name: str) -> set[tuple[int, int]]:
        rows = tables[name].drop("knowledge_time", strict=False)
        hashes = pl.DataFrame({"day": rows["session_date"].to_physical(), "hash": rows.hash_rows()})
        return set(hashes.unique().group_by("day").agg(pl.col("hash").bitwise_xor()).iter_rows())

    return {day for name in VERSIONED for day, _ in digests(old, name) ^ digests(new, name)}


def _what_is_new(old: Frames, new: Frames, zone: str) -> Tally:
    """Instrument-days seen for the first time, slots whose class changed, and further anomalies."""
    first_seen = new["coverage"].join(old["coverage"], SERIES_DAY, "anti")
    changes = changed_runs(
        old["diagnoses"],
        new["diagnoses"],
        new["coverage"].join(old["coverage"], SERIES_DAY, "semi"),
    )
    still_absent = changes.drop_nulls("row")
    reclassed = new["diagnoses"][still_absent["row"]].with_columns(
        still_absent.select("start", "end", "slot_count")
    )
    diagnoses = pl.concat([new["diagnoses"].join(first_seen, SERIES_DAY, "semi"), reclassed])
    by_kind = [
        tables["anomalies"].group_by(*SERIES_DAY, "kind").agg(pl.col("bar_count").sum())
        for tables in (new, old)
    ]
    further = by_kind[0].join(by_kind[1], [*SERIES_DAY, "kind"], "left", suffix="_before")
    further = further.with_columns(
        (pl.col("bar_count") - pl.col("bar_count_before").fill_null(0)).clip(0)
    )
    tally = recount(diagnoses.lazy(), first_seen.lazy(), further.lazy(), zone)
    arrived = int(changes.filter(pl.col("after") == "present")["slot_count"].sum())
    missing = int(reclassed.filter("expected")["slot_count"].sum())
    tally.slots["present"] += arrived
    tally.totals.update(expected=arrived + missing, missing=missing)
    return tally
