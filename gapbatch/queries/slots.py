"""One row for each candidate slot, rebuilt from the runs that a result keeps."""

from collections.abc import Collection

import polars as pl

from gapbatch.core.frames import changes, lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import DIAGNOSES, SERIES_DAY
from gapbatch.ladder.rungs import LADDER
from gapbatch.queries.findings import Tables, bar_length

_PRESENT = LADDER[0]
_OF_PRESENT_BARS = {
    "classification": pl.lit(_PRESENT.classification),
    "decisive_layer": pl.lit(_PRESENT.layer),
    "reason": pl.lit(_PRESENT.reason),
    "evidence_ids": pl.lit(["input:bars"]),
    "warnings": pl.lit([], pl.List(pl.String)),
    "bar_state": pl.lit(_PRESENT.value),
}
# A `day` is the number of an instrument-day, and `size` the length of its bars.
_RUN = ["day", "start", "end", "slot_count", "expected"]
_SIZE = pl.col("size")


def slots(tables: Tables) -> pl.LazyFrame:
    """All the slots of tables that are short enough to hold."""
    runs = slot_runs(tables, DIAGNOSES)
    return one_by_one(runs.lazy().with_columns(size=bar_length(runs["bar_size"])))


def one_by_one(runs: pl.LazyFrame) -> pl.LazyFrame:
    """The slots of runs that have the `size` of their bars."""
    start = START + pl.duration(microseconds=pl.col("step") * _SIZE)
    return (
        runs.with_columns(step=pl.int_ranges("slot_count"))
        .explode("step")
        .with_columns(
            start=start, end=pl.min_horizontal(END, start + pl.duration(microseconds=_SIZE))
        )
        .drop("step", "slot_count", "size")
    )


def slot_runs(tables: Tables, columns: Collection[str]) -> pl.DataFrame:
    """Some columns of the diagnoses and of the runs of present bars, by series and time."""
    coverage = tables("coverage").select(
        *SERIES_DAY, "calendar_version", "listed", any_expected=pl.col("expected") > 0
    )
    days = coverage.sort(SERIES_DAY).with_row_index("day").collect()
    days = days.with_columns(size=bar_length(days["bar_size"]))
    numbers = days.lazy().select("day", *SERIES_DAY)
    own = [name for name in DIAGNOSES if name in {*columns, *_RUN} - {*SERIES_DAY}]
    diagnoses = tables("diagnoses").join(numbers, SERIES_DAY).select("day", *own).collect()
    outside = (
        tables("anomalies")
        .filter(pl.col("kind").is_in(["outside_session", "outside_lifetime"]))
        .join(numbers, SERIES_DAY)
        .select("day", "start", "end", slot_count="bar_count", expected=False)
        .collect()
    )
    grid = tables("grid").join(days.lazy(), ["calendar_version", "session_date"], "semi").unique()
    stretches = days.filter("listed").join(grid.collect(), ["calendar_version", "session_date"])
    stretches = stretches.with_columns(pl.col("expected") & pl.col("any_expected"))
    in_slots = _between_absences(stretches, pl.concat([diagnoses[_RUN], outside]))
    said = _OF_PRESENT_BARS | {"calendar_version": lookup(days["calendar_version"], "day")}
    present = pl.concat([in_slots, outside]).with_columns(
        **{name: value for name, value in said.items() if name in columns}
    )
    runs = pl.concat([diagnoses, present], how="diagonal").sort("day", "start")
    return runs.select(
        lookup(days[name], "day") if name in SERIES_DAY else pl.col(name)
        for name in DIAGNOSES
        if name in columns
    )


def _between_absences(stretches: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    """What is left of each stretch of slots once the taken runs are removed: the present bars."""
    first, last = pl.col("first"), pl.col("last")
    whole = stretches.lazy().select("day", "expected", "size", first="start", last="end")
    whole = whole.sort("day", "first").with_row_index("stretch")
    within = whole.join(taken.lazy().select("day", "start", "end"), "day").filter(
        START < last, END > first
    )
    closers = whole.with_columns(start="last", end="last")
    # A slot starts a whole number of bars into its stretch, whatever was clipped before it.
    reached = (
        pl.when(changes("stretch")).then(first).otherwise(END.cum_max().over("stretch").shift())
    )

    def slots_before(when: pl.Expr) -> pl.Expr:
        return -((first - when).dt.total_microseconds() // _SIZE)

    skipped = pl.col("skipped")
    return (
        pl.concat([within, closers])
        .sort("stretch", "start")
        .with_columns(skipped=slots_before(reached).clip(0))
        .with_columns(
            slot_count=slots_before(START) - skipped,
            end="start",
            start=first + pl.duration(microseconds=skipped * _SIZE),
        )
        .filter(pl.col("slot_count") > 0)
        .select(_RUN)
        .collect()
    )
