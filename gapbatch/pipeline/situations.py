"""Cutting absent runs wherever the evidence changes, and running the ladder on what results.

Millions of runs share a few situations, so states and lineage are worked out once for each.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import OPEN, UNCOVERED
from gapbatch.core import arrays
from gapbatch.core.spans import (
    Array,
    Spans,
    cut,
    densify,
    equal_groups,
    expand,
    intersect,
    marked,
    running_total,
    step_values,
)
from gapbatch.core.vocabulary import ASSUMPTIONS, CLASSES, LAYERS, STATUS_FIELDS
from gapbatch.evidence import verdicts
from gapbatch.evidence.activity import Activity
from gapbatch.evidence.statements import BLANKET, DOUBT, LAYER_INDEX
from gapbatch.evidence.timeline import Timeline
from gapbatch.ladder.rungs import LADDER, deciding_rung
from gapbatch.pipeline.absence import Absence
from gapbatch.pipeline.plan import BARS_ID, BEFORE_FIRST_BAR, Partition, Plan

_PARTLY_HALTED = "Trading was halted for part of the slot."
_RUNG_CLASS = np.array([CLASSES.index(rung.classification) for rung in LADDER], np.int8)
_STATE_SHAPE = (*map(len, STATUS_FIELDS.values()), 2)
_HALT, _ACTIVITY = LAYER_INDEX["halt"], LAYER_INDEX["activity"]
# A run's variant: what is true of it beyond its piece of the timeline. Each raw source adds two
# bits.
_DOUBTED, _BEFORE_FIRST, _AT_EDGE, _SOURCE_SHIFT = 1, 2, 4, 3
_SOURCE_SAYS = np.array(
    [0, verdicts.SAYS_BLANKET, verdicts.SAYS_EXCEPTION, verdicts.SAYS_EXCEPTION], np.uint8
)


class Lists(NamedTuple):
    """A list of words for each situation."""

    offsets: Array
    codes: Array
    words: pl.Series


class Situations(NamedTuple):
    # Indices into each field's values, one row for each of STATUS_FIELDS.
    statuses: Array
    independent: Array
    rung: Array
    classification: Array
    before_first_bar: Array
    at_edge: Array
    evidence_ids: Lists
    warnings: Lists
    feed_session: pl.Series


class Diagnosed(NamedTuple):
    """Runs with one situation each. `parent` is the whole run that each was cut from."""

    keys: Spans
    parent: Array
    situation: Array
    situations: Situations


@cache
def _rung_of_state() -> Array:
    """The polars chain, run once over every state."""
    codes = np.indices(_STATE_SHAPE).reshape(len(_STATE_SHAPE), -1)
    fields = zip(STATUS_FIELDS.items(), codes, strict=False)
    states = pl.DataFrame([pl.Series(name, values).gather(code) for (name, values), code in fields])
    rungs = states.with_columns(activity_independent=pl.Series(codes[-1] > 0)).select(
        deciding_rung()
    )
    return rungs.to_series().to_numpy().astype(np.int8).reshape(_STATE_SHAPE)


def diagnose_runs(
    plan: Plan,
    partition: Partition,
    grid: Grid,
    absence: Absence,
    doubted: Spans,
    timeline: Timeline,
    activities: Sequence[Activity],
    life: Array,
) -> Diagnosed:
    # Of the many spans with trades, only the few that meet an absence matter.
    traded = [intersect(absence.keys, source.traded)[0] for source in activities]
    edges = _beyond_the_input(plan, grid)
    spans = [doubted, edges, *traded, *(s for a in activities for s in (a.covered, a.blurred))]
    keys, parent = cut(
        absence.keys, np.concatenate([timeline.steps, *(e for s in spans for e in s)])
    )
    variant = np.zeros(len(parent), np.uint8)
    for number, (source, trades) in enumerate(zip(activities, traded, strict=True)):
        quiet = marked(keys.lo, source.covered) & ~marked(keys.lo, source.blurred)
        says = np.maximum(quiet.view(np.uint8), 2 * marked(keys.lo, trades).view(np.uint8))
        variant |= says << _SOURCE_SHIFT + 2 * number
    if (life == BEFORE_FIRST_BAR).any():
        variant[(life.ravel() == BEFORE_FIRST_BAR).take(absence.unit).take(parent)] = _BEFORE_FIRST
    for flag, where in ((_DOUBTED, doubted), (_AT_EDGE, edges)):
        if len(where.lo):
            variant |= flag * marked(keys.lo, where).view(np.uint8)

    variants = int(variant.max(initial=0)) + 1
    code = step_values(keys.lo, timeline.steps, timeline.pieces * variants)
    code += variant
    used, situation = densify(code, len(timeline.slot) * variants)
    piece, variant = np.divmod(used, variants)
    situations = _situations(
        plan, partition, grid, timeline, activities, piece, variant.astype(np.uint8)
    )
    if ((situation[1:] == situation[:-1]) & (parent[1:] == parent[:-1])).any():
        same = equal_groups(situation, parent)
        keys, parent, situation = (
            Spans(keys.lo[same.lo], keys.hi[same.hi - 1]),
            parent[same.lo],
            situation[same.lo],
        )
    return Diagnosed(keys, parent, situation, situations)


def _beyond_the_input(plan: Plan, grid: Grid) -> Spans:
    """Slots before the input's first bar or after its last, where those set the window."""
    before = np.searchsorted(grid.slots.end, plan.edges[0], "right")
    after = np.searchsorted(grid.slots.start, plan.edges[1], "right")
    slots = Spans(np.array([0, after]), np.array([before, grid.slot_count]))
    base = np.arange(plan.series.height)[:, None] * grid.slot_count
    return Spans(*((base + ends).ravel() for ends in slots.take(slots.lengths > 0)))


def _situations(
    plan: Plan,
    partition: Partition,
    grid: Grid,
    timeline: Timeline,
    activities: Sequence[Activity],
    piece: Array,
    variant: Array,
) -> Situations:
    said, slot = timeline.said[:, piece], timeline.slot[piece]
    everywhere = np.ones(len(piece), bool)
    cited = {BARS_ID: everywhere, plan.layout.calendar.evidence_id: everywhere}
    if plan.layout.rival:
        cited.setdefault(plan.layout.rival.evidence_id, grid.rival_status[slot] != UNCOVERED)
    for number, source in enumerate(activities):
        says = _SOURCE_SAYS[variant >> _SOURCE_SHIFT + 2 * number & 3]
        said[_ACTIVITY] |= says | (
            says * verdicts.STRONG_BLANKET if plan.settings.independent else 0
        )
        cited[f"input:{source.source}"] = says > 0
    status = verdicts.status_table()[np.arange(len(LAYERS))[:, None], said]
    before_first_bar = (variant & _BEFORE_FIRST > 0) & (grid.slots.status[slot] == OPEN)
    status[0, before_first_bar] = DOUBT

    warned: dict[str, Array] = {}
    for name in plan.settings.assume:
        layers = [LAYER_INDEX[layer] for layer in ASSUMPTIONS[name]]
        silent = verdicts.is_silent(said[layers])
        status[layers] = np.where(silent, BLANKET, status[layers])
        cited[f"assume:{name}"] = warned[f"Assumed, not observed: {name}."] = np.logical_or.reduce(
            silent
        )
    warned[_PARTLY_HALTED] = (said[_HALT] & verdicts.PARTLY_HALTED > 0) & (status[_HALT] == BLANKET)

    independent = verdicts.is_independent(said[_ACTIVITY], status[_ACTIVITY])
    statuses = np.vstack([1 + (variant & _DOUBTED).astype(np.int8), status])
    rung = _rung_of_state()[(*statuses, independent.astype(np.int8))]
    warned |= {step.warning: rung == index for index, step in enumerate(LADDER) if step.warning}
    owner, position = expand(
        timeline.lineage_offsets[piece], np.diff(timeline.lineage_offsets)[piece]
    )
    rows = timeline.lineage_rows[position]
    return Situations(
        statuses,
        independent,
        rung,
        _RUNG_CLASS[rung],
        before_first_bar,
        variant & _AT_EDGE > 0,
        _lists(cited, owner, rows, partition.evidence["evidence_id"]),
        _lists(warned, owner[:0], rows[:0], partition.evidence["evidence_id"]),
        _feed_sessions(partition.evidence["feed_session"], owner, rows, len(piece)),
    )


def _lists(flagged: dict[str, Array], owner: Array, rows: Array, texts: pl.Series) -> Lists:
    """For each situation: the words whose flag it has, then the texts of its rows."""
    flags = np.stack(list(flagged.values()))
    word, flag_owner = np.nonzero(flags)
    used, index = densify(rows, len(texts))
    codes, words = arrays.encode(pl.concat([pl.Series(list(flagged)), texts.gather(used)]))
    owners = np.append(flag_owner, owner)
    items = codes[np.append(word, index + len(flagged))][np.argsort(owners, kind="stable")]
    return Lists(running_total(np.bincount(owners, minlength=flags.shape[1])), items, words)


def _feed_sessions(sessions: pl.Series, owner: Array, rows: Array, count: int) -> pl.Series:
    """The feed session of each situation's latest row that names one."""
    named = sessions.is_not_null().to_numpy()[rows]
    latest = np.full(count, -1)
    np.maximum.at(latest, owner[named], rows[named])
    return pl.concat([sessions, pl.Series([None], dtype=pl.String)]).gather(latest)
