"""Slots whose class differs between two versions of the same sessions."""

from itertools import pairwise

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.frames import ceil_div, conform, lookup
from gapbatch.core.intervals import LENGTH
from gapbatch.core.schemas import INSTANT, SERIES, SERIES_DAY, Columns
from gapbatch.queries.findings import bar_length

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
BATCH_ROWS = 120_000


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


def differences(old: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    """Each `day` and `instrument` whose rows differ. It is null in a table without instruments."""
    names = old.collect_schema()
    instrument = pl.col("instrument") if "instrument" in names else pl.lit(None, pl.String)

    def digests(rows: pl.LazyFrame) -> pl.DataFrame:
        flat = rows.drop("knowledge_time", strict=False).with_columns(
            pl.col(pl.List(pl.String)).list.join("\n")
        )
        hashes = flat.select(
            day=pl.col("session_date").to_physical(),
            instrument=instrument,
            hash=pl.struct(pl.all()).hash(),
        )
        return hashes.group_by("day", "instrument").sum().collect(engine="streaming")

    return pl.concat(map(digests, (old, new))).unique(keep="none").drop("hash")


def changed_runs(before: pl.DataFrame, after: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """Compare diagnoses on the instrument-days in `days`. No diagnosis means a present bar.

    Besides the columns of CHANGES, each run has its `old_row` in `before` and its `row` in
    `after`, where it has one.
    """
    numbered = days.select(SERIES_DAY).unique().sort(SERIES_DAY).with_row_index("instrument_day")
    old, new = (
        intervals.tidied(
            side.with_row_index("row")
            .join(numbered, SERIES_DAY, maintain_order="left")
            .select("instrument_day", "row", pl.col("start", "end").to_physical()),
            "instrument_day",
        )
        for side in (before, after)
    )
    runs = intervals.split([old, new], "instrument_day")
    runs = runs.with_columns(
        old_row=old["row"].gather(intervals.last_touched(runs, old, "instrument_day")),
        row=new["row"].gather(intervals.last_touched(runs, new, "instrument_day")),
    )
    was, now = (
        lookup(side["classification"], row) for side, row in ((before, "old_row"), (after, "row"))
    )
    changed = runs.with_columns(before=was.fill_null("present"), after=now.fill_null("present"))
    changed = changed.filter(pl.col("before") != pl.col("after"))
    old_ids, new_ids = (
        lookup(before["evidence_ids"], "old_row"),
        lookup(after["evidence_ids"], "row"),
    )
    both_absent = pl.col("old_row").is_not_null() & pl.col("row").is_not_null()
    described = changed.with_columns(numbered[changed["instrument_day"]]).with_columns(
        slot_count=ceil_div(LENGTH, bar_length(numbered["bar_size"])),
        evidence_added=pl.when(both_absent)
        .then(new_ids.list.set_difference(old_ids))
        .otherwise(pl.lit(["input:bars"])),
        evidence_removed=pl.when(both_absent)
        .then(old_ids.list.set_difference(new_ids))
        .otherwise(pl.lit([], pl.List(pl.String))),
    )
    return conform(described, CHANGES).with_columns(changed["old_row", "row"])
