"""The pipeline: one pure function from a plan and a partition to tables."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gapbatch.evidence.activity import read_activity
from gapbatch.evidence.timeline import build_timeline
from gapbatch.grid import Grid
from gapbatch.hints import NO_HINT, Missing, Shapes, read_shapes
from gapbatch.pipeline import tables
from gapbatch.pipeline.absence import Absence, find_absence, slot_keys
from gapbatch.pipeline.anomalies import find_anomalies
from gapbatch.pipeline.gaps import gaps_table, merged_gaps
from gapbatch.pipeline.pieces import Pieces, make_pieces
from gapbatch.pipeline.presence import Contested, Presence, find_presence
from gapbatch.pipeline.situations import diagnose_runs
from gapbatch.pipeline.suspects import Suspects, find_suspects
from gapbatch.pipeline.tally import Tally, counts, largest_gaps, unsettled_layers
from gapbatch.plan import EXPECTED, Partition, Plan
from gapbatch.spans import Array, Spans, length_before, totals_by, union
from gapbatch.states import ANOMALY_KINDS, CLASSES, HINTS


class Outcome(NamedTuple):
    tables: dict[str, pa.Table]
    tally: Tally
    suspects: Suspects


def diagnose_partition(plan: Plan, partition: Partition) -> Outcome | Contested:
    grid = plan.grid(partition.first_day, partition.last_day)
    life = plan.life(partition.first_day, partition.last_day)
    presence = find_presence(plan, partition, grid)
    if isinstance(presence, Contested):
        return presence
    in_slots = slot_keys(presence.bars.keys, grid)
    absence = find_absence(_filled(in_slots), grid, life)
    timeline = build_timeline(partition.claims, grid, plan.group)
    activities = [read_activity(rows, grid) for rows in partition.activity]
    doubted = union(_filled(slot_keys(presence.doubted, grid)))
    diagnosed = diagnose_runs(plan, partition, grid, absence, doubted, timeline, activities, life)
    shapes, run_hints, run_of_parent = _shapes(plan, grid, absence, life)
    pieces = make_pieces(grid, absence, diagnosed, run_hints)
    anomalies = find_anomalies(plan, grid, presence, in_slots, timeline, activities, life)

    unexplained = pieces.unexplained()
    gaps = merged_gaps(unexplained)
    ledger, by_status = gaps_table(plan, grid, gaps)
    expected, missing, by_class = _unit_counts(grid, life, presence, pieces)
    expected_slots = pieces.slots.lengths * pieces.expected
    tally = Tally(
        totals=Counter(
            expected=int(expected.sum()),
            missing=int(missing.sum()),
            sessions=int(np.count_nonzero(np.diff(grid.expected_before[[0, *grid.day_slots.hi]]))),
        ),
        slots=counts(CLASSES, by_class.sum(axis=0)),
        gaps=Counter(by_status),
        anomalies=counts(ANOMALY_KINDS, totals_by(anomalies.kind, anomalies.bars, 0)),
        hints=counts(HINTS, totals_by(unexplained.hint + 1, unexplained.slots.lengths, 0)[1:]),
        unsettled=unsettled_layers(
            diagnosed.situations,
            totals_by(diagnosed.situation, expected_slots, len(diagnosed.situations.rung)),
        ),
        largest=largest_gaps(plan, grid, gaps),
        covered={
            a.source: (int(d.lo.min()), int(d.hi.max()))
            for a in activities
            for d in [a.days.take(a.days.lo < a.days.hi)]
            if len(d.lo)
        },
    )
    written = {
        "diagnoses": tables.diagnoses_table(plan, grid, pieces, diagnosed),
        "coverage": tables.coverage_table(plan, grid, life, expected, missing, by_class),
        "anomalies": tables.anomalies_table(plan, anomalies, grid.first_day),
        "gaps": ledger,
        "grid": tables.grid_table(grid),
    }
    return Outcome(written, tally, find_suspects(plan, grid, unexplained, shapes, run_of_parent))


def _filled(spans: Spans) -> Spans:
    filled = spans.lo < spans.hi
    return spans if filled.all() else spans.take(np.flatnonzero(filled))


def _shapes(
    plan: Plan, grid: Grid, absence: Absence, life: Array
) -> tuple[Shapes, Array, Array | None]:
    """The shapes of the expected runs, a hint for every run, and each run's index among the former."""
    rows = None if absence.expected.all() else np.flatnonzero(absence.expected)
    keys, unit = (
        (absence.keys, absence.unit)
        if rows is None
        else (absence.keys.take(rows), absence.unit[rows])
    )
    base = (unit // grid.day_count if grid.day_count > 1 else unit) * grid.slot_count
    runs = Missing(unit, Spans(keys.lo - base, keys.hi - base))
    shapes = read_shapes(runs, grid, life == EXPECTED, plan.group)
    if rows is None:
        return shapes, shapes.hint, None
    hints = np.full(len(absence.unit), NO_HINT, np.int8)
    hints[rows] = shapes.hint
    return shapes, hints, np.cumsum(absence.expected) - 1


def _unit_counts(
    grid: Grid, life: Array, presence: Presence, pieces: Pieces
) -> tuple[Array, Array, Array]:
    """For each instrument-day: its expected slots, its missing ones, and its slots by class."""
    lengths = pieces.slots.lengths
    by_class = totals_by(
        pieces.unit * len(CLASSES) + pieces.classification, lengths, life.size * len(CLASSES)
    )
    by_class = by_class.reshape(life.size, len(CLASSES))
    missing = by_class.sum(axis=1)
    unexpected = np.flatnonzero(~pieces.expected)
    missing -= totals_by(pieces.unit[unexpected], lengths[unexpected], life.size)
    unit_starts = (np.arange(len(life))[:, None] * grid.cell_count + grid.day_cells[:-1]).ravel()
    by_class[:, 0] = np.diff(
        length_before(presence.bars.keys, np.append(unit_starts, len(life) * grid.cell_count))
    )
    outside = presence.misplaced.take(
        presence.misplaced_kind == ANOMALY_KINDS.index("outside_session")
    )
    np.add.at(
        by_class[:, 0],
        outside.series * grid.day_count
        + np.searchsorted(grid.day_bounds, outside.stamp, "right")
        - 1,
        1,
    )
    per_day = grid.expected_before[grid.day_slots.hi] - grid.expected_before[grid.day_slots.lo]
    return ((life == EXPECTED) * per_day).ravel(), missing, by_class
