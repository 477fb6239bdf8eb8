"""Rebuilding the live rows of some sessions from their diagnoses, keeping each slot's history."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.frames import lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import LEDGER, SERIES
from gapbatch.ledger import rows
from gapbatch.ledger.rows import END_MS, START_MS, UNEXPLAINED
from gapbatch.ledger.rules import EXPLAINED, NO_HISTORY, NOT_EXPECTED, utc_text

SCHEMA = pl.Schema(LEDGER)
# Bars that vanish again keep their attempts, but nothing else that was said about them.
_KEPT_ON_REOPENING = ("attempts", "extra_attempts", "last_attempt_ms", "outcome")


class Sessions(NamedTuple):
    """The sessions whose rows are rebuilt."""

    grid: Grid
    # Each series' number, its series columns and its `series_hash`.
    series: pl.DataFrame
    # Whether each `series` is `listed` on each `day`.
    instrument_days: pl.DataFrame


def no_longer_expected(live: pl.DataFrame) -> pl.DataFrame:
    """Live rows whose slots have left the grid are explained: no bar was seen, so not resolved."""
    return live.with_columns(hint=pl.when("resolved").then("hint").otherwise(pl.lit(NOT_EXPECTED)))


def reconcile(
    old: pl.DataFrame, diagnoses: pl.LazyFrame, sessions: Sessions, hold_hints: Sequence[str]
) -> pl.DataFrame:
    """The sessions' rows, before their state is set."""
    relevant = (diagnoses.filter(UNEXPLAINED) if old.is_empty() else diagnoses).collect()
    found = _on_slots(relevant.with_columns(pl.col("start", "end").to_physical()), sessions)
    times = {"start": pl.col(START_MS) * MILLISECOND, "end": pl.col(END_MS) * MILLISECOND}
    placed = _on_slots(old.with_columns(**times), sessions)
    kept = old.filter(pl.col("resolved") | ~pl.col("gap_id").is_in(placed["gap_id"].implode()))
    rebuilt = _identified(_merged(_parts(found, placed, sessions), hold_hints), sessions)
    return pl.concat(
        [
            no_longer_expected(kept),
            rebuilt.match_to_schema(SCHEMA, missing_columns="insert", extra_columns="ignore"),
        ]
    )


def _on_slots(times: pl.DataFrame, sessions: Sessions) -> pl.DataFrame:
    numbers = sessions.series.select(*SERIES, "series")
    return sessions.grid.touching(times.join(numbers, SERIES, maintain_order="left").drop(SERIES))


def _parts(found: pl.DataFrame, old: pl.DataFrame, sessions: Sessions) -> pl.DataFrame:
    """The longest runs with one diagnosis and one earlier row, where either calls for a row."""
    parts = intervals.split([found, old], "series").with_row_index("part")
    now = found.select("series", "start", "end", "classification", "hint", opens=UNEXPLAINED)
    # Where resolved rows overlap, the last in this order speaks for the slot.
    before = old.sort(~pl.col("resolved"), "generation", "attempts").select(
        "series", "start", "end", *NO_HISTORY, "reason", "generation", "gap_id", "parent_gap_id",
        "ancestors", was_resolved="resolved", old_class="classification", old_start=START,
        old_end=END,
    )  # fmt: skip
    described = parts
    for side in (now, before):
        covering = intervals.intersect(side, parts, "series").unique("part", keep="last")
        described = described.join(
            covering.drop(parts.columns[1:]), "part", "left", maintain_order="left"
        )
    opens, kind = pl.col("opens").fill_null(False), pl.col("classification")
    reopened, resolved = pl.col("was_resolved"), kind.is_null() & pl.col("listed")
    explained = kind.is_in(EXPLAINED)
    history = {
        name: (
            pl.col(name) if name in _KEPT_ON_REOPENING else pl.when(~reopened).then(name)
        ).fill_null(blank)
        for name, blank in NO_HISTORY.items()
    }
    listed = sessions.instrument_days.select("series", "day", "listed")
    return (
        described.filter(opens | ~reopened)
        .with_columns(day=lookup(sessions.grid.slots["day"], START))
        .join(listed, ["series", "day"], maintain_order="left")
        .with_columns(
            **history,
            resolved=resolved,
            classification=pl.when(opens | explained).then(kind).otherwise("old_class"),
            hint=pl.when(opens | explained | resolved).then("hint").otherwise(pl.lit(NOT_EXPECTED)),
            generation=(pl.col("generation") + reopened).fill_null(0),
        )
    )


def _merged(parts: pl.DataFrame, hold_hints: Sequence[str]) -> pl.DataFrame:
    """Maximal runs with one class and one recovery history. One that is as it was keeps its id."""
    alike: list[str | pl.Expr] = ["resolved", *NO_HISTORY, pl.when("resolved").then("gap_id")]
    inherited = ("reason", "gap_id", "parent_gap_id", "old_start", "old_end")
    joined = rows.merged(
        parts.with_columns(replaced=pl.concat_list("gap_id").list.drop_nulls()),
        hold_hints,
        [*alike, pl.col("hint").eq_missing(NOT_EXPECTED)],
        **{name: pl.col(name).drop_nulls().first() for name in inherited},
        **{
            name: pl.col(name).explode().drop_nulls().unique(maintain_order=True)
            for name in ("replaced", "ancestors")
        },
        generation=pl.col("generation").max(),
        was_resolved=pl.col("was_resolved").any(),
    )
    same = (pl.col("old_start") == START) & (pl.col("old_end") == END) & ~pl.col("was_resolved")
    ancestors = pl.col("ancestors").fill_null([])
    return joined.with_columns(
        gap_id=pl.when(same).then("gap_id"),
        parent_gap_id=pl.when(same).then("parent_gap_id").otherwise("gap_id"),
        ancestors=pl.when(same).then(ancestors).otherwise(pl.concat_list(ancestors, "replaced")),
    )


def _identified(merged: pl.DataFrame, sessions: Sessions) -> pl.DataFrame:
    series = sessions.series
    return rows.with_bounds(merged, sessions.grid, series["series_hash"]).with_columns(
        *(lookup(series[name], "series") for name in SERIES),
        gap_id=pl.col("gap_id").fill_null(rows.gap_id()),
        gap_start_open_time_utc=utc_text(pl.col(START_MS)),
        gap_end_close_time_utc=utc_text(pl.col(END_MS)),
        calendar=pl.lit(sessions.grid.spec.calendar.name),
    )
