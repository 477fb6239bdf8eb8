"""Counts that add up across partitions, from which the summary is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import clock
from gapbatch.core.spans import Array, totals_by
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, HINTS, LAYERS
from gapbatch.evidence.activity import Activity
from gapbatch.evidence.statements import DOUBT, EXCEPTION
from gapbatch.pipeline.anomalies import Anomalies
from gapbatch.pipeline.coverage import Coverage
from gapbatch.pipeline.gaps import Gaps
from gapbatch.pipeline.pieces import Pieces
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.situations import Situations

LARGEST_GAPS = 5


@dataclass
class Tally:
    totals: Counter[str] = field(default_factory=Counter)
    slots: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str] = field(default_factory=Counter)
    anomalies: Counter[str] = field(default_factory=Counter)
    hints: Counter[str] = field(default_factory=Counter)
    # Expected slots that are unknown, by each layer that is silent on them.
    unsettled: Counter[str] = field(default_factory=Counter)
    largest: list[dict[str, Any]] = field(default_factory=list)
    # For trades and reference bars: the first and last instant that they cover.
    covered: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Instruments whose bars are wider than the run's, and how many slots wide.
    coarse: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        for counts in fields(self):
            if isinstance(ours := getattr(self, counts.name), Counter):
                ours.update(getattr(other, counts.name))
        ranked = sorted(
            self.largest + other.largest,
            key=lambda gap: (-gap["slots"], gap["start"], gap["instrument"]),
        )
        self.largest = ranked[:LARGEST_GAPS]
        self.coarse |= other.coarse
        for source, span in other.covered.items():
            start, end = self.covered.get(source, span)
            self.covered[source] = (min(start, span[0]), max(end, span[1]))


def make_tally(
    plan: Plan,
    grid: Grid,
    coverage: Coverage,
    situations: Situations,
    unexplained: Pieces,
    gaps: Gaps,
    anomalies: Anomalies,
    activities: Sequence[Activity],
) -> Tally:
    sessions = np.count_nonzero(np.diff(grid.expected_before[[0, *grid.day_slots.hi]]))
    slots = totals_by(unexplained.situation, unexplained.lengths, len(situations.rung))
    days = {
        source.source: source.days.take(source.days.lo < source.days.hi) for source in activities
    }
    return Tally(
        totals=counts(
            ("expected", "missing", "sessions"),
            np.array([coverage.expected.sum(), coverage.missing.sum(), sessions]),
        ),
        slots=counts(CLASSES, coverage.by_class.sum(axis=0)),
        gaps=Counter(dict(gaps.states.group_by("status").agg(pl.sum("rows")).iter_rows())),
        anomalies=counts(ANOMALY_KINDS, totals_by(anomalies.kind, anomalies.bars, 0)),
        hints=counts(HINTS, totals_by(unexplained.hint + 1, unexplained.lengths, 0)[1:]),
        unsettled=unsettled_layers(situations, slots),
        largest=largest_gaps(plan, grid, gaps.rows),
        covered={name: (int(t.lo.min()), int(t.hi.max())) for name, t in days.items() if len(t.lo)},
    )


def counts(names: Sequence[str], totals: Array) -> Counter[str]:
    return Counter({name: int(total) for name, total in zip(names, totals, strict=False) if total})


def unsettled_layers(situations: Situations, expected_slots: Array) -> Counter[str]:
    """`expected_slots` counts those of each situation."""
    slots = expected_slots * (situations.classification == CLASSES.index("unknown"))
    bar, *layers = situations.statuses
    absent = bar == 1
    silent = {
        layer.name: absent & (status == DOUBT) for layer, status in zip(LAYERS, layers, strict=True)
    }
    silent |= {
        "independence": absent & (layers[-1] <= EXCEPTION) & ~situations.independent,
        "bar": ~absent,
    }
    return counts(list(silent), np.array([slots[mask].sum() for mask in silent.values()]))


def largest_gaps(plan: Plan, grid: Grid, gaps: Pieces) -> list[dict[str, Any]]:
    lengths = gaps.lengths
    if not len(lengths):
        return []
    floor = np.partition(lengths, -min(LARGEST_GAPS, len(lengths)))[
        -min(LARGEST_GAPS, len(lengths))
    ]
    rows = np.flatnonzero(lengths >= floor)
    top = gaps.take(
        rows[np.lexsort((gaps.series[rows], gaps.slots.lo[rows], -lengths[rows]))[:LARGEST_GAPS]]
    )
    return [
        {
            "instrument": plan.series[int(series), "instrument"],
            "start": clock.iso(grid.slots.start[lo]),
            "end": clock.iso(grid.slots.end[hi - 1]),
            "slots": int(hi - lo),
            "classification": CLASSES[kind],
            "hint": HINTS[hint] if hint >= 0 else None,
            "timezone": plan.layout.calendar.timezone,
        }
        for series, lo, hi, kind, hint in zip(
            top.series, *top.slots, top.classification, top.hint, strict=True
        )
    ]
