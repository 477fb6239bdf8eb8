"""Counts for each instrument-day. A unit is series * day count + day."""

from typing import NamedTuple

import numpy as np

from gapbatch.calendars.grid import Grid
from gapbatch.core.spans import Array, length_before, totals_by
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES
from gapbatch.pipeline.pieces import Pieces
from gapbatch.pipeline.plan import EXPECTED
from gapbatch.pipeline.presence import Presence


class Coverage(NamedTuple):
    expected: Array
    missing: Array
    # One row for each unit, one column for each class.
    by_class: Array


def count_units(grid: Grid, life: Array, presence: Presence, pieces: Pieces) -> Coverage:
    lengths, units = pieces.lengths, life.size
    cells = pieces.unit * len(CLASSES) + pieces.classification
    by_class = totals_by(cells, lengths, units * len(CLASSES)).reshape(units, len(CLASSES))
    unexpected = np.flatnonzero(~pieces.expected)
    missing = by_class.sum(axis=1) - totals_by(pieces.unit[unexpected], lengths[unexpected], units)
    by_class[:, CLASSES.index("present")] = _present(grid, len(life), presence)
    per_day = grid.expected_before[grid.day_slots.hi] - grid.expected_before[grid.day_slots.lo]
    return Coverage(((life == EXPECTED) * per_day).ravel(), missing, by_class)


def _present(grid: Grid, series: int, presence: Presence) -> Array:
    """Bars count as present wherever they lie, unless between the stamps of a session."""
    starts = (np.arange(series)[:, None] * grid.cell_count + grid.day_cells[:-1]).ravel()
    present = np.diff(
        length_before(presence.bars.keys, np.append(starts, series * grid.cell_count))
    )
    outside = presence.misplaced.take(
        presence.misplaced_kind == ANOMALY_KINDS.index("outside_session")
    )
    day = np.searchsorted(grid.day_bounds, outside.stamp, "right") - 1
    np.add.at(present, outside.series * grid.day_count + day, 1)
    return present
