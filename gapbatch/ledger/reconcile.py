"""Rebuilding the live rows of some sessions from their diagnoses, keeping each slot's history."""

import numpy as np
import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import arrays
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.schemas import LEDGER, SERIES
from gapbatch.core.spans import Array, Spans, between, distinct, expand
from gapbatch.core.vocabulary import LEDGER_CLASSES
from gapbatch.ledger import ids
from gapbatch.ledger.rules import EXPLAINED, NO_HISTORY, NOT_EXPECTED, utc_text
from gapbatch.pipeline.plan import Plan

SCHEMA = pl.Schema(LEDGER)
_START, _END = "gap_start_open_time_ms", "gap_end_close_time_ms"
# Bars that vanish again keep their attempts, but nothing else that was said about them.
_KEPT_ON_REOPENING = ("attempts", "extra_attempts", "last_attempt_ms", "outcome")


def no_longer_expected(rows: pl.DataFrame) -> pl.DataFrame:
    """Live rows whose slots have left the grid are explained: no bar was seen, so not resolved."""
    return rows.with_columns(hint=pl.when("resolved").then("hint").otherwise(pl.lit(NOT_EXPECTED)))


def reconcile(
    old: pl.DataFrame, diagnoses: pl.LazyFrame, plan: Plan, grid: Grid, listed: Array
) -> pl.DataFrame:
    """The sessions' rows, before their state is set. `listed` is by series and day."""
    numbered = plan.named_series.with_columns(number=pl.int_range(pl.len()))
    opens = pl.col("expected") & pl.col("classification").is_in(LEDGER_CLASSES)
    relevant = (diagnoses.filter(opens) if old.is_empty() else diagnoses).collect()
    found = _keyed(
        relevant.with_columns(opens=opens),
        numbered,
        grid,
        *(pl.col(n).to_physical() for n in ("start", "end")),
    )
    old = _keyed(old, numbered, grid, pl.col(_START) * MILLISECOND, pl.col(_END) * MILLISECOND)
    on_grid = (pl.col("lo") < pl.col("hi")).fill_null(False)
    # Where resolved rows overlap, the last in this order speaks for the slot.
    placed = old.filter(on_grid).sort(~pl.col("resolved"), "generation", "attempts")
    rows = _merged(_atoms(found.filter(on_grid), placed, grid, listed))
    rebuilt = _identified(rows, plan, grid)
    kept = no_longer_expected(old.filter(pl.col("resolved") | ~on_grid))
    return pl.concat(
        [
            kept.select(*SCHEMA),
            rebuilt.match_to_schema(SCHEMA, missing_columns="insert", extra_columns="ignore"),
        ]
    )


def _keyed(
    rows: pl.DataFrame, numbered: pl.DataFrame, grid: Grid, start: pl.Expr, end: pl.Expr
) -> pl.DataFrame:
    rows = rows.join(numbered, SERIES, "left", maintain_order="left")
    slots = grid.touching(
        Spans(*(rows.select(time).to_series().to_numpy() for time in (start, end)))
    )
    base = pl.col("number") * grid.slot_count
    return rows.with_columns(lo=base + pl.Series(slots.lo), hi=base + pl.Series(slots.hi))


def _painted(rows: pl.DataFrame, breaks: Array) -> pl.Series:
    """For each piece between breaks, the last of the rows that cover it."""
    first = np.searchsorted(breaks, rows["lo"].to_numpy())
    row, piece = expand(first, np.searchsorted(breaks, rows["hi"].to_numpy()) - first)
    last = np.full(max(len(breaks) - 1, 0), -1)
    np.maximum.at(last, piece, row)
    return arrays.to_series(arrays.to_arrow(last, valid=last >= 0))


def _atoms(found: pl.DataFrame, old: pl.DataFrame, grid: Grid, listed: Array) -> pl.DataFrame:
    """The largest pieces with one diagnosis and one earlier row, where either calls for a row."""
    breaks = distinct(
        np.concatenate([rows[end].to_numpy() for rows in (found, old) for end in ("lo", "hi")])
    )
    lo, hi = between(breaks)
    series, slot = np.divmod(lo, max(grid.slot_count, 1))
    day = grid.slots.day[slot]
    now = found.select("opens", "classification", "hint").select(
        pl.all().gather(_painted(found, breaks))
    )
    before = old.select(
        *NO_HISTORY, "reason", "generation", "gap_id", "parent_gap_id", "ancestors",
        was_resolved="resolved", old_class="classification", old_lo="lo", old_hi="hi",
    ).select(pl.all().gather(_painted(old, breaks)))  # fmt: skip
    places = pl.DataFrame(
        {"lo": lo, "hi": hi, "number": series, "day": day, "listed": listed[series, day]}
    )
    opens, kind, reopened = (
        pl.col("opens").fill_null(False),
        pl.col("classification"),
        pl.col("was_resolved"),
    )
    resolved = kind.is_null() & pl.col("listed")
    explained = kind.is_in(EXPLAINED)
    history = {
        name: (
            pl.col(name) if name in _KEPT_ON_REOPENING else pl.when(~reopened).then(name)
        ).fill_null(blank)
        for name, blank in NO_HISTORY.items()
    }
    return (
        pl.concat([places, now, before], how="horizontal")
        .filter(opens | ~reopened)
        .with_columns(
            **history,
            resolved=resolved,
            classification=pl.when(opens | explained).then(kind).otherwise("old_class"),
            hint=pl.when(opens | explained | resolved).then("hint").otherwise(pl.lit(NOT_EXPECTED)),
            generation=(pl.col("generation") + reopened).fill_null(0),
        )
    )


def _merged(atoms: pl.DataFrame) -> pl.DataFrame:
    """Maximal runs in one session with one class and one recovery history."""
    alike = [pl.col(n) for n in ("number", "day", "classification", "resolved", *NO_HISTORY)]
    alike += [pl.when("resolved").then("gap_id"), pl.col("hint").eq_missing(NOT_EXPECTED)]
    joins = pl.all_horizontal(
        pl.col("lo") == pl.col("hi").shift(), *(c.eq_missing(c.shift()) for c in alike)
    )
    hint = pl.col("hint")
    rows = atoms.group_by(row=(~joins.fill_null(False)).cum_sum(), maintain_order=True).agg(
        pl.col("lo", "number", "day", "classification", "resolved", *NO_HISTORY).first(),
        pl.col("hi").last(),
        pl.col("generation").max(),
        pl.col("reason", "gap_id", "parent_gap_id", "old_lo", "old_hi").drop_nulls().first(),
        hint=pl.when(hint.null_count() == 0).then(hint.first()),
        reopened=pl.col("was_resolved").any(),
        replaced=pl.col("gap_id").drop_nulls().unique(maintain_order=True),
        ancestors=pl.col("ancestors").explode().drop_nulls().unique(maintain_order=True),
    )
    same = (
        (pl.col("lo") == pl.col("old_lo"))
        & (pl.col("hi") == pl.col("old_hi"))
        & ~pl.col("reopened")
    ).fill_null(False)
    return rows.with_columns(
        gap_id=pl.when(same).then("gap_id"),
        parent_gap_id=pl.when(same).then("parent_gap_id").otherwise("gap_id"),
        ancestors=pl.when(same)
        .then("ancestors")
        .otherwise(pl.concat_list("ancestors", "replaced")),
    )


def _identified(rows: pl.DataFrame, plan: Plan, grid: Grid) -> pl.DataFrame:
    number, lo, hi = (rows[name].to_numpy() for name in ("number", "lo", "hi"))
    base = number * grid.slot_count
    start, end = (
        grid.slots.start[lo - base] // MILLISECOND,
        grid.slots.end[hi - base - 1] // MILLISECOND,
    )
    hashes = ids.gap_hashes(plan.series_hashes[number], start, end, rows["generation"].to_numpy())
    return (
        pl.concat([plan.named_series[number], rows], how="horizontal")
        .with_columns(
            pl.Series(_START, start),
            pl.Series(_END, end),
            session_date=(pl.col("day") + grid.first_day).cast(pl.Date),
            gap_id=pl.col("gap_id").fill_null(arrays.to_series(ids.id_texts(hashes))),
            missing_bars_count=pl.col("hi") - pl.col("lo"),
            calendar=pl.lit(grid.layout.calendar.name),
        )
        .with_columns(
            gap_start_open_time_utc=utc_text(pl.col(_START)),
            gap_end_close_time_utc=utc_text(pl.col(_END)),
        )
    )
