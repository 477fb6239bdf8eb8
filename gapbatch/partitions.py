"""Cutting a plan's days into partitions of bounded size, and loading each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.scan import Scan
from gapbatch.calendars.schedule import day_start, schedule
from gapbatch.clock import DAY
from gapbatch.evidence.activity import ActivityRows
from gapbatch.evidence.claims import Claims, make_claims
from gapbatch.grid import horizon
from gapbatch.plan import Partition, Plan
from gapbatch.planning import renumbering, scanned_series
from gapbatch.spans import Array, densify, equal_groups, running_total
from gapbatch.survey import Survey

# A partition holds about this much of each, and at least one day.
BUDGET = {
    "runs": 500_000,
    "slots": 10_000_000,
    "cells": 1_000_000,
    "units": 200_000,
    "claims": 100_000,
}
DayRange = tuple[int, int]


def next_bars(survey: Survey, plan: Plan, series: Array, after: Array) -> Array:
    return extent.next_bars(
        survey.bars, plan.layout.calendar, renumbering(survey, plan), series, after, plan.as_of
    )


def claims_of(survey: Survey, plan: Plan, evidence: pl.DataFrame) -> Claims:
    def ask(rows: pl.DataFrame) -> Array:
        return next_bars(survey, plan, rows["series"].to_numpy(), rows["start"].to_numpy())

    return make_claims(evidence, plan.series, plan.layout.calendar, ask)


@dataclass
class Loader:
    """Makes the partitions of one plan, once everything that they need has been scanned."""

    survey: Survey
    plan: Plan
    evidence: pl.DataFrame
    claims: Claims
    renumber: Array = field(init=False)

    def __post_init__(self) -> None:
        files = pl.Series([origin.file for origin in self.survey.bars.origins], dtype=pl.String)
        self.plan = replace(self.plan, files=files)
        self.renumber = renumbering(self.survey, self.plan)
        series = self.plan.series.select("key", twin=pl.int_range(pl.len(), dtype=pl.Int32))
        firsts = series.unique("key", keep="first")
        self._twin = (
            series.select("key").join(firsts, "key", maintain_order="left")["twin"].to_numpy()
        )
        self._activity_numbers = {
            purpose: scanned_series(scan, self.plan.layout.calendar, None)
            .join(firsts, "key", "left", maintain_order="left")["twin"]
            .fill_null(series.height)
            .to_numpy()
            for purpose, scan in self.survey.activity.items()
        }

    def unmatched_sources(self) -> set[str]:
        """The activity sources that hold none of this plan's instruments."""
        numbers = self._activity_numbers.items()
        return {purpose for purpose, ours in numbers if len(ours) and ours.min() == len(self._twin)}

    def split(self, ranges: Sequence[DayRange]) -> Iterator[DayRange]:
        for first, last in ranges:
            if first <= last:
                share = running_total(
                    np.ceil(self._load_by_day(first, last) * 1000).astype(np.int64)
                )
                for lo, hi in zip(*equal_groups((share[1:] - 1) // 1000), strict=True):
                    yield first + int(lo), first + int(hi) - 1

    def _load_by_day(self, first: int, last: int) -> Array:
        """Each day's share of a partition's budget."""
        layout, series, claims = self.plan.layout, self.plan.series.height, self.claims
        days = schedule(layout.calendar, first, last)
        slots = np.bincount(
            days.day - first, np.ceil((days.end - days.start) / layout.size), last - first + 1
        )
        bars = self.survey.bars
        # Runs are taken apart where they do not step as the grid does.
        whole = self.plan.grid(first, min(last, first + 3)).uniform
        counters = [bars.contested[layout.calendar].runs_by_day] + [
            shelf.runs_by_day if whole or scan.reading.quantum else shelf.rows_by_day
            for scan in (bars, *self.survey.activity.values())
            for shelf in [scan.shelves[layout.calendar]]
        ]

        def per_day(rows: Array) -> Array:
            started = np.searchsorted(np.sort(claims.start[rows]), days.bounds[1:])
            return started - np.searchsorted(np.sort(claims.end[rows]), days.bounds[:-1])

        own, general = per_day(claims.series >= 0), per_day(claims.series < 0)
        loads = {
            "runs": np.array(
                [sum(counter[day] for counter in counters) for day in range(first, last + 1)]
            ),
            "slots": slots * series,
            "cells": DAY // layout.size,
            "units": series,
            "claims": own + general * (1 + np.minimum(own, series)),
        }
        share: Array = np.maximum.reduce(
            [np.broadcast_to(loads[name], len(slots)) / most for name, most in BUDGET.items()]
        )
        return share

    def load(self, first: int, last: int, contested: bool) -> Partition:
        calendar, bars = self.plan.layout.calendar, self.survey.bars
        start, end = self.plan.grid(first, last).cell_bounds[[0, -1]].tolist()
        claims = self.claims.take(
            np.flatnonzero((self.claims.start < end) & (self.claims.end >= start))
        )
        rows, row = densify(claims.row, self.evidence.height)
        return Partition(
            first_day=first,
            last_day=last,
            bars=bars.load(calendar, start, end, self.renumber),
            contested=bars.load(calendar, start, end, self.renumber, contested=True)
            if contested
            else None,
            activity=tuple(
                self._activity(scan, first, last) for scan in self.survey.activity.values()
            ),
            claims=claims._replace(row=row.astype(np.int64)),
            evidence=self.evidence.select("evidence_id", "feed_session")[rows],
        )

    def _activity(self, scan: Scan, first: int, last: int) -> ActivityRows:
        plan, purpose = self.plan, scan.reading.purpose
        calendar, numbers = plan.layout.calendar, self._activity_numbers[purpose]
        margin = int(calendar.never_pauses)
        # A bar counts once it has ended. Trades after the cutoff were never read.
        cutoff = (
            plan.as_of + 1
            if purpose == "trades"
            else horizon(plan.layout._replace(size=max(scan.size, plan.layout.size)), plan.as_of)
        )
        end = min(day_start(calendar, last + 1 + margin), cutoff)
        runs = scan.load(calendar, day_start(calendar, first - margin), end, numbers)
        declared = self.survey.context.declared.get(purpose)
        return ActivityRows(
            purpose,
            runs,
            scan.size,
            declared,
            np.isin(self._twin, numbers) if declared else self._twin[:0],
            self._twin,
        )
