"""Bars that fill a slot and still stand for lost data: copies, and bars that were saved early."""

import polars as pl

from gapbatch.bars.copies import copies_needed
from gapbatch.bars.unfinished import is_saved_before
from gapbatch.bars.validity import is_kind
from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import changes, lookup
from gapbatch.core.intervals import END, LENGTH, START

_SERIES, _COPIES = pl.col("series"), pl.col("copies")


def with_winners(bars: pl.DataFrame, shared: pl.DataFrame, winners: pl.DataFrame) -> pl.DataFrame:
    """Tidy runs in which the `shared` bins hold only their winners, with the signs that hold."""
    rest = intervals.subtract(bars.with_columns(first=START, last=END), shared, "series")
    if "saved_at" in bars:
        rest = rest.with_columns(pl.when(START == pl.col("first")).then("saved_at"))
    if "copies" in bars:
        rest = rest.with_columns(
            pl.when(_COPIES | (START == pl.col("first"))).then("head"),
            pl.when(_COPIES | (END == pl.col("last"))).then("tail"),
        )
        # A winner is a copy if it is the same bar as a row that was read as one.
        copies = intervals.intersect(
            bars.filter(_COPIES), winners["series", "start", "end"], "series"
        )
        same = ["series", "start", "head"]
        known = copies.group_by(same).agg(copies=_COPIES.any(), as_copy=pl.max("detail"))
        winners = winners.drop("copies").join(known, same, "left", maintain_order="left")
        winners = winners.with_columns(
            _COPIES.fill_null(False), detail=pl.coalesce("as_copy", "detail")
        )
    return intervals.tidied(pl.concat([rest[bars.columns], winners[bars.columns]]), "series")


def unfinished_bars(bars: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Among runs of bins. Reading gives a row that may be one a run of its own."""
    if "saved_at" not in bars:
        return bars.clear()
    closes = lookup(grid.bins["closes"], START)
    return bars.filter(LENGTH == 1, ~is_kind("invalid"), is_saved_before(closes, grid.spec.size))


def repeated_bars(bars: pl.DataFrame, grid: Grid, moves: pl.Series) -> pl.DataFrame:
    """The copies, among tidy runs of bins, that come in stretches too long to be chance.

    Each session is judged alone, so that the answer is the same however the days are partitioned.
    """
    if "copies" not in bars:
        return bars.clear()
    copies = intervals.intersect(_copies(bars, grid).filter(lookup(moves, "series")), grid.day_bins)
    if copies.is_empty():
        return copies
    opens = changes("series", "day") | START.ne_missing(END.shift())
    stretches = copies.with_columns(stretch=opens.cum_sum(), needed=copies_needed())
    return stretches.filter(LENGTH.sum().over("stretch") >= pl.col("needed"))


def _copies(bars: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """A run's first row is compared again, since the bar before may come from another file."""
    follows = (_SERIES == _SERIES.shift()) & (START == END.shift())
    runs = bars.select(
        "series", "start", "end", "file", "kind", "detail", _COPIES,
        matches=(follows & (pl.col("head") == pl.col("tail").shift())).fill_null(False),
    ).filter(_COPIES | pl.col("matches")).filter(~is_kind("invalid"))  # fmt: skip
    # Across a break, only the row's own file can say what came before.
    resumes = lookup(_resumes_trading(grid), START)
    first_is_copy = pl.when(resumes).then(_COPIES).otherwise("matches")
    return runs.with_columns(
        start=pl.when(first_is_copy).then(START).otherwise(START + 1),
        end=pl.when(_COPIES).then(END).otherwise(START + 1),
    ).filter(START < END)


def _resumes_trading(grid: Grid) -> pl.Series:
    """Whether each bin opens a day, or is the first slot after a break."""
    is_slot = pl.col("session").is_not_null()
    return grid.bins.select(changes("day") | (is_slot & ~is_slot.shift())).to_series()
