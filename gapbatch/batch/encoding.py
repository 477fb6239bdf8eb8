"""A worker's task: from a partition to its tables, as Parquet parts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from gapbatch.core.workers import both
from gapbatch.incidents.losses import session_losses
from gapbatch.incidents.suspects import find_suspects, suspects_table
from gapbatch.ledger.rules import count_statuses
from gapbatch.pipeline import tables
from gapbatch.pipeline.anomalies import find_anomalies
from gapbatch.pipeline.coverage import count_slots
from gapbatch.pipeline.daily import daily_table
from gapbatch.pipeline.gaps import gaps_table, largest_gaps
from gapbatch.pipeline.partition import Outcome, diagnose_partition
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.pipeline.presence import Overlapping
from gapbatch.pipeline.tally import Tally, tally_of
from gapbatch.store import parts


class Encoded(NamedTuple):
    """A partition's outcome, with each table that has rows as Parquet parts, `suspects` too."""

    tables: dict[str, list[bytes]]
    tally: Tally


def encode_partition(plan: Plan, partition: Partition, with_gaps: bool) -> Encoded | Overlapping:
    """`with_gaps` adds the ledger as first seen. A store keeps its own."""
    outcome = diagnose_partition(plan, partition)
    if isinstance(outcome, Overlapping):
        return outcome
    findings = partial(_findings, plan, partition, outcome)
    follow_ups = partial(_follow_ups, plan, outcome, with_gaps)
    return joined(both(findings, follow_ups, partition.has_spare_cores))


def _findings(plan: Plan, partition: Partition, outcome: Outcome) -> Encoded:
    """What became of every slot and every bar."""
    grid, days, presence = outcome.grid, outcome.days, outcome.presence
    timeline, activities, steps, states = outcome.decisions
    anomalies = find_anomalies(plan, grid, days, presence, timeline, activities)
    found = {
        "diagnoses": tables.diagnoses_table(plan, grid, outcome.diagnoses, states),
        "coverage": tables.coverage_table(plan, count_slots(days, steps, states, presence, grid)),
        "anomalies": tables.anomalies_table(plan, anomalies, partition.files),
        "grid": tables.grid_table(grid),
    }
    largest = largest_gaps(plan, grid, outcome.gaps)
    tally = tally_of({name: table.lazy() for name, table in found.items()}, largest)
    for activity in activities:
        tally.cover(activity.source, activity.spans)
    for series, spacing in outcome.shapes.coarse.head(1).iter_rows():
        tally.coarse[plan.series.item(series, "instrument")] = spacing
    if partition.volumes is not None:
        found["daily"] = daily_table(plan, partition, outcome, found["coverage"])
    return _encoded(found, tally)


def _follow_ups(plan: Plan, outcome: Outcome, with_gaps: bool) -> Encoded:
    """What incidents and refetches start from."""
    suspects, tally = find_suspects(outcome), Tally()
    found = {
        "suspects": suspects_table(plan, suspects),
        "losses": session_losses(plan, outcome, suspects),
    }
    if with_gaps and outcome.gaps.height:
        found["gaps"] = gaps_table(plan, outcome.grid, outcome.gaps)
        tally.gaps = count_statuses(found["gaps"].lazy())
    return _encoded(found, tally)


def _encoded(found: Mapping[str, pl.DataFrame], tally: Tally) -> Encoded:
    return Encoded({name: [parts.encode(t)] for name, t in found.items() if t.height}, tally)


def joined(shares: Sequence[Encoded]) -> Encoded:
    """Shares of the same days, and so of one grid."""
    whole = Encoded({}, Tally())
    for share in shares:
        whole.tally.add(share.tally)
        for name, encoded in share.tables.items():
            whole.tables[name] = encoded if name == "grid" else whole.tables.get(name, []) + encoded
    return whole
