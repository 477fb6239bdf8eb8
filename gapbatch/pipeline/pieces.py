"""Diagnosed runs in the form that the tables are made from."""

from typing import NamedTuple

import numpy as np

from gapbatch.calendars.grid import Grid
from gapbatch.core import columns
from gapbatch.core.spans import Array, Spans
from gapbatch.core.vocabulary import BAR_STATES, CLASSES, LEDGER_CLASSES
from gapbatch.pipeline.absence import Absence
from gapbatch.pipeline.hints import HINT, NO_HINT
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.situations import Diagnosed

_UNEXPLAINED = np.array([name in LEDGER_CLASSES for name in CLASSES])


class Pieces(NamedTuple):
    """Runs of slots in one situation. `parent` is the whole absence that each belongs to."""

    series: Array
    unit: Array
    slots: Spans
    lengths: Array
    parent: Array
    situation: Array
    classification: Array
    hint: Array
    expected: Array

    def take(self, rows: Array) -> "Pieces":
        return Pieces(*(column.take(rows) for column in self))  # type: ignore[arg-type]

    def unexplained(self) -> "Pieces":
        """The pieces that open ledger rows."""
        mask = _UNEXPLAINED.take(self.classification) & self.expected
        return self if mask.all() else self.take(np.flatnonzero(mask))


def make_pieces(grid: Grid, absence: Absence, diagnosed: Diagnosed, run_hints: Array) -> Pieces:
    parent, situation, situations = diagnosed.parent, diagnosed.situation, diagnosed.situations
    unit = absence.unit.take(parent)
    series = unit // grid.day_count if grid.day_count > 1 else unit
    base = series * grid.slot_count
    hint, expected = run_hints.take(parent), absence.expected.take(parent)
    # A row that is there but invalid says nothing about how the instrument trades.
    doubted = situations.statuses[0] == BAR_STATES.index("unknown")
    for code, holds in ((HINT["input_edge"], situations.at_edge), (NO_HINT, doubted)):
        if holds.any():
            hint[holds.take(situation) & expected] = code
    if situations.before_first_bar.any():
        hint[situations.before_first_bar.take(situation)] = HINT["before_first_bar"]
    slots = Spans(diagnosed.keys.lo - base, diagnosed.keys.hi - base)
    return Pieces(
        series,
        unit,
        slots,
        slots.lengths,
        parent,
        situation,
        situations.classification.take(situation),
        hint,
        expected,
    )


def series_columns(plan: Plan, series: Array, day: Array | int) -> dict[str, columns.Cells]:
    """The columns that every table starts with."""
    named = {name: texts.at(series) for name, texts in plan.series_texts.items()}
    return named | {"session_date": day}
