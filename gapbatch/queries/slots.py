"""One row for each candidate slot, rebuilt from the runs that a result keeps."""

from collections.abc import Iterable

import polars as pl

from gapbatch.core.schemas import DIAGNOSES, SERIES, SERIES_DAY
from gapbatch.ladder.rungs import LADDER
from gapbatch.queries.findings import Tables, bar_length

_PRESENT = LADDER[0]


def _one_by_one(runs: pl.LazyFrame, count: str, size: pl.Expr) -> pl.LazyFrame:
    start = pl.col("start") + pl.duration(microseconds=pl.col("step") * size)
    return (
        runs.with_columns(step=pl.int_ranges(count))
        .explode("step")
        .with_columns(
            start=start, end=pl.min_horizontal("end", start + pl.duration(microseconds=size))
        )
        .drop("step", count)
    )


def slots(tables: Tables, instruments: Iterable[str] | None) -> pl.LazyFrame:
    wanted = pl.lit(True) if instruments is None else pl.col("instrument").is_in(list(instruments))
    coverage, diagnoses, anomalies = (
        tables(name).filter(wanted) for name in ("coverage", "diagnoses", "anomalies")
    )
    size = bar_length(coverage.select(pl.col("bar_size").unique()).collect().to_series())
    days = coverage.select(
        *SERIES_DAY, "calendar_version", "listed", any_expected=pl.col("expected") > 0
    )
    stretches = days.filter("listed").join(
        tables("grid").unique(), ["calendar_version", "session_date"]
    )
    columns = [*SERIES_DAY, "start", "end", "slot_count", "expected", "calendar_version"]
    stretches = stretches.with_columns(expected=pl.col("expected") & pl.col("any_expected")).select(
        columns
    )
    outside = anomalies.filter(pl.col("kind").is_in(["outside_session", "outside_lifetime"]))
    outside = outside.join(days, SERIES_DAY).with_columns(
        slot_count="bar_count", expected=pl.lit(False)
    )
    in_slots = _between_absences(
        stretches, pl.concat([diagnoses.select(columns), outside.select(columns)]), size
    )
    present = pl.concat([in_slots, outside.select(columns)]).with_columns(
        classification=pl.lit(_PRESENT.classification),
        decisive_layer=pl.lit(_PRESENT.layer),
        reason=pl.lit(_PRESENT.reason),
        evidence_ids=pl.lit(["input:bars"]),
        warnings=pl.lit([], pl.List(pl.String)),
        bar_state=pl.lit(_PRESENT.value),
    )
    runs = pl.concat([diagnoses, present], how="diagonal").select(*DIAGNOSES).sort(*SERIES, "start")
    return _one_by_one(runs, "slot_count", size)


def _between_absences(stretches: pl.LazyFrame, taken: pl.LazyFrame, size: pl.Expr) -> pl.LazyFrame:
    """What is left of each stretch of slots once the taken runs are removed: the present bars."""
    whole = stretches.rename({"start": "first", "end": "last"})
    within = whole.join(taken.select(*SERIES_DAY, "start", "end"), SERIES_DAY).filter(
        pl.col("start") < pl.col("last"), pl.col("end") > pl.col("first")
    )
    closers = whole.with_columns(start="last", end="last")
    stretch = [*SERIES, "first"]
    # A slot starts a whole number of bars into its stretch, whatever was clipped before it.
    reached = pl.col("end").cum_max().shift().over(stretch).fill_null(pl.col("first"))

    def slots_before(when: pl.Expr) -> pl.Expr:
        return -((pl.col("first") - when).dt.total_microseconds() // size)

    skipped, upto = slots_before(reached).clip(0), slots_before(pl.col("start"))
    return (
        pl.concat([within, closers])
        .sort(*stretch, "start")
        .with_columns(
            slot_count=upto - skipped,
            end="start",
            start=pl.col("first") + pl.duration(microseconds=skipped * size),
        )
        .filter(pl.col("slot_count") > 0)
        .select(stretches.collect_schema().names())
    )
