"""Slots whose class differs between two versions of the same sessions."""

from itertools import pairwise

import numpy as np
import polars as pl

from gapbatch.core import arrays, clock
from gapbatch.core.schemas import INSTANT, SERIES, Columns
from gapbatch.core.spans import Array, between, distinct
from gapbatch.queries import bar_length

SERIES_DAY = [*SERIES, "session_date"]
_COLUMNS: Columns = {
    **dict.fromkeys(SERIES, pl.String),
    "session_date": pl.Date,
    "start": INSTANT,
    "end": INSTANT,
    "slot_count": pl.Int64,
    "before": pl.String,
    "after": pl.String,
    "evidence_added": pl.List(pl.String),
    "evidence_removed": pl.List(pl.String),
}
CHANGES = pl.Schema(_COLUMNS)
# Seconds from three days before a session's date, which leaves room for any session.
_SECOND_BITS = 20
BATCH_ROWS = 120_000
_LEAD = 3 * clock.DAY


def instrument_batches(*tables: pl.LazyFrame) -> list[pl.Expr]:
    """Filters that share out all instruments, each with a bounded number of these tables' rows."""
    name = pl.col("instrument")
    counts = (
        pl.concat(rows.select(name) for rows in tables)
        .group_by(name)
        .len()
        .sort(name)
        .collect(engine="streaming")
    )
    batch = pl.col("len").cast(pl.Int64).cum_sum() // BATCH_ROWS
    firsts = counts.filter(batch != batch.shift())["instrument"].to_list()
    return [
        (name >= lo) & (pl.lit(True) if hi is None else name < hi)
        for lo, hi in pairwise(["", *firsts, None])
    ]


def changed_runs(before: pl.DataFrame, after: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """Compare diagnoses on the instrument-days in `days`. No diagnosis means a present bar.

    Besides the columns of CHANGES, each run has `row`: its row in `after`, if it has one.
    """
    units = (
        days.select(SERIES_DAY).unique().sort(SERIES_DAY).with_columns(unit=pl.int_range(pl.len()))
    )
    shift = (
        pl.col("unit") * (clock.SECOND << _SECOND_BITS)
        - pl.col("session_date").to_physical().cast(pl.Int64) * clock.DAY
        + _LEAD
    )
    keys = {
        end: (pl.col(time).to_physical() + shift) // clock.SECOND
        for end, time in (("lo", "start"), ("hi", "end"))
    }
    old, new = (
        side.with_row_index("row")
        .join(units, SERIES_DAY)
        .select("row", "classification", "evidence_ids", **keys)
        .sort("lo")
        for side in (before, after)
    )
    lo, hi = between(
        distinct(np.concatenate([side[end].to_numpy() for side in (old, new) for end in keys]))
    )
    old_row, new_row = _covering(old, lo), _covering(new, lo)
    was, now = (
        side["classification"].gather(row).fill_null("present")
        for side, row in ((old, old_row), (new, new_row))
    )
    differs = was != now
    lo, hi = lo[differs.to_numpy()], hi[differs.to_numpy()]
    no_ids = pl.lit([], pl.List(pl.String))
    old_ids, new_ids = (
        pl.lit(side["evidence_ids"].gather(row.filter(differs))).fill_null(no_ids)
        for side, row in ((old, old_row), (new, new_row))
    )
    size = bar_length(units["bar_size"])
    start, end = (pl.lit(pl.Series(key)) * clock.SECOND - shift for key in (lo, hi))
    both_absent = (pl.col("before") != "present") & (pl.col("after") != "present")
    changed: pl.DataFrame = units[lo >> _SECOND_BITS]
    return changed.with_columns(before=was.filter(differs), after=now.filter(differs)).select(
        *SERIES_DAY,
        start.cast(INSTANT).alias("start"),
        end.cast(INSTANT).alias("end"),
        (-((start - end) // size)).alias("slot_count"),
        "before",
        "after",
        evidence_added=pl.when(both_absent)
        .then(new_ids.list.set_difference(old_ids))
        .otherwise(pl.lit(["input:bars"])),
        evidence_removed=pl.when(both_absent)
        .then(old_ids.list.set_difference(new_ids))
        .otherwise(no_ids),
        row=new["row"].gather(new_row.filter(differs)),
    )


def _covering(side: pl.DataFrame, points: Array) -> pl.Series:
    row = np.searchsorted(side["lo"].to_numpy(), points, "right") - 1
    covered = np.append(side["hi"].to_numpy(), -1)[row] > points
    return arrays.to_series(arrays.to_arrow(np.maximum(row, 0), valid=covered))
