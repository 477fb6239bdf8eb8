"""The ledger as first seen: one row for each maximal run of unexplained slots of one class."""

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch import arrays, columns, schemas
from gapbatch.clock import MILLISECOND
from gapbatch.grid import Grid
from gapbatch.hints import NO_HINT
from gapbatch.ledger import ids
from gapbatch.ledger.rules import FIRST_SEEN, POLICY_HINTS, Rules, utc_text, with_state
from gapbatch.pipeline.pieces import Pieces, series_columns
from gapbatch.plan import Plan
from gapbatch.spans import Array, Spans, densify, groups
from gapbatch.states import CLASSES, HINTS


def merged_gaps(pieces: Pieces) -> Pieces:
    """Join the neighbours among unexplained pieces. Unless all are held by a hint, none is."""
    lo, hi = pieces.slots
    joins = (
        (lo[1:] == hi[:-1])
        & (pieces.unit[1:] == pieces.unit[:-1])
        & (pieces.classification[1:] == pieces.classification[:-1])
    )
    if not joins.any():
        return pieces
    rows = groups(joins, len(lo))
    gaps = pieces.take(rows.lo)
    held = np.logical_and.reduceat(_is_held(pieces.hint), rows.lo)
    return gaps._replace(
        slots=Spans(lo[rows.lo], hi[rows.hi - 1]), hint=np.where(held, gaps.hint, NO_HINT)
    )


def _is_held(hint: Array) -> Array:
    return np.array([name in POLICY_HINTS for name in HINTS] + [False]).take(hint)


def gaps_table(plan: Plan, grid: Grid, gaps: Pieces) -> tuple[pa.Table, dict[str, int]]:
    """The table in the order of its key, and its rows by status."""
    start_ms, end_ms = grid.slots.start // MILLISECOND, grid.slots.end // MILLISECOND
    used, index = densify(gaps.series, plan.series.height)
    hashes = ids.series_hashes(plan.named_series[used]).take(index)
    hashes = ids.gap_hashes(hashes, start_ms.take(gaps.slots.lo), end_ms.take(gaps.slots.hi - 1), 0)
    slot_bits = np.uint64(grid.slot_count.bit_length())
    order = np.argsort(
        gaps.slots.lo.astype(np.uint64) << np.uint64(64) - slot_bits | hashes >> slot_bits
    )
    gaps = gaps.take(order)

    hints = len(HINTS) + 1
    case = ((gaps.slots.hi - 1) * len(CLASSES) + gaps.classification) * hints + np.where(
        _is_held(gaps.hint), gaps.hint, hints - 1
    )
    cases, case = densify(case, grid.slot_count * len(CLASSES) * hints)
    last_slot, rest = np.divmod(cases, len(CLASSES) * hints)
    states = pl.DataFrame(
        {
            "gap_end_close_time_ms": end_ms[last_slot],
            "classification": pl.Series(CLASSES).gather(rest // hints),
            "hint": pl.Series([*HINTS, None]).gather(rest % hints),
        }
    ).with_columns(**FIRST_SEEN, gap_end_close_time_utc=utc_text(pl.col("gap_end_close_time_ms")))
    settings = plan.settings
    rules = Rules(settings.finality_delay, settings.backoff, settings.confirmed)
    states = with_state(states, rules, plan.as_of // MILLISECOND)

    first_slots, first = densify(gaps.slots.lo, grid.slot_count)
    start_texts = pl.select(utc_text(pl.lit(pl.Series(start_ms[first_slots])))).to_series()
    retry = states["next_retry_at_ms"]
    texts = (
        "classification",
        "hold",
        "reason",
        "status",
        "gap_end_close_time_utc",
        "next_retry_at_utc",
    )
    cells = {
        **series_columns(plan, gaps.series, grid.slots.day.take(gaps.slots.lo) + grid.first_day),
        **{name: columns.gathered(states[name], case) for name in texts},
        "parent_gap_id": None,
        "gap_start_open_time_ms": start_ms.take(gaps.slots.lo),
        "gap_start_open_time_utc": columns.coded(first, start_texts),
        "gap_id": ids.id_texts(hashes.take(order)),
        "gap_end_close_time_ms": end_ms.take(gaps.slots.hi - 1),
        "missing_bars_count": gaps.slots.lengths,
        "next_retry_at_ms": arrays.to_arrow(
            retry.fill_null(0).to_numpy().take(case),
            valid=retry.is_not_null().to_numpy().take(case),
        ),
        "attempts": 0,
    }
    rows = states.select("status", rows=pl.Series(np.bincount(case, minlength=len(cases))))
    return columns.table(schemas.GAPS, len(case), cells), dict(
        rows.group_by("status").sum().iter_rows()
    )
