"""Ledger rows from runs of slots: merged, timed, and given ids that are the same on any machine."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.frames import lookup, picked
from gapbatch.core.hashing import mixed
from gapbatch.core.intervals import LENGTH
from gapbatch.core.schemas import SERIES
from gapbatch.core.vocabulary import LEDGER_CLASSES

START_MS, END_MS = "gap_start_open_time_ms", "gap_end_close_time_ms"
# Of diagnoses: those that open ledger rows.
UNEXPLAINED = pl.col("expected") & pl.col("classification").is_in(LEDGER_CLASSES)


def series_hashes(series: pl.DataFrame) -> pl.Series:
    """A hash of each row's series columns."""
    names = series.select(pl.concat_str(SERIES, separator="\x1f")).to_series()
    digests = [blake2b(name.encode(), digest_size=8).digest() for name in names.to_list()]
    return pl.Series("series_hash", digests, pl.Binary).bin.reinterpret(dtype=pl.UInt64)


def merged(
    runs: pl.DataFrame,
    hold_hints: Sequence[str],
    alike: Sequence[str | pl.Expr] = (),
    **totals: pl.Expr,
) -> pl.DataFrame:
    """Maximal runs of slots in one session with one class.

    A row takes its first run's hint, unless that would hold back a run that its own does not.
    """
    holds = pl.col("hint").is_in(hold_hints).fill_null(False)
    hint = pl.when(pl.col("holds").all() | ~pl.col("holds").first()).then(pl.col("hint").first())
    keys = ["series", "day", "classification", *alike]
    return intervals.join_adjoining(runs.with_columns(holds=holds), keys, hint=hint, **totals).drop(
        "holds"
    )


def with_bounds(rows: pl.DataFrame, grid: Grid, hashes: pl.Series) -> pl.DataFrame:
    """Add each row's times and its `id_hash`. `hashes` are the series', by their numbers."""
    timed = rows.with_columns(
        picked(grid.slots["stamp"] // MILLISECOND, rows["start"]).alias(START_MS),
        picked(grid.slots["closes"] // MILLISECOND, rows["end"] - 1).alias(END_MS),
        session_date=pl.col("day").cast(pl.Date),
        missing_bars_count=LENGTH.cast(pl.Int64),
    )
    return with_id_hash(timed, pl.lit(picked(hashes, rows["series"])))


def with_id_hash(rows: pl.DataFrame, series_hash: pl.Expr) -> pl.DataFrame:
    opening = series_hash + pl.col(START_MS).reinterpret(signed=False)
    return rows.with_columns(id_hash=mixed(rows, opening, END_MS, "generation"))


def gap_id() -> pl.Expr:
    """A `g`, which keeps an id from looking like a number, and hex digits, which keep the order."""
    quarters = (
        (pl.col("id_hash") // 2**shift).cast(pl.UInt16, wrap_numerical=True)
        for shift in (48, 32, 16, 0)
    )
    return pl.concat_str(pl.lit("g"), *(lookup(_four_digits(), part) for part in quarters))


@cache
def _four_digits() -> pl.Series:
    pairs = pl.DataFrame({"digits": [f"{number:02x}" for number in range(256)]})
    both = pairs.join(pairs, how="cross", maintain_order="left_right")
    return both["digits"] + both["digits_right"]
