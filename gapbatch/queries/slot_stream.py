"""A result's slots as a stream: a batch of series at a time, in order."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import ceil

import polars as pl
from polars.io.plugins import register_io_source

from gapbatch.core.schemas import DIAGNOSES, SERIES, SERIES_DAY
from gapbatch.queries.findings import Tables, bar_length
from gapbatch.queries.slots import one_by_one, slot_runs

# How many diagnoses and instrument-days are held at once, and how many slots are made at once.
RUNS_AT_ONCE, SLOTS_AT_ONCE = 300_000, 100_000
# With more columns than this, fewer rows are.
_FEW_COLUMNS = 12
SCHEMA = pl.Schema({name: kind for name, kind in DIAGNOSES.items() if name != "slot_count"})
_TIMES = ("start", "end")
_DATE, _INSTRUMENT = pl.col("session_date"), pl.col("instrument")


def slot_stream(tables: Tables, instruments: Sequence[str] | None) -> pl.LazyFrame:
    """A query's filters and columns reach the tables, so that it reads only what it needs."""
    named = [] if instruments is None else [_INSTRUMENT.is_in(instruments)]
    scans = {name: tables(name) for name in ("coverage", "diagnoses", "anomalies", "grid")}

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        conditions = [*named, *([] if predicate is None else _terms(predicate))]
        for rows in _slots(scans.__getitem__, conditions, columns or SCHEMA.names()):
            yield rows if most is None else rows.head(most)
            if most is not None and (most := most - rows.height) <= 0:
                return

    return register_io_source(source, schema=SCHEMA, is_pure=True)


def _terms(condition: pl.Expr) -> list[pl.Expr]:
    """The conditions that are joined by `&`."""
    parts = condition.meta.pop()
    if len(parts) == 2 and condition.meta.eq(parts[1] & parts[0]):
        return [*_terms(parts[1]), *_terms(parts[0])]
    return [condition]


def _on(columns: Collection[str], conditions: Sequence[pl.Expr]) -> list[pl.Expr]:
    return [pl.lit(True), *(one for one in conditions if {*one.meta.root_names()} <= {*columns})]


def _narrowed(tables: Tables, conditions: Sequence[pl.Expr]) -> Tables:
    return lambda name: tables(name) if name == "grid" else tables(name).filter(conditions)


def _slots(tables: Tables, conditions: list[pl.Expr], columns: list[str]) -> Iterator[pl.DataFrame]:
    tables = _narrowed(tables, _on(SERIES_DAY, conditions))
    on_runs = _on(SCHEMA.keys() - {*_TIMES}, conditions)
    tested = (name for one in conditions for name in one.meta.root_names())
    needed = dict.fromkeys([*columns, *tested, *_TIMES, "bar_size", "slot_count"])
    share = min(1, _FEW_COLUMNS / len(needed))
    for batch in _batches(tables, ceil(RUNS_AT_ONCE * share)):
        runs = slot_runs(_narrowed(tables, batch), needed).filter(on_runs)
        size = bar_length(runs["bar_size"])
        for some in _short_stretches(runs.with_columns(size=size), ceil(SLOTS_AT_ONCE * share)):
            yield one_by_one(some.lazy()).filter(True, *conditions).select(columns).collect()


def _short_stretches(runs: pl.DataFrame, most: int) -> Iterator[pl.DataFrame]:
    """Runs with about `most` slots together. None is longer than a day."""
    stretch = runs["slot_count"].cum_sum() // most
    return (runs[lo:hi] for lo, hi in pairwise([*stretch.arg_unique(), runs.height]))


def _batches(tables: Tables, most: int) -> Iterator[list[pl.Expr]]:
    """The conditions that pick each batch: some series, or some sessions of a long one."""
    series = _weighed(tables, SERIES, "instrument")
    is_long = pl.col("weight") > most
    batch = pl.struct(
        *(name for name in SERIES if name != "instrument"),
        number=pl.col("weight").cum_sum() // most,
        is_long=is_long,
    )
    for _, some in series.group_by(batch.rle_id().alias("batch"), maintain_order=True):
        theirs = [pl.col(name).is_in(some[name].unique().to_list()) for name in SERIES]
        if not some.select(is_long.any()).item():
            yield theirs
            continue
        days = _weighed(_narrowed(tables, theirs), ["session_date"], "session_date")
        spans = days.group_by(pl.col("weight").cum_sum() // most, maintain_order=True)
        for _, first, last in spans.agg(first=_DATE.min(), last=_DATE.max()).iter_rows():
            yield [*theirs, _DATE.is_between(first, last)]


def _weighed(tables: Tables, keys: Sequence[str], counted_by: str) -> pl.DataFrame:
    """The keys in order, each with a `weight` of at least its instrument-days and diagnoses."""
    days = tables("coverage").group_by(keys).len("days")
    runs = tables("diagnoses").group_by(counted_by).len("runs")
    weight = pl.col("days").cast(pl.Int64) + pl.col("runs").fill_null(0)
    weighed = days.join(runs, counted_by, "left").select(*keys, weight=weight)
    return weighed.sort(keys).collect(engine="streaming")
