"""Cutting a plan's days into partitions of bounded size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.spool import Spool
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.calendars.schedule import schedule
from gapbatch.core.clock import DAY
from gapbatch.core.frames import ceil_div, count_below
from gapbatch.core.intervals import END, LENGTH, START

# A partition holds about this much of each, and at least one day.
BUDGET = {
    "runs": 700_000,
    "steps": 500_000,
    "bins": 1_000_000,
    "instrument_days": 100_000,
    "statements": 100_000,
}
# A day with more than this many budgets of runs or steps is cut into shards of series, which
# takes a second pass over its bars.
SHARDS_FROM = 2.0
_BUDGETS_PER_SHARD = 1.5


class Cut(NamedTuple):
    days: DayRange
    shards: int


def cut_days(loader: Loader, ranges: Sequence[DayRange], twins: Spool | None) -> Iterator[Cut]:
    for days in ranges:
        shares = _shares(loader, *days, twins)
        fullest = (pl.max_horizontal(*BUDGET) * 1000).ceil().cast(pl.Int64)
        number = (fullest.cum_sum() - 1) // 1000
        partitions = shares.group_by(partition=number, maintain_order=True).agg(
            first=pl.min("day"), last=pl.max("day"), load=pl.max_horizontal("runs", "steps").sum()
        )
        for _, first, last, load in partitions.iter_rows():
            shards = int(load / _BUDGETS_PER_SHARD) + 2 if load > SHARDS_FROM else 1
            yield Cut((first, last), min(shards, loader.series.height))


def _shares(loader: Loader, first: int, last: int, twins: Spool | None) -> pl.DataFrame:
    """Each day's share of each budget."""
    spec, series = loader.plan.spec, loader.series.height
    days, hours = schedule(spec.calendar, first, last)
    slots = hours.group_by("day").agg(slots=ceil_div(LENGTH, spec.size).sum())
    # Runs are taken apart where they do not step as the grid does.
    stay_whole = loader.plan.grid(first, min(last, first + 3)).uniform
    counters = [twins.runs_by_day] if twins else []
    for scan in (loader.scans.bars, *loader.scans.activity.values()):
        spool = scan.spools[spec.calendar]
        counters.append(
            spool.runs_by_day if stay_whole or scan.reading.quantum else spool.rows_by_day
        )

    def in_force(statements: pl.DataFrame) -> pl.Expr:
        begun = count_below(statements["start"].sort(), END)
        return begun.cast(pl.Int64) - count_below(statements["end"].sort(), START)

    general = in_force(loader.statements.filter(pl.col("series").is_null()))
    own = in_force(loader.statements.drop_nulls("series"))
    loads = {
        "runs": pl.lit(
            pl.Series([sum(c[day] for c in counters) for day in range(first, last + 1)])
        ),
        # Each series has a step wherever what is said of its whole feed changes.
        "steps": pl.min_horizontal(pl.col("slots").fill_null(0), 2 * general + 1) * series,
        "bins": pl.lit(DAY // spec.size),
        "instrument_days": pl.lit(series),
        "statements": own + general * (1 + own.clip(0, series)),
    }
    return days.join(slots, "day", "left", maintain_order="left").select(
        "day", **{name: loads[name] / most for name, most in BUDGET.items()}
    )
