"""The diagnoses, coverage, anomalies and grid tables of one partition."""

import numpy as np
import pyarrow as pa

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import OPEN
from gapbatch.core import columns, schemas
from gapbatch.core.spans import Array
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, HINTS, STATUS_FIELDS
from gapbatch.ladder.rungs import CLASSIFIER_VERSION, LADDER
from gapbatch.pipeline.anomalies import Anomalies
from gapbatch.pipeline.coverage import Coverage
from gapbatch.pipeline.pieces import Pieces, series_columns
from gapbatch.pipeline.plan import NOT_LISTED, Plan
from gapbatch.pipeline.situations import Situations

_LAYERS = list(dict.fromkeys(rung.layer for rung in LADDER))
_RUNG_LAYER = np.array([_LAYERS.index(rung.layer) for rung in LADDER], np.int8)


def diagnoses_table(
    plan: Plan, grid: Grid, pieces: Pieces, situations: Situations, part: slice
) -> pa.Table:
    situation = pieces.situation[part]
    lo, hi = pieces.slots.lo[part], pieces.slots.hi[part]

    def by_situation(codes: Array, words: tuple[str, ...] | list[str]) -> columns.Cells:
        if len(codes) and (codes == codes[0]).all():
            return words[codes[0]]
        return columns.coded(codes.take(situation), words)

    fields = zip(STATUS_FIELDS.items(), situations.statuses, strict=True)
    day = grid.slots.day.take(lo) if grid.day_count > 1 else 0
    cells = {
        **series_columns(plan, pieces.series[part], day + grid.first_day),
        "start": grid.slots.start.take(lo),
        "end": grid.slots.end.take(hi - 1),
        "slot_count": pieces.lengths[part],
        "classification": columns.coded(pieces.classification[part], CLASSES),
        "decisive_layer": by_situation(_RUNG_LAYER[situations.rung], _LAYERS),
        "reason": by_situation(situations.rung, [rung.reason for rung in LADDER]),
        "evidence_ids": columns.gathered_lists(*situations.evidence_ids, situation),
        "warnings": columns.gathered_lists(*situations.warnings, situation),
        "hint": columns.coded(pieces.hint[part], HINTS),
        **{field: by_situation(codes, words) for (field, words), codes in fields},
        "activity_independent": situations.independent.take(situation),
        "expected": pieces.expected[part],
        "feed_session": columns.Texts(situations.feed_session).at(situation),
        "calendar_version": plan.layout.calendar.version,
        "classifier_version": CLASSIFIER_VERSION,
        "knowledge_time": plan.as_of,
    }
    return columns.table(schemas.DIAGNOSES, len(situation), cells)


def coverage_table(plan: Plan, grid: Grid, life: Array, coverage: Coverage) -> pa.Table:
    """Days without a slot or a bar are left out."""
    expected, missing, by_class = coverage
    units = np.flatnonzero(by_class.any(axis=1))
    series, day = np.divmod(units, grid.day_count)
    cells = {
        **series_columns(plan, series, day + grid.first_day),
        "expected": expected[units],
        "missing": missing[units],
        **dict(zip(CLASSES, by_class[units].T, strict=True)),
        "listed": life.ravel()[units] != NOT_LISTED,
        "calendar_version": plan.layout.calendar.version,
    }
    return columns.table(schemas.COVERAGE, len(units), cells)


def anomalies_table(plan: Plan, found: Anomalies, first_day: int) -> pa.Table:
    """`found.file` indexes the plan's distinct files."""
    cells = {
        **series_columns(plan, found.series, found.day + first_day),
        "start": found.start,
        "end": found.end,
        "bar_count": found.bars,
        "file": plan.distinct_files[1].at(found.file),
        "kind": columns.coded(found.kind, ANOMALY_KINDS),
    }
    return columns.table(schemas.ANOMALIES, len(found.kind), cells)


def grid_table(grid: Grid) -> pa.Table:
    first, after = grid.stretches
    cells: dict[str, columns.Cells] = {
        "calendar_version": grid.layout.calendar.version,
        "session_date": grid.slots.day[first] + grid.first_day,
        "start": grid.slots.start[first],
        "end": grid.slots.end[after - 1],
        "slot_count": after - first,
        "expected": grid.slots.status[first] == OPEN,
    }
    return columns.table(schemas.GRID, len(first), cells)
