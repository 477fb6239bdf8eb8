"""Loading the partitions of one plan, once everything that they need has been scanned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.runs import Runs, concatenate
from gapbatch.bars.scan import Scan
from gapbatch.batch.inputs import Survey
from gapbatch.batch.planning import renumbering, scanned_series
from gapbatch.calendars.grid import horizon
from gapbatch.calendars.schedule import day_start, schedule
from gapbatch.core.spans import Array, densify
from gapbatch.evidence.activity import ActivityRows, outermost
from gapbatch.evidence.statements import Claims, make_claims
from gapbatch.pipeline.plan import Partition, Plan


def next_bars(survey: Survey, plan: Plan, series: Array, after: Array) -> Array:
    numbers = renumbering(survey, plan)
    return extent.next_bars(survey.bars, plan.layout.calendar, numbers, series, after, plan.as_of)


def claims_of(survey: Survey, plan: Plan, evidence: pl.DataFrame) -> Claims:
    def ask(rows: pl.DataFrame) -> Array:
        return next_bars(survey, plan, rows["series"].to_numpy(), rows["start"].to_numpy())

    return make_claims(evidence, plan.series, plan.layout.calendar, ask)


class Loader:
    def __init__(self, survey: Survey, plan: Plan, evidence: pl.DataFrame, claims: Claims) -> None:
        self.survey, self.evidence, self.claims = survey, evidence, claims
        files = pl.Series([origin.file for origin in survey.bars.origins], dtype=pl.String)
        self.plan = replace(plan, files=files)
        self.renumber = renumbering(survey, plan)
        series = plan.series.select("key", twin=pl.int_range(pl.len(), dtype=pl.Int32))
        firsts = series.unique("key", keep="first")

        def twins(names: pl.DataFrame) -> Array:
            found = names.select("key").join(firsts, "key", "left", maintain_order="left")
            return found["twin"].fill_null(-1).to_numpy()

        self._twin = twins(series)
        self.activity_numbers = {
            purpose: twins(scanned_series(scan, plan.layout.calendar, None))
            for purpose, scan in survey.activity.items()
        }
        # Shared with narrowed loaders, which ask for the same days in turn.
        self._outermost: dict[str, tuple[tuple[int, int], Runs]] = {}

    def narrowed(self, rows: Array) -> "Loader":
        """A loader for the series with these numbers, in order."""
        number = np.full(self.plan.series.height + 1, -1)
        number[rows] = np.arange(len(rows))
        claims = self.claims._replace(series=number[self.claims.series])
        ours = claims.take((claims.series >= 0) | (self.claims.series < 0))
        loader = Loader(self.survey, self.plan.narrowed(rows), self.evidence, ours)
        loader._outermost = self._outermost
        return loader

    def load(self, first: int, last: int, contested: bool, with_activity: bool = True) -> Partition:
        calendar, bars = self.plan.layout.calendar, self.survey.bars
        start, end = self.plan.grid(first, last).cell_bounds[[0, -1]].tolist()
        overlap = (self.claims.start < end) & (self.claims.end >= start)
        claims = self.claims.take(np.flatnonzero(overlap))
        rows, row = densify(claims.row, self.evidence.height)
        scans = self.survey.activity.values() if with_activity else ()
        return Partition(
            days=(first, last),
            bars=bars.load(calendar, start, end, self.renumber),
            contested=bars.load(calendar, start, end, self.renumber, True) if contested else None,
            activity=tuple(self._activity(scan, first, last) for scan in scans),
            claims=claims._replace(row=row),
            evidence=self.evidence.select("evidence_id", "feed_session")[rows],
        )

    def _activity(self, scan: Scan, first: int, last: int) -> ActivityRows:
        plan, purpose = self.plan, scan.reading.purpose
        calendar, numbers = plan.layout.calendar, self.activity_numbers[purpose]
        margin = int(calendar.never_pauses)
        # A bar counts once it has ended. Trades after the cutoff were never read.
        widest = plan.layout._replace(size=max(scan.size, plan.layout.size))
        cutoff = plan.as_of + 1 if purpose == "trades" else horizon(widest, plan.as_of)
        times = (
            day_start(calendar, first - margin),
            min(day_start(calendar, last + 1 + margin), cutoff),
        )
        others = None
        if numbers.min(initial=0) < 0:
            if self._outermost.get(purpose, ((),))[0] != times:
                bounds = schedule(calendar, first - 1, last + 1).bounds
                batches = scan.batches(calendar, *times, np.zeros_like(numbers))
                self._outermost[purpose] = (
                    times,
                    concatenate([outermost(runs, bounds) for runs in batches]),
                )
            others = self._outermost[purpose][1]
        declared = self.survey.context.declared.get(purpose)
        known = np.isin(self._twin, numbers) if declared else self._twin[:0]
        runs = scan.load(calendar, *times, numbers)
        return ActivityRows(purpose, runs, others, scan.size, declared, known, self._twin)


def unmatched_sources(loaders: Sequence[Loader]) -> set[str]:
    """The sources of activity that have rows, but none of an instrument under diagnosis."""
    numbers = [item for loader in loaders for item in loader.activity_numbers.items()]
    matched = {source for source, ours in numbers if ours.max(initial=-1) >= 0}
    return {source for source, ours in numbers if len(ours)} - matched
