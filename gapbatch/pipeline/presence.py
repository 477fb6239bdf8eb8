"""Which cells hold a valid bar, which are in doubt, and which rows deserve suspicion."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gapbatch.bars.placing import Placed, place
from gapbatch.bars.runs import Runs
from gapbatch.bars.validity import FILLER, INVALID
from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import CLOSED
from gapbatch.core.spans import (
    NO_SPANS,
    Array,
    Spans,
    complement,
    contains,
    covered_twice,
    equal_groups,
    intersect,
    is_sorted,
    union,
)
from gapbatch.core.vocabulary import ANOMALY_KINDS
from gapbatch.pipeline.plan import Partition, Plan


class Rows(NamedTuple):
    """Rows of bars, by their keys: series * cell count + cell."""

    keys: Spans
    kind: Array
    block: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(self.keys.take(rows), self.kind[rows], self.block[rows])


class Finding(NamedTuple):
    """Suspect rows of one kind. They count one for each cell, unless `counts` says otherwise."""

    kind: str
    keys: Spans
    block: Array
    counts: Array | None = None


class Presence(NamedTuple):
    # Sorted and disjoint.
    bars: Rows
    doubted: Spans
    findings: list[Finding]
    # Single rows between the grid's stamps, and the index of each one's anomaly kind.
    misplaced: Runs
    misplaced_kind: Array


class Contested(NamedTuple):
    """Rows that share a slot. Their values must be read before the partition can be diagnosed."""

    runs: Runs


def find_presence(plan: Plan, partition: Partition, grid: Grid) -> Presence | Contested:
    placed = place(partition.bars, grid)
    runs, rows = placed.runs, _rows(placed, grid)
    findings = []
    if rows.kind.any():
        filler = (rows.kind == FILLER) & plan.reports_volume.take(runs.series)
        for kind, mask in (("suspected_filler", filler), ("invalid", rows.kind == INVALID)):
            findings.append(Finding(kind, rows.keys.take(mask), rows.block[mask]))
        if plan.settings.fillers == "absent":
            runs, rows = runs.take(~filler), rows.take(~filler)
    order = None if is_sorted(rows.keys.lo) else np.argsort(rows.keys.lo, kind="stable")
    ordered = rows if order is None else rows.take(order)
    doubted = NO_SPANS
    if (ordered.keys.lo[1:] < ordered.keys.hi[:-1]).any():
        shared = covered_twice(ordered.keys)
        if partition.contested is None:
            return Contested(_clipped(runs, rows, shared, grid))
        ordered, doubted = _settled(plan, partition.contested, ordered, shared, grid, findings)
    if (invalid := ordered.kind == INVALID).any():
        doubted = union(Spans(*map(np.append, doubted, ordered.keys.take(invalid))))
        ordered = ordered.take(~invalid)
    return Presence(ordered, doubted, findings, *_misplaced(placed.misplaced, grid))


def _rows(placed: Placed, grid: Grid) -> Rows:
    base = placed.runs.series * np.int64(grid.cell_count)
    keys = Spans(placed.cells.lo + base, placed.cells.hi + base)
    return Rows(keys, placed.runs.kind, placed.runs.block)


def _clipped(runs: Runs, rows: Rows, shared: Spans, grid: Grid) -> Runs:
    parts, run, _ = intersect(rows.keys, shared)
    skipped = parts.lo - rows.keys.lo[run]
    runs = runs.take(run)
    return replace(runs, stamp=runs.stamp + skipped * grid.layout.size, count=parts.lengths)


def _settled(
    plan: Plan, contested: Runs, rows: Rows, shared: Spans, grid: Grid, findings: list[Finding]
) -> tuple[Rows, Spans]:
    """One row for each shared cell, and the cells whose valid rows disagree."""
    placed = place(contested, grid)
    key, values = _rows(placed, grid).keys.lo, placed.runs
    assert values.digest is not None and values.available is not None
    counted = contains(shared, key) & (values.kind != INVALID)
    if plan.settings.fillers == "absent":
        counted &= (values.kind != FILLER) | ~plan.reports_volume.take(values.series)
    valid = np.flatnonzero(counted)
    # Blocks are numbered in the order of reading, and the sort keeps the order within each.
    valid = valid[np.lexsort((values.block[valid], values.available[valid], key[valid]))]
    twins = equal_groups(key[valid])
    winner = valid[twins.hi - 1]
    rival = np.repeat(winner, twins.lengths)
    disagrees = (values.available[valid] == values.available[rival]) & (
        values.digest[valid] != values.digest[rival]
    )
    conflict = np.zeros(len(winner), bool)
    if plan.settings.duplicates == "agree":
        conflict[np.repeat(np.arange(len(winner)), twins.lengths)[disagrees]] = True
    winners = Rows(Spans(key[winner], key[winner] + 1), values.kind[winner], values.block[winner])
    for kind, mask in (
        ("duplicate", ~conflict & (twins.lengths > 1)),
        ("conflicting_duplicate", conflict),
    ):
        findings.append(
            Finding(kind, winners.keys.take(mask), winners.block[mask], twins.lengths[mask] - 1)
        )

    size = plan.series.height * grid.cell_count
    winners = winners.take(~conflict)
    parts, row, _ = intersect(rows.keys, complement(shared, size))
    keys = Spans(*map(np.append, parts, winners.keys))
    joined = Rows(
        keys, np.append(rows.kind[row], winners.kind), np.append(rows.block[row], winners.block)
    )
    doubted = intersect(shared, complement(winners.keys, size))[0]
    return joined.take(np.argsort(keys.lo, kind="stable")), doubted


def _misplaced(rows: Runs, grid: Grid) -> tuple[Runs, Array]:
    """Each distinct stamp once: off the grid within trading hours, else outside the session."""
    order = np.lexsort((rows.kind, rows.stamp, rows.series))
    rows = rows.take(order[equal_groups(rows.series[order], rows.stamp[order]).lo])
    trading = Spans(grid.slots.opens, grid.slots.end).take(grid.slots.status != CLOSED)
    off_grid, outside, invalid = map(
        ANOMALY_KINDS.index, ("off_grid", "outside_session", "invalid")
    )
    kind = np.where(contains(trading, rows.stamp), off_grid, outside)
    return rows, np.where(rows.kind == INVALID, invalid, kind)
