"""Finding the runs among a sheet's rows, in whatever order they come."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from gapbatch.bars.ordering import by_series
from gapbatch.bars.runs import STAMP, singles
from gapbatch.bars.size import commonest
from gapbatch.bars.unfinished import is_saved_before
from gapbatch.bars.validity import is_kind, kind
from gapbatch.core import clock
from gapbatch.core.frames import changes, gathered, narrowed
from gapbatch.core.schemas import MICROS
from gapbatch.sources.sheets import Sheet

_RUNS_AT_ONCE = 1_000_000
_CACHED_SHARE = 3
_FIRST_ROWS = 1000
# Rows are put in order if more than one in this many is out of it.
_TOLERATED_DISORDER = 1000
# What runs are made of. Only bars have the last three.
_AS_THEY_COME = pl.selectors.by_name(
    "stamp", "kind", "fingerprint", "detail", "saved_at", require_all=False
).as_expr()
_EMPTY_ROW = pl.DataFrame({"stamp": [None]}, {"stamp": MICROS})


def bar_runs(sheet: Sheet, keys: Sequence[str], bar_size: int | None) -> Iterator[pl.DataFrame]:
    """A bounded number at a time, all of one spacing. `keys` tell the series apart."""
    top = sheet.collect(sheet.rows.select(*keys, "stamp").head(_FIRST_ROWS))
    spacing = bar_size or _likely_spacing(top, keys)
    return map(_by_file, gathered(_streamed_runs(sheet, keys, spacing, top), _RUNS_AT_ONCE // 2))


def _by_file(runs: pl.DataFrame) -> pl.DataFrame:
    """Bringing each series' rows together mixes the files of a batch."""
    return runs if runs["origin"].is_sorted() else runs.sort("origin", maintain_order=True)


def trade_runs(sheet: Sheet, keys: Sequence[str], quantum: int) -> pl.DataFrame:
    """Runs of the quanta of time that have a trade."""
    return runs_of(sheet.collect(_quantised(sheet.rows, keys, quantum)), keys, quantum)


def _likely_spacing(top: pl.DataFrame, keys: Sequence[str]) -> int:
    """A guess from the first rows, which only saves work: the runs are mended if it is wrong."""
    steps = top.select(STAMP.diff().abs().over(keys)).to_series()
    counts = steps.filter((steps > 0) & (steps < clock.DAY)).value_counts()
    spacings = Counter(dict(counts.iter_rows()))
    usual = commonest(spacings) if spacings else 0
    return usual if 4 * spacings[usual] > top.height else clock.MINUTE


def _streamed_runs(
    sheet: Sheet, keys: Sequence[str], spacing: int, top: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Rows collapse as they stream by, unless the series take turns, as they do in time order."""
    rows = sheet.rows.select(*keys, _AS_THEY_COME)
    if 2 * top.filter(changes(*keys)).height <= top.height:
        closed = pl.concat([rows, _EMPTY_ROW.lazy()], how="diagonal")
        batches = sheet.batches(_runs(closed, keys, spacing), _RUNS_AT_ONCE)
        return (_in_order(runs, keys, spacing) for runs in batches)
    # A few series in time order have long runs even in a batch that fits the processor's cache.
    are_few = top["stamp"].is_sorted() and top["stamp"].n_unique() > 1
    batches = sheet.batches(rows, _RUNS_AT_ONCE // (_CACHED_SHARE if are_few else 1))
    return (_regrouped(rows, keys, spacing) for rows in batches)


def _regrouped(rows: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    return runs_of(by_series(rows, keys), keys, spacing)


def runs_of(rows: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    closed = pl.concat([rows.select(*keys, _AS_THEY_COME), _EMPTY_ROW], how="diagonal")
    return _runs(closed.rechunk().lazy(), keys, spacing).collect(engine="in-memory").rechunk()


def _runs(closed: pl.LazyFrame, keys: Sequence[str], spacing: int) -> pl.LazyFrame:
    """Keep the rows at which a run starts. Each lasts until the next, the last to an empty row."""
    names, row = closed.collect_schema(), narrowed(pl.col("row"))
    new, step = pl.col("new"), pl.col("step")
    beside = {"new": changes(*keys), "step": STAMP.diff(), "turns": changes("kind")}
    starts = new | pl.col("turns") | step.ne_missing(spacing)
    ends = {"count": row.shift(-1) - row}
    if "fingerprint" in names:
        closed = closed.rename({"fingerprint": "head"})
        beside["tail"], ends["tail"] = pl.col("head").shift(), pl.col("tail").shift(-1)
    closed = closed.with_row_index("row").with_columns(**beside)
    if "fingerprint" in names:
        is_copy = (pl.col("head") == pl.col("tail")) & ~new & (step > 0)
        closed = closed.with_columns(copies=is_copy.fill_null(False))
        starts |= changes("copies")
    if "saved_at" in names:
        # Rows that follow each other show that a bar is no longer than their spacing.
        early = is_saved_before(STAMP + spacing, spacing)
        starts |= early | early.shift(fill_value=False)
    return (
        closed.filter(starts)
        .with_columns(**ends, spacing=pl.lit(spacing, MICROS))
        .drop("row", "new", "step", "turns")
        .drop_nulls("count")
    )


def rows_of(runs: pl.DataFrame) -> pl.DataFrame:
    """Runs as rows again, with the fingerprints that they still know."""
    return singles(runs).rename({"head": "fingerprint"}, strict=False)


def _in_order(runs: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    """Sort each series' rows, where they are scattered or run backwards."""
    tolerated = int(runs["count"].sum()) // _TOLERATED_DISORDER
    opens = runs.select(changes(*keys)).to_series()
    stretches, stamp = runs[keys].filter(opens), runs["stamp"]
    backwards = ((stamp[1:] < stamp[:-1]) & ~opens[1:]).sum()
    if max(backwards, stretches.height - stretches.n_unique()) <= tolerated:
        return runs
    return _regrouped(rows_of(runs), keys, spacing)


def _quantised(trades: pl.LazyFrame, keys: Sequence[str], quantum: int) -> pl.LazyFrame:
    """One row for each series, kind of trade and quantum of time, in that order."""
    on_the_dot = STAMP % quantum == 0
    kinds = (
        pl.when(on_the_dot & is_kind("traded")).then(kind("traded_on_the_dot"))
        .when(on_the_dot & is_kind("quiet")).then(kind("quiet_on_the_dot"))
        .otherwise("kind")
    )  # fmt: skip
    rows = trades.select(*keys, STAMP // quantum * quantum, kind=kinds).unique(maintain_order=True)
    return rows.group_by(*keys, "kind", maintain_order=True).agg(STAMP.sort()).explode("stamp")
