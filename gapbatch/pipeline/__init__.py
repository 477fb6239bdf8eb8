"""The pipeline: one pure function from a plan and a partition to tables."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gapbatch.core.spans import union
from gapbatch.evidence.activity import read_activity
from gapbatch.evidence.timeline import build_timeline
from gapbatch.incidents.suspects import Suspects, find_suspects
from gapbatch.pipeline import tables
from gapbatch.pipeline.absence import expected_runs, find_absence, slot_keys, without_empty
from gapbatch.pipeline.anomalies import find_anomalies
from gapbatch.pipeline.coverage import count_units
from gapbatch.pipeline.gaps import first_seen, gaps_table, merged_gaps
from gapbatch.pipeline.hints import NO_HINT, Census, count_absences, read_shapes
from gapbatch.pipeline.pieces import make_pieces
from gapbatch.pipeline.plan import EXPECTED, Partition, Plan
from gapbatch.pipeline.presence import Contested, find_presence
from gapbatch.pipeline.situations import diagnose_runs
from gapbatch.pipeline.tally import Tally, make_tally

_PART_ROWS = 150_000


class Outcome(NamedTuple):
    # The parts that have rows, by table. Each is built only when asked for, to bound memory.
    tables: list[tuple[str, Callable[[], pa.Table]]]
    tally: Tally
    suspects: Suspects


def diagnose_partition(plan: Plan, partition: Partition) -> Outcome | Contested:
    grid, life = plan.grid(*partition.days), plan.life(*partition.days)
    presence = find_presence(plan, partition, grid)
    if isinstance(presence, Contested):
        return presence
    in_slots = slot_keys(presence.bars.keys, grid)
    absence = find_absence(in_slots, grid, life)
    timeline = build_timeline(partition.claims, grid, plan.group, plan.group_count)
    activities = [read_activity(rows, grid) for rows in partition.activity]
    doubted = union(without_empty(slot_keys(presence.doubted, grid)))
    diagnosed = diagnose_runs(plan, partition, grid, absence, doubted, timeline, activities, life)
    anomalies = find_anomalies(plan, grid, presence, in_slots, timeline, activities, life)

    missing, rows = expected_runs(absence, grid, plan.group)
    census = partition.census or count_absences(
        missing, grid, life == EXPECTED, plan.group, plan.group_count
    )
    shapes = read_shapes(missing, grid, life == EXPECTED, census)
    hints = np.full(len(absence.unit), NO_HINT, np.int8)
    hints[rows] = shapes.hint
    pieces = make_pieces(grid, absence, diagnosed, hints)
    unexplained = pieces.unexplained()
    gaps = first_seen(plan, grid, merged_gaps(unexplained))
    coverage = count_units(grid, life, presence, pieces)

    def slices(count: int) -> list[slice]:
        return [slice(start, start + _PART_ROWS) for start in range(0, count, _PART_ROWS)]

    parts: list[tuple[str, Callable[[], pa.Table]]] = [
        *(
            (
                "diagnoses",
                partial(tables.diagnoses_table, plan, grid, pieces, diagnosed.situations, rows),
            )
            for rows in slices(len(pieces.unit))
        ),
        *(
            ("gaps", partial(gaps_table, plan, grid, gaps, rows))
            for rows in slices(len(gaps.state))
        ),
        *(
            (
                "anomalies",
                partial(tables.anomalies_table, plan, anomalies.take(rows), grid.first_day),
            )
            for rows in slices(len(anomalies.kind))
        ),
    ]
    if coverage.by_class.any():
        parts.append(("coverage", partial(tables.coverage_table, plan, grid, life, coverage)))
    if grid.slot_count:
        parts.append(("grid", partial(tables.grid_table, grid)))
    tally = make_tally(
        plan, grid, coverage, diagnosed.situations, unexplained, gaps, anomalies, activities
    )
    for unit, spacing in zip(*(column[:1].tolist() for column in shapes.coarse), strict=True):
        tally.coarse[plan.series[unit // grid.day_count, "instrument"]] = spacing
    return Outcome(parts, tally, find_suspects(plan, grid, unexplained, shapes, absence.expected))


def take_census(plan: Plan, partition: Partition) -> Census | Contested:
    """How many of the partition's series lack each slot."""
    grid, life = plan.grid(*partition.days), plan.life(*partition.days)
    presence = find_presence(plan, partition, grid)
    if isinstance(presence, Contested):
        return presence
    absence = find_absence(slot_keys(presence.bars.keys, grid), grid, life)
    missing, _ = expected_runs(absence, grid, plan.group)
    return count_absences(missing, grid, life == EXPECTED, plan.group, plan.group_count)
