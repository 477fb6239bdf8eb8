"""Runs of candidate slots without a bar. Keys are series * slot count + slot."""

from typing import NamedTuple

import numpy as np

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import OPEN
from gapbatch.core.spans import Array, Spans, complement, cut, equal_groups, step_values
from gapbatch.pipeline.hints import Missing
from gapbatch.pipeline.plan import EXPECTED, NOT_LISTED


class Absence(NamedTuple):
    """Whole runs within one day, which are either all expected or not at all."""

    keys: Spans
    # series * day count + day
    unit: Array
    expected: Array


def slot_keys(cells: Spans, grid: Grid) -> Spans:
    """From the keys of cells to those of the slots among them. Some spans end up empty."""
    series = cells.lo // max(grid.cell_count, 1)
    cell_base, slot_base = series * grid.cell_count, series * grid.slot_count
    end = cells.hi - cell_base
    if len(end) and end.max() > grid.cell_count:
        # A merged span can run on into the next series.
        further, end = np.divmod(end, grid.cell_count)
        hi = grid.slots_before.take(end) + slot_base + further * grid.slot_count
    else:
        hi = grid.slots_before.take(end) + slot_base
    return Spans(grid.slots_before.take(cells.lo - cell_base) + slot_base, hi)


def without_empty(spans: Spans) -> Spans:
    filled = spans.lo < spans.hi
    return spans if filled.all() else spans.take(np.flatnonzero(filled))


def expected_runs(absence: Absence, grid: Grid, group: Array) -> tuple[Missing, Array | slice]:
    """The runs of expected slots, and which of the absence's rows they are."""
    rows = slice(None) if absence.expected.all() else np.flatnonzero(absence.expected)
    unit = absence.unit[rows]
    series = unit // grid.day_count if grid.day_count > 1 else unit
    base = series * grid.slot_count
    slots = in_group = Spans(absence.keys.lo[rows] - base, absence.keys.hi[rows] - base)
    if group.any():
        base = group.take(series) * grid.slot_count
        in_group = Spans(slots.lo + base, slots.hi + base)
    return Missing(unit, slots, in_group), rows


def find_absence(present: Spans, grid: Grid, life: Array) -> Absence:
    series = np.arange(len(life))[:, None]
    blocks = equal_groups(grid.slots.day, grid.slots.status == OPEN).lo
    starts = (series * grid.slot_count + blocks).ravel()
    runs = cut(complement(without_empty(present), len(life) * grid.slot_count), starts)[0]
    unit = step_values(runs.lo, starts, (series * grid.day_count + grid.slots.day[blocks]).ravel())
    alive = life[:, grid.slots.day[blocks]]
    expected = step_values(
        runs.lo, starts, ((alive == EXPECTED) & (grid.slots.status[blocks] == OPEN)).ravel()
    )
    if (alive == NOT_LISTED).any():
        listed = np.flatnonzero(life.ravel().take(unit) != NOT_LISTED)
        return Absence(runs.take(listed), unit[listed], expected[listed])
    return Absence(runs, unit, expected)
