"""How many bars a ledger row is likely to bring back."""

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.frames import ceil_div, lookup
from gapbatch.core.intervals import LENGTH
from gapbatch.core.schemas import SERIES
from gapbatch.ledger.rows import END_MS, START_MS

LOOKS_THIN = pl.col("hint").is_in(["thinly_traded", "degraded"]) & ~pl.col("resolved")


def has_losses(losses: pl.DataFrame) -> pl.Expr:
    """Whether a row's instrument has any. Few do, and a name is quicker to match than a series."""
    return pl.col("instrument").is_in(losses["instrument"].unique().cast(pl.String).implode())


def lost_bars(rows: pl.DataFrame, losses: pl.DataFrame) -> pl.Series:
    """Each row's share of the losses that it overlaps."""
    found = pl.zeros(rows.height, pl.Float64, eager=True).alias("lost_bars")
    names = [pl.col(name).cast(pl.String) for name in SERIES]
    numbers = losses.select(names).unique().with_row_index("series")
    ours = (
        rows.lazy()
        .with_row_index("row")
        .filter(has_losses(losses))
        .with_columns(names)
        .join(numbers.lazy(), SERIES)
        .select(
            "row",
            "series",
            "missing_bars_count",
            start=pl.col(START_MS) * MILLISECOND,
            end=pl.col(END_MS) * MILLISECOND,
        )
        .with_columns(bar=ceil_div(LENGTH, pl.col("missing_bars_count")))
        .collect()
    )
    theirs = losses.join(numbers, SERIES).select(
        "series",
        "kind",
        pl.col("start", "end").to_physical(),
        rate=pl.col("lost_bars") / pl.col("slot_count"),
    )
    # Losses of one kind never overlap each other.
    parts = [
        intervals.intersect(ours, intervals.tidied(kind, "series"), "series")
        for kind in theirs.partition_by("kind")
    ]
    if not parts:
        return found
    totals = (
        pl.concat(parts)
        .group_by("row")
        .agg(lost=(pl.col("rate") * ceil_div(LENGTH, pl.col("bar"))).sum())
    )
    most = lookup(rows["missing_bars_count"], "row")
    return found.scatter(totals["row"], totals.select(pl.col("lost").clip(0, most)).to_series())


def with_thin_hints(rows: pl.DataFrame, losses: pl.DataFrame) -> pl.DataFrame:
    """A liquid instrument's bad day looks thin from within, but is worth asking for."""
    is_lost = pl.lit(lost_bars(rows, losses) > 0)
    hint = pl.when(is_lost).then(pl.lit("degraded")).otherwise(pl.lit("thinly_traded"))
    return rows.with_columns(hint=pl.when(LOOKS_THIN).then(hint).otherwise("hint"))
