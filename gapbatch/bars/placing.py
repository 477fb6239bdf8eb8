"""Putting runs of stamps on the grid's cells."""

from typing import NamedTuple

import numpy as np

from gapbatch.bars.runs import NO_RUNS, Runs, concatenate
from gapbatch.calendars.grid import Grid
from gapbatch.core.spans import Array, Spans


class Placed(NamedTuple):
    """Runs with the cells that they fill, and single rows whose stamp names no cell."""

    runs: Runs
    cells: Spans
    misplaced: Runs


def place(runs: Runs, grid: Grid) -> Placed:
    """Place runs that lie within the grid."""
    size = grid.layout.size
    if not grid.uniform:
        return _place_singly(runs, grid)
    offset = runs.stamp - (grid.cell_bounds[0] + runs.closes * (size - 1))
    lo = offset // size
    regular = lo * size == offset
    if np.any(runs.step != size):
        regular &= (runs.step == size) | (runs.count == 1)
    if regular.all():
        return Placed(runs, Spans(lo, lo + runs.count), NO_RUNS)
    rest = _place_singly(runs.take(np.flatnonzero(~regular)), grid)
    placed = concatenate([runs.take(np.flatnonzero(regular)), rest.runs])
    lo = np.concatenate([lo[regular], rest.cells.lo])
    return Placed(placed, Spans(lo, lo + placed.count), rest.misplaced)


def cell_of(stamps: Array, grid: Grid) -> Array:
    return np.searchsorted(grid.cell_bounds, stamps, "right") - 1


def _place_singly(runs: Runs, grid: Grid) -> Placed:
    rows = runs.singles()
    cell = cell_of(rows.stamp, grid)
    start, end = grid.cell_times.take(cell)
    # Vendors stamp a clipped slot by the clock or by the part that trades.
    opens = grid.cell_times.lo.copy()
    opens[grid.slot_cells] = grid.slots.opens
    ends_it = (rows.stamp + 1 == end) | (rows.stamp + 1 == start + grid.layout.size)
    fits = np.where(rows.closes, ends_it, (rows.stamp == start) | (rows.stamp == opens[cell]))
    if fits.all():
        return Placed(rows, Spans(cell, cell + 1), NO_RUNS)
    return Placed(rows.take(fits), Spans(cell[fits], cell[fits] + 1), rows.take(~fits))
