"""The ledger as first seen: one row for each maximal run of unexplained slots of one class."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.calendars.grid import Grid
from gapbatch.core import arrays, columns, schemas
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.spans import Array, Spans, densify, groups
from gapbatch.core.vocabulary import CLASSES, HINTS
from gapbatch.ledger import ids
from gapbatch.ledger.rules import FIRST_SEEN, POLICY_HINTS, Rules, utc_text, with_state
from gapbatch.pipeline.hints import NO_HINT
from gapbatch.pipeline.pieces import Pieces, series_columns
from gapbatch.pipeline.plan import Plan

# By hint, with NO_HINT last: 0 for a hint that holds nothing, else 1 + its index in POLICY_HINTS.
_HOLD = np.array(
    [POLICY_HINTS.index(n) + 1 if n in POLICY_HINTS else 0 for n in (*HINTS, "")], np.int8
)
_STATE_TEXTS = (
    "classification",
    "hold",
    "reason",
    "status",
    "gap_end_close_time_utc",
    "next_retry_at_utc",
)


class Gaps(NamedTuple):
    rows: Pieces
    hashes: Array
    # The rows in the order of the ledger's key.
    order: Array
    # Each row's state, among the few that there are.
    state: Array
    states: pl.DataFrame


def merged_gaps(pieces: Pieces) -> Pieces:
    """Join the neighbours among unexplained pieces. Unless all are held by a hint, none is."""
    lo, hi = pieces.slots
    alike = (column[1:] == column[:-1] for column in (pieces.unit, pieces.classification))
    joins = np.logical_and.reduce([lo[1:] == hi[:-1], *alike])
    if not joins.any():
        return pieces
    rows = groups(joins, len(lo))
    gaps, slots = pieces.take(rows.lo), Spans(lo[rows.lo], hi[rows.hi - 1])
    holds = _HOLD.take(pieces.hint)
    mixed = (np.minimum.reduceat(holds, rows.lo) == 0) & (holds[rows.lo] > 0)
    return gaps._replace(
        slots=slots, lengths=slots.lengths, hint=np.where(mixed, NO_HINT, gaps.hint)
    )


def first_seen(plan: Plan, grid: Grid, gaps: Pieces) -> Gaps:
    start_ms, end_ms = grid.slots.start // MILLISECOND, grid.slots.end // MILLISECOND
    last = gaps.slots.hi - 1
    series = plan.series_hashes.take(gaps.series)
    hashes = ids.gap_hashes(series, start_ms.take(gaps.slots.lo), end_ms.take(last), 0)
    slot_bits = np.uint64(grid.slot_count.bit_length())
    order = np.argsort(
        gaps.slots.lo.astype(np.uint64) << np.uint64(64) - slot_bits | hashes >> slot_bits
    )

    shape = (grid.slot_count, len(CLASSES), len(POLICY_HINTS) + 1)
    code = (last * shape[1] + gaps.classification) * shape[2] + _HOLD.take(gaps.hint)
    cases, state = densify(code, int(np.prod(shape)))
    last_slot, rest = np.divmod(cases, shape[1] * shape[2])
    states = pl.DataFrame(
        {
            "gap_end_close_time_ms": end_ms[last_slot],
            "classification": pl.Series(CLASSES).gather(rest // shape[2]),
            "hint": pl.Series([None, *POLICY_HINTS]).gather(rest % shape[2]),
            "rows": np.bincount(state, minlength=len(cases)),
        }
    ).with_columns(**FIRST_SEEN, gap_end_close_time_utc=utc_text(pl.col("gap_end_close_time_ms")))
    settings = plan.settings
    rules = Rules(settings.finality_delay, settings.backoff, settings.confirmed)
    return Gaps(gaps, hashes, order, state, with_state(states, rules, plan.as_of // MILLISECOND))


def gaps_table(plan: Plan, grid: Grid, gaps: Gaps, part: slice) -> pa.Table:
    rows = gaps.order[part]
    slots, state, states = gaps.rows.slots.take(rows), gaps.state.take(rows), gaps.states
    start_ms = grid.slots.start // MILLISECOND
    first_slots, first = densify(slots.lo, grid.slot_count)
    start_texts = pl.select(utc_text(pl.lit(pl.Series(start_ms[first_slots])))).to_series()
    retry = states["next_retry_at_ms"]
    scheduled = retry.is_not_null().to_numpy().take(state)
    cells = {
        **series_columns(
            plan, gaps.rows.series.take(rows), grid.slots.day.take(slots.lo) + grid.first_day
        ),
        **{name: columns.Texts(states[name]).at(state) for name in _STATE_TEXTS},
        "parent_gap_id": None,
        "gap_start_open_time_ms": start_ms.take(slots.lo),
        "gap_start_open_time_utc": columns.coded(first, start_texts),
        "gap_id": ids.id_texts(gaps.hashes.take(rows)),
        "gap_end_close_time_ms": states["gap_end_close_time_ms"].to_numpy().take(state),
        "missing_bars_count": slots.lengths,
        "next_retry_at_ms": arrays.to_arrow(
            retry.fill_null(0).to_numpy().take(state), valid=scheduled
        ),
        "attempts": 0,
    }
    return columns.table(schemas.GAPS, len(rows), cells)
