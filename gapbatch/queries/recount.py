"""A summary's counts, taken from tables instead of from a run."""

from collections import Counter

import polars as pl

from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.vocabulary import LAYERS, LEDGER_CLASSES
from gapbatch.pipeline.tally import LARGEST_GAPS, Tally


def _by(rows: pl.LazyFrame, name: str, amount: pl.Expr) -> Counter[str]:
    totals = rows.drop_nulls(name).group_by(name).agg(amount).collect(engine="streaming")
    return Counter(dict(totals.iter_rows()))


def recount(
    diagnoses: pl.LazyFrame, coverage: pl.LazyFrame, anomalies: pl.LazyFrame, zone: str
) -> Tally:
    slots, kind, absent = (
        pl.col("slot_count"),
        pl.col("classification"),
        pl.col("bar_state") == "absent",
    )
    unexplained = diagnoses.filter("expected", kind.is_in(LEDGER_CLASSES))
    silent = {layer.name: absent & (pl.col(layer.field) == "unknown") for layer in LAYERS}
    dependent = pl.col("activity_status").is_in(["trades", "no_trades"]) & ~pl.col(
        "activity_independent"
    )
    silent |= {"independence": absent & dependent, "bar": ~absent}
    unsettled = unexplained.filter(kind == "unknown").select(
        **{name: (slots * holds).sum() for name, holds in silent.items()}
    )
    sessions = pl.col("session_date").filter(pl.col("expected") > 0).n_unique().alias("sessions")
    totals = (
        coverage.select(pl.col("expected", "missing", "present").sum(), sessions)
        .collect()
        .row(0, named=True)
    )
    largest = (
        unexplained.select("instrument", "start", "end", slots.alias("slots"), kind, "hint")
        .sort(-pl.col("slots"), "start", "instrument")
        .head(LARGEST_GAPS)
    )
    return Tally(
        slots=_by(diagnoses, "classification", slots.sum())
        + Counter(present=totals.pop("present")),
        totals=Counter(totals),
        anomalies=_by(anomalies, "kind", pl.col("bar_count").sum()),
        hints=_by(unexplained, "hint", slots.sum()),
        unsettled=Counter(unsettled.collect(engine="streaming").row(0, named=True)),
        largest=as_json_rows(
            largest.with_columns(timezone=pl.lit(zone)).collect(engine="streaming")
        ),
    )


def by_status(gaps: pl.LazyFrame) -> Counter[str]:
    return _by(gaps, "status", pl.len())
