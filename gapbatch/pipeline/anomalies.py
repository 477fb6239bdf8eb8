"""The anomalies table: bars that exist but deserve suspicion."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gapbatch.bars.validity import TRADED
from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import CLOSED
from gapbatch.core.spans import (
    NOTHING,
    Array,
    Spans,
    between,
    complement,
    groups,
    intersect,
    true_spans,
    union,
)
from gapbatch.core.vocabulary import ANOMALY_KINDS
from gapbatch.evidence import verdicts
from gapbatch.evidence.activity import Activity
from gapbatch.evidence.statements import EXCEPTION, LAYER_INDEX
from gapbatch.evidence.timeline import Timeline
from gapbatch.pipeline.plan import NOT_LISTED, Plan
from gapbatch.pipeline.presence import Finding, Presence, Rows


class Anomalies(NamedTuple):
    kind: Array
    series: Array
    day: Array
    start: Array
    end: Array
    bars: Array
    file: Array

    def take(self, rows: Array | slice) -> "Anomalies":
        return Anomalies(*(column[rows] for column in self))


def find_anomalies(
    plan: Plan,
    grid: Grid,
    presence: Presence,
    in_slots: Spans,
    timeline: Timeline,
    activities: Sequence[Activity],
    life: Array,
) -> Anomalies:
    """`in_slots` holds the slots of each of the present bars' rows."""
    bars = presence.bars
    findings = [
        *presence.findings,
        *_outside(bars, in_slots, grid, life),
        *_against_evidence(plan, bars, in_slots, grid, timeline, activities),
    ]
    parts = [_timed(finding, grid) for finding in findings if len(finding.block)]
    found = Anomalies(*map(np.concatenate, zip(*parts, _misplaced(presence, grid), strict=True)))
    return (
        _merged(found._replace(file=plan.distinct_files[0][found.file]), grid)
        if len(found.kind)
        else found
    )


def _outside(bars: Rows, in_slots: Spans, grid: Grid, life: Array) -> Iterator[Finding]:
    stray = in_slots.lengths != bars.keys.lengths
    closed = true_spans(grid.slots.status == CLOSED)
    if len(closed.lo):
        base = np.arange(len(life))[:, None] * grid.slot_count
        stray[intersect(Spans(*((base + ends).ravel() for ends in closed)), in_slots)[2]] = True
    strays = bars.take(np.flatnonzero(stray))
    if (life == NOT_LISTED).any():
        series, day = np.nonzero(life == NOT_LISTED)
        base = series * grid.cell_count
        unlisted = union(Spans(base + grid.day_cells[day], base + grid.day_cells[day + 1]))
        keys, _, row = intersect(unlisted, bars.keys)
        yield Finding("outside_lifetime", keys, bars.block[row])
        keys, row, _ = intersect(strays.keys, complement(unlisted, len(life) * grid.cell_count))
        strays = strays.take(row)._replace(keys=keys)
    if len(strays.block):
        idle = np.ones(grid.cell_count, bool)
        idle[grid.slot_cells[grid.slots.status != CLOSED]] = False
        base = strays.keys.lo // grid.cell_count * grid.cell_count
        cells, row, _ = intersect(
            Spans(strays.keys.lo - base, strays.keys.hi - base), true_spans(idle)
        )
        yield Finding(
            "outside_session", Spans(cells.lo + base[row], cells.hi + base[row]), strays.block[row]
        )


def _against_evidence(
    plan: Plan,
    bars: Rows,
    in_slots: Spans,
    grid: Grid,
    timeline: Timeline,
    activities: Sequence[Activity],
) -> Iterator[Finding]:
    def says_exception(*layers: str) -> Array:
        indices = [LAYER_INDEX[layer] for layer in layers]
        holds: Array = np.logical_or.reduce(
            [verdicts.status_table()[i, timeline.said[i]] == EXCEPTION for i in indices]
        )
        return holds

    def steps_where(pieces: Array) -> Spans:
        at = np.flatnonzero(pieces.take(timeline.pieces)) if pieces.any() else NOTHING
        ends = np.where(
            at + 1 < len(timeline.steps),
            timeline.steps.take(at + 1, mode="clip"),
            plan.series.height * grid.slot_count,
        )
        return Spans(timeline.steps[at], ends)

    def finding(kind: str, slots: Spans, rows: Array) -> Finding:
        real = slots.lengths > 0
        series, slot = np.divmod(slots.lo[real], max(grid.slot_count, 1))
        pieces, part, _ = intersect(Spans(slot, slot + slots.lengths[real]), grid.stretches)
        lo = series[part] * grid.cell_count + grid.slot_cells[pieces.lo]
        return Finding(kind, Spans(lo, lo + pieces.lengths), bars.block[rows[real][part]])

    for kind, layers in (("during_halt", ["halt"]), ("during_outage", ["heartbeat", "sequence"])):
        slots, _, rows = intersect(steps_where(says_exception(*layers)), in_slots)
        yield finding(kind, slots, rows)
    if bars.kind.any():
        quiet = np.flatnonzero(bars.kind != TRADED)
        quiet = quiet[plan.reports_volume[bars.keys.lo[quiet] // grid.cell_count]]
        said = timeline.said[LAYER_INDEX["activity"]] & verdicts.STRONG_EXCEPTION > 0
        traded = [steps_where(said), *(a.traded for a in activities if plan.settings.independent)]
        slots, rows, _ = intersect(
            in_slots.take(quiet), union(Spans(*map(np.concatenate, zip(*traded, strict=True))))
        )
        yield finding("contradicts_trades", slots, quiet[rows])


def _timed(finding: Finding, grid: Grid) -> Anomalies:
    series, lo = np.divmod(finding.keys.lo, grid.cell_count)
    cells, row, day = intersect(Spans(lo, lo + finding.keys.lengths), between(grid.day_cells))
    bars = cells.lengths if finding.counts is None else finding.counts[row]
    kind = np.full(len(row), ANOMALY_KINDS.index(finding.kind))
    start, end = grid.cell_times.lo[cells.lo], grid.cell_times.hi[cells.hi - 1]
    return Anomalies(kind, series[row], day, start, end, bars, finding.block[row])


def _misplaced(presence: Presence, grid: Grid) -> Anomalies:
    rows, size = presence.misplaced, grid.layout.size
    start = rows.stamp - rows.closes * (size - 1)
    day = np.searchsorted(grid.day_bounds, rows.stamp, "right") - 1
    return Anomalies(
        presence.misplaced_kind, rows.series, day, start, start + size, rows.count, rows.block
    )


def _merged(found: Anomalies, grid: Grid) -> Anomalies:
    """Join neighbours of one kind, day and file, however the file was cut into pieces."""
    found = found.take(np.lexsort((found.start, found.file, found.kind, found.series)))
    same = np.logical_and.reduce(
        [c[1:] == c[:-1] for c in (found.kind, found.series, found.day, found.file)]
    )
    whole_bars = (found.end - found.start)[:-1] % grid.layout.size == 0
    rows = groups(same & whole_bars & (found.start[1:] == found.end[:-1]), len(found.kind))
    return found.take(rows.lo)._replace(
        end=found.end[rows.hi - 1], bars=np.add.reduceat(found.bars, rows.lo, dtype=np.int64)
    )
