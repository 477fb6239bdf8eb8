"""The few gaps of a partition that may be, or be part of, an incident."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.calendars.grid import Grid
from gapbatch.core import arrays
from gapbatch.core.spans import Array, Spans, equal_groups, intersect, running_total, totals_by
from gapbatch.core.vocabulary import CLASSES
from gapbatch.pipeline import chance
from gapbatch.pipeline.hints import HINT, Shapes, dark_before, judged_before
from gapbatch.pipeline.pieces import Pieces
from gapbatch.pipeline.plan import Plan

# A run at a session's edge may continue in the next, so a milder one is kept.
_MILD = -3.0
# The slots that chances are judged on, those without a bar, the sessions, and those all but full.
TRACK_RECORD = ("judged", "missing", "sessions", "full_sessions")
_FULL, _HOLED = 0.02, 0.1
_OUTAGE = CLASSES.index("feed_outage")


class Suspects(NamedTuple):
    """Each table gives its rows' day, times, slots and class."""

    # One row for each run of one series; `judged` is its slots that count towards its chance.
    runs: pl.DataFrame
    # One row for each stretch in which a group went dark, with a list of the series affected.
    dark: pl.DataFrame
    # One row for each instrument-day with many unexplained slots, however scattered.
    holed: pl.DataFrame
    # For each of TRACK_RECORD, a count for each series.
    track_record: Array

    def without_days(self, days: list[int]) -> "Suspects":
        runs, dark, holed = (rows.filter(~pl.col("day").is_in(days)) for rows in self[:3])
        return Suspects(runs, dark, holed, self.track_record)


def find_suspects(
    plan: Plan, grid: Grid, pieces: Pieces, shapes: Shapes, expected: Array
) -> Suspects:
    """`pieces` are unexplained. `shapes` are of those of their parents that are `expected`."""
    if plan.layout.calendar.never_pauses:
        # A download from a market that never pauses starts and stops wherever it likes.
        pieces = pieces.take(np.flatnonzero(pieces.hint != HINT["input_edge"]))
    run = pieces.parent if expected.all() else (np.cumsum(expected) - 1).take(pieces.parent)
    at_edge = (shapes.at_start | shapes.at_end) & (shapes.chance < _MILD)
    unusual = (shapes.chance < chance.INCIDENT) | at_edge | (shapes.at_start & shapes.at_end)
    rows = np.flatnonzero(unusual.take(run) | (pieces.classification == _OUTAGE))
    judged, missing = shapes.judged, shapes.missing
    by_unit = np.array([judged, missing, judged > 0, (judged > 0) & (missing <= _FULL * judged)])
    return Suspects(
        _runs(plan, grid, pieces.take(rows), run[rows], shapes),
        _dark(plan, grid, pieces, shapes),
        _holed(grid, pieces, shapes),
        by_unit.reshape(len(TRACK_RECORD), -1, grid.day_count).sum(axis=2),
    )


def _holed(grid: Grid, pieces: Pieces, shapes: Shapes) -> pl.DataFrame:
    before = judged_before(grid)
    counted = (before.take(pieces.slots.hi) - before.take(pieces.slots.lo)) * (
        pieces.hint != HINT["input_edge"]
    )
    rows = equal_groups(pieces.unit)
    lost, unit = (
        np.diff(running_total(counted)[np.append(rows.lo, len(counted))]),
        pieces.unit[rows.lo],
    )
    holed = (lost >= _HOLED * shapes.judged[unit]) & (lost > 0)
    first, after = rows.take(holed)
    return pl.DataFrame(
        {
            "series": pieces.series[first],
            "day": unit[holed] % grid.day_count + grid.first_day,
            "start": grid.slots.start[pieces.slots.lo[first]],
            "end": grid.slots.end[pieces.slots.hi[after - 1] - 1],
            "slots": lost[holed],
            "judged": shapes.judged[unit[holed]],
            "classification": pieces.classification[(first + after) // 2],
        }
    )


def joined_shards(shards: Sequence[Suspects]) -> Suspects:
    """The suspects of consecutive shards of series, as those of one partition."""
    offsets = running_total(np.array([shard.track_record.shape[1] for shard in shards])).tolist()
    runs, dark, holed = (
        pl.concat(
            (
                getattr(s, name).with_columns(pl.col("series") + at)
                for s, at in zip(shards, offsets, strict=False)
            ),
            how="vertical_relaxed",
        )
        for name in ("runs", "dark", "holed")
    )
    whole = dark.group_by("group", "start").agg(
        pl.col("series").explode(),
        pl.col("slots").sum(),
        pl.exclude("series", "slots").get(pl.col("slots").arg_max()),
    )
    return Suspects(
        runs, whole.select(dark.columns), holed, np.hstack([shard.track_record for shard in shards])
    )


def _in_group(plan: Plan, grid: Grid, pieces: Pieces) -> Spans:
    if not plan.group.any():
        return pieces.slots
    base = plan.group.take(pieces.series) * grid.slot_count
    return Spans(pieces.slots.lo + base, pieces.slots.hi + base)


def _commonest(owner: Array, classification: Array, slots: Array, count: int) -> Array:
    weights = np.bincount(owner * len(CLASSES) + classification, slots, count * len(CLASSES))
    commonest: Array = weights.reshape(count, len(CLASSES)).argmax(axis=1)
    return commonest


def _runs(plan: Plan, grid: Grid, pieces: Pieces, run: Array, shapes: Shapes) -> pl.DataFrame:
    """What is left of each run once the slots that the whole market lost are taken out."""
    before = dark_before(shapes.dark, grid.slot_count, plan.group_count, shapes.dark.reported)
    keys, judged = _in_group(plan, grid, pieces), judged_before(grid)
    in_the_dark = before[keys.hi] - before[keys.lo]
    own = np.flatnonzero(in_the_dark < keys.lengths)
    pieces, run, in_the_dark = pieces.take(own), run[own], in_the_dark[own]
    slots = pieces.slots.lengths - in_the_dark
    counted = np.maximum(0, judged[pieces.slots.hi] - judged[pieces.slots.lo] - in_the_dark)
    rows = equal_groups(run)
    owner, first = np.repeat(np.arange(len(rows.lo)), rows.lengths), rows.lo
    length, unit = totals_by(owner, counted, len(first)), pieces.unit[first]
    return pl.DataFrame(
        {
            "series": pieces.series[first],
            "day": unit % grid.day_count + grid.first_day,
            "start": grid.slots.start[pieces.slots.lo[first]],
            "end": grid.slots.end[pieces.slots.hi[rows.hi - 1] - 1],
            "slots": totals_by(owner, slots, len(first)),
            "judged": length,
            "classification": _commonest(owner, pieces.classification, slots, len(first)),
            "hint": pieces.hint[first],
            "chance": chance.of_run(length, shapes.missing[unit], shapes.judged[unit]),
            "at_start": shapes.at_start[run[first]],
            "at_end": shapes.at_end[run[first]],
            "proven": totals_by(owner, pieces.classification == _OUTAGE, len(first)) > 0,
        }
    )


def _dark(plan: Plan, grid: Grid, pieces: Pieces, shapes: Shapes) -> pl.DataFrame:
    dark = shapes.dark
    base = dark.group * grid.slot_count
    stretches = Spans(dark.slots.lo + base, dark.slots.hi + base)
    overlaps, piece, stretch = intersect(_in_group(plan, grid, pieces), stretches)
    count, day = len(dark.group), grid.slots.day[dark.slots.lo]
    expected, order = grid.expected_before, np.argsort(stretch, kind="stable")
    pairs = order[equal_groups(stretch[order], pieces.series[piece[order]]).lo]
    offsets = running_total(np.bincount(stretch[pairs], minlength=count))
    series = pa.LargeListArray.from_arrays(
        arrays.to_arrow(offsets), arrays.to_arrow(pieces.series[piece[pairs]])
    )
    hint = np.zeros(count, np.int8)
    hint[stretch] = pieces.hint[piece]
    rows = pl.DataFrame(
        {
            "group": dark.group,
            "series": arrays.to_series(series),
            "day": day + grid.first_day,
            "start": grid.slots.start[dark.slots.lo],
            "end": grid.slots.end[dark.slots.hi - 1],
            "slots": totals_by(stretch, overlaps.lengths, count),
            "classification": _commonest(
                stretch, pieces.classification[piece], overlaps.lengths, count
            ),
            "hint": hint,
            "chance": dark.chance,
            "at_start": expected[dark.slots.lo] == expected[grid.day_slots.lo[day]],
            "at_end": expected[dark.slots.hi] == expected[grid.day_slots.hi[day]],
        }
    )
    return rows.filter(pl.Series((offsets[1:] > offsets[:-1]) & dark.reported))
