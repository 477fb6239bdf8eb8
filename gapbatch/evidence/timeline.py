"""What the calendars and the evidence table say of each slot, as pieces in which nothing changes.

Most instrument-days hear only what is said of their whole feed, so they share a lane. An
instrument-day that a row names gets a lane of its own.
"""

from typing import NamedTuple

import numpy as np

from gapbatch.calendars.grid import Grid
from gapbatch.core.spans import (
    Array,
    Spans,
    distinct,
    equal_groups,
    expand,
    mix,
    running_total,
    union,
)
from gapbatch.core.vocabulary import LAYERS
from gapbatch.evidence import verdicts
from gapbatch.evidence.statements import BLANKET, CONFLICT, DOUBT, EXCEPTION, LAYER_INDEX, Claims

# No day is this many microseconds long, so a day's times can share a key with a group's number.
_DAY_BITS = 38
_CALENDAR_SAYS = np.array([verdicts.SAYS_BLANKET, verdicts.SAYS_EXCEPTION, 0], np.uint8)


class Timeline(NamedTuple):
    # Where pieces start, as series * slot count + slot, and which piece each one is.
    steps: Array
    pieces: Array
    # For each piece: one of its slots, what the sources say in each layer, and its evidence rows.
    slot: Array
    said: Array
    lineage_offsets: Array
    lineage_rows: Array


class _Lanes(NamedTuple):
    of_unit: Array
    day: Array
    # Added to a slot, this gives its key on the lane.
    shift: Array
    size: int


def build_timeline(claims: Claims, grid: Grid, series_group: Array, groups: int) -> Timeline:
    claims, day = _by_day(claims, grid)
    lanes, claims, lane = _on_lanes(claims, day, grid, series_group, groups)
    touched = _keyed(grid.touching(Spans(claims.start, claims.end)), lane, lanes)
    marks, mark_claim, mark_flag = _marks(claims, lane, touched, lanes, grid)
    fixed = _calendar_breaks(grid, lanes)
    breaks = distinct(np.concatenate([fixed, *marks, *touched, [lanes.size]]))
    piece_lane = (
        np.searchsorted(lanes.shift + grid.day_slots.lo[lanes.day], breaks[:-1], "right") - 1
    )
    slot = breaks[:-1] - lanes.shift[piece_lane]

    said = _said(claims.take(mark_claim), mark_flag, *_pieces_within(marks, breaks), len(slot))
    said[0] |= _CALENDAR_SAYS[grid.slots.status[slot]] | _CALENDAR_SAYS[grid.rival_status[slot]]
    claim, piece = _pieces_within(touched, breaks)
    width = int(claims.row.max(initial=0)) + 1
    piece, row = np.divmod(distinct(piece * width + claims.row[claim]), width)

    lineage = np.zeros(len(slot), np.uint64)
    np.add.at(lineage, piece, mix(row))
    kept = equal_groups(np.searchsorted(fixed, breaks[:-1], "right"), lineage, *said).lo
    is_kept = np.zeros(len(slot), bool)
    is_kept[kept] = True
    offsets = running_total(np.bincount(piece, minlength=len(slot))[kept])

    lane_pieces = np.searchsorted(piece_lane[kept], np.arange(len(lanes.day) + 1))
    unit, pieces = expand(lane_pieces[lanes.of_unit], np.diff(lane_pieces)[lanes.of_unit])
    steps = unit // grid.day_count * grid.slot_count + slot[kept][pieces]
    return Timeline(steps, pieces, slot[kept], said[:, kept], offsets, row[is_kept[piece]])


def _by_day(claims: Claims, grid: Grid) -> tuple[Claims, Array]:
    """A claim for each day whose slots it touches, clipped to those slots."""
    touched = grid.touching(Spans(claims.start, claims.end))
    rows = np.flatnonzero(touched.lengths > 0)
    first, last = grid.slots.day[touched.lo[rows]], grid.slots.day[touched.hi[rows] - 1]
    owner, day = expand(first, last - first + 1)
    has_slots = grid.day_slots.lengths[day] > 0
    claims, day = claims.take(rows[owner[has_slots]]), day[has_slots]
    slots = grid.day_slots.take(day)
    start = np.maximum(claims.start, grid.slots.opens[slots.lo])
    return claims._replace(
        start=start, end=np.minimum(claims.end, grid.slots.end[slots.hi - 1])
    ), day


def _on_lanes(
    claims: Claims, day: Array, grid: Grid, group: Array, groups: int
) -> tuple[_Lanes, Claims, Array]:
    """The lanes, and the claims again with the lane of each."""
    days = grid.day_count
    shared = groups * days
    of_unit = (group[:, None] * days + np.arange(days)).ravel()
    own, general = np.flatnonzero(claims.series >= 0), np.flatnonzero(claims.series < 0)
    own_unit = claims.series[own] * days + day[own]
    units = distinct(own_unit)
    units = units[np.argsort(of_unit[units], kind="stable")]
    parents = of_unit[units]
    of_unit[units] = shared + np.arange(len(units))

    general_lane = claims.group[general] * days + day[general]
    lo, hi = (np.searchsorted(parents, general_lane, side) for side in ("left", "right"))
    copied, child = expand(lo, hi - lo)
    lane = np.concatenate([of_unit[own_unit], general_lane, shared + child])
    lane_day = np.concatenate([np.arange(shared), units]) % days
    offsets = running_total(grid.day_slots.lengths[lane_day])
    lanes = _Lanes(of_unit, lane_day, offsets[:-1] - grid.day_slots.lo[lane_day], int(offsets[-1]))
    return lanes, claims.take(np.concatenate([own, general, general[copied]])), lane


def _keyed(slots: Spans, lane: Array, lanes: _Lanes) -> Spans:
    return Spans(slots.lo + lanes.shift[lane], slots.hi + lanes.shift[lane])


def _marks(
    claims: Claims, lane: Array, touched: Spans, lanes: _Lanes, grid: Grid
) -> tuple[Spans, Array, Array]:
    """The spans of slots that a source's rows cover or touch, each with a claim and a flag."""
    status, is_halt = claims.status, claims.layer == LAYER_INDEX["halt"]
    helps_blanket = (status == BLANKET) | (is_halt & (status == EXCEPTION))
    needs_whole = np.array([layer.exception_needs_whole_slot for layer in LAYERS])[claims.layer]
    covering = {
        verdicts.COVERS_BLANKET: helps_blanket,
        verdicts.COVERS_BY_NAME: helps_blanket & is_halt & claims.named,
        verdicts.COVERS_EXCEPTION: (status == EXCEPTION) & needs_whole,
        verdicts.COVERS_CONFLICT: status == CONFLICT,
    }
    parts = []
    for covers, counts in covering.items():
        times, claim = _adjoined(claims, lane, np.flatnonzero(counts), grid.day_bounds[lanes.day])
        parts.append(
            (*_keyed(grid.inside(times), lane[claim], lanes), claim, np.full(len(claim), covers))
        )
    claim = np.flatnonzero(status != BLANKET)
    flags = np.where(status[claim] >= DOUBT, verdicts.TOUCHES_DOUBT, verdicts.TOUCHES_EXCEPTION)
    lo, hi, claim, flag = map(
        np.concatenate, zip(*parts, (*touched.take(claim), claim, flags), strict=True)
    )
    return Spans(lo, hi).take(lo < hi), claim[lo < hi], flag[lo < hi]


def _adjoined(claims: Claims, lane: Array, rows: Array, lane_start: Array) -> tuple[Spans, Array]:
    """The times that these claims cover together, for each lane and source, and a claim of each."""
    pair = lane[rows] * (int(claims.source.max(initial=0)) + 1) + claims.source[rows]
    _, first, number = np.unique(pair, return_index=True, return_inverse=True)
    shift = (np.arange(len(first)) << _DAY_BITS) - lane_start[lane[rows[first]]]
    merged = union(Spans(claims.start[rows] + shift[number], claims.end[rows] + shift[number]))
    number = merged.lo >> _DAY_BITS
    return Spans(merged.lo - shift[number], merged.hi - shift[number]), rows[first[number]]


def _calendar_breaks(grid: Grid, lanes: _Lanes) -> Array:
    slots = distinct(np.concatenate([grid.stretches.lo, equal_groups(grid.rival_status).lo]))
    per_day = np.searchsorted(grid.slots.day[slots], np.arange(grid.day_count + 1))
    lane, index = expand(per_day[lanes.day], np.diff(per_day)[lanes.day])
    keys: Array = slots[index] + lanes.shift[lane]
    return keys


def _pieces_within(spans: Spans, breaks: Array) -> tuple[Array, Array]:
    first = np.searchsorted(breaks, spans.lo)
    return expand(first, np.searchsorted(breaks, spans.hi) - first)


def _said(claims: Claims, flags: Array, mark: Array, piece: Array, piece_count: int) -> Array:
    """Each source's verdict on each piece, gathered by layer."""
    said = np.zeros((len(LAYERS), piece_count), np.uint8)
    if len(mark):
        pair = piece * (int(claims.source.max()) + 1) + claims.source[mark]
        order = np.argsort(pair)
        starts = equal_groups(pair[order]).lo
        rows = (flags | claims.independent * verdicts.IS_INDEPENDENT)[mark[order]]
        layer = claims.layer[mark[order[starts]]]
        verdict = verdicts.verdict_table()[layer, np.bitwise_or.reduceat(rows, starts)]
        np.bitwise_or.at(said.ravel(), layer * piece_count + piece[order[starts]], verdict)
    return said
