"""The pipeline's stages, in order."""

from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core.workers import both
from gapbatch.evidence.activity import Activity, read_activity
from gapbatch.evidence.timeline import Timeline, build_timeline
from gapbatch.ledger import rows
from gapbatch.ledger.rules import POLICY_HINTS
from gapbatch.pipeline.absences import find_absences
from gapbatch.pipeline.census import take_census
from gapbatch.pipeline.diagnoses import diagnose_absences
from gapbatch.pipeline.hints import Shapes, read_shapes
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.pipeline.presence import Overlapping, Presence, find_presence
from gapbatch.pipeline.states import decide_states
from gapbatch.pipeline.steps import find_steps


class Decisions(NamedTuple):
    """What the evidence says, and the ladder's answers."""

    timeline: Timeline
    activities: list[Activity]
    steps: pl.DataFrame
    states: pl.DataFrame


class Outcome(NamedTuple):
    """What a partition's tables are made of."""

    grid: Grid
    days: pl.DataFrame
    presence: Presence
    shapes: Shapes
    decisions: Decisions
    diagnoses: pl.DataFrame
    # The diagnoses that open ledger rows, and the same merged into gaps.
    unexplained: pl.DataFrame
    gaps: pl.DataFrame


def diagnose_partition(plan: Plan, partition: Partition) -> Outcome | Overlapping:
    grid = plan.grid(*partition.days)
    days = plan.instrument_days(partition.series, *partition.days)
    presence = find_presence(plan, partition, grid)
    if isinstance(presence, Overlapping):
        return presence
    absences = find_absences(presence.slots, days, grid)

    def shaped() -> Shapes:
        census = take_census(absences, days, grid) if partition.census is None else partition.census
        return read_shapes(plan, absences, days, census, grid)

    def decided() -> Decisions:
        timeline = build_timeline(partition.statements, grid, days)
        activities = [read_activity(source, grid) for source in partition.activity]
        steps = find_steps(
            plan, grid, days, absences, presence, timeline, activities, partition.archived
        )
        return Decisions(timeline, activities, *decide_states(plan, steps, timeline, partition))

    shapes, decisions = both(shaped, decided, partition.has_spare_cores)
    diagnoses = diagnose_absences(shapes.absences, decisions.steps, decisions.states, days)
    unexplained = diagnoses.filter(rows.UNEXPLAINED)
    gaps = rows.merged(unexplained, POLICY_HINTS)
    return Outcome(grid, days, presence, shapes, decisions, diagnoses, unexplained, gaps)


def count_absences(plan: Plan, partition: Partition) -> pl.DataFrame | Overlapping:
    """The CENSUS of a shard, as a first pass: hints look across all the series."""
    grid = plan.grid(*partition.days)
    days = plan.instrument_days(partition.series, *partition.days)
    presence = find_presence(plan, partition, grid)
    if isinstance(presence, Overlapping):
        return presence
    return take_census(find_absences(presence.slots, days, grid), days, grid)
