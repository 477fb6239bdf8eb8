"""Cutting a plan's days into partitions of bounded size."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.spool import Spool
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.calendars.schedule import schedule
from gapbatch.core.clock import DAY
from gapbatch.core.frames import ceil_div, count_below
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.evidence.statements import Statements

# A partition holds about this much of each, and at least one day.
BUDGET = {
    "runs": 250_000,
    "steps": 900_000,
    "bins": 1_500_000,
    "instrument_days": 150_000,
    "statements": 150_000,
    "citations": 40_000_000,
}
# A day with more than this many budgets of what is divisible is cut into shards of series, which
# takes a second pass over its bars.
SHARDS_FROM = 2.2
# Statements take so much memory that a day of them is cut into shards sooner.
_STATEMENTS_SOONER = 1.5
# Runs take so little that a shard has room for several budgets of them.
_RUNS_LATER = 2.4
_DIVISIBLE = (pl.col("runs") / _RUNS_LATER, "steps", "citations", "own_statements")
_NEARLY_EMPTY, _OVERFILL = 0.05, 0.5


class Cut(NamedTuple):
    days: DayRange
    shards: int


def cut_days(loader: Loader, ranges: Sequence[DayRange], twins: Spool | None) -> Iterator[Cut]:
    for days in ranges:
        shares = _shares(loader, *days, twins).select(
            "day", pl.max_horizontal(*BUDGET), divisible=pl.max_horizontal(_DIVISIBLE)
        )
        cuts: list[Cut] = []
        room = 0.0
        for day, share, divisible in shares.iter_rows():
            # A day without bars, such as a Sunday, is not worth a partition of its own.
            if cuts and share <= room + (_OVERFILL if divisible < _NEARLY_EMPTY else 0):
                cuts[-1] = Cut((cuts[-1].days[0], day), 1)
                room -= share
            else:
                shards = math.ceil(divisible) if divisible > SHARDS_FROM else 1
                cuts.append(Cut((day, day), min(shards, loader.series.height)))
                room = max(1 - share, 0)
        yield from cuts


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

    days, named = _with_statements(days, loader.statements)
    general, own = pl.col("general"), pl.col("own")
    # A series that is named hears for itself what is said of its whole feed.
    heard_singly = own + general * own.clip(0, named)
    loads = {
        "runs": pl.lit(
            pl.Series([sum(c[day] for c in counters) for day in range(first, last + 1)])
        ),
        # Each series has a step wherever what is said of its whole feed changes.
        "steps": pl.min_horizontal(pl.col("slots").fill_null(0), 2 * general + 1) * series,
        "bins": pl.lit(DAY // spec.size),
        "instrument_days": pl.lit(series),
        "statements": general + heard_singly,
        # Each series' diagnoses may list the id of all that is said of its feed.
        "citations": general * series,
    }
    return days.join(slots, "day", "left", maintain_order="left").select(
        "day",
        **{name: loads[name] / most for name, most in BUDGET.items()},
        own_statements=heard_singly / BUDGET["statements"] * _STATEMENTS_SOONER,
    )


def _with_statements(days: pl.DataFrame, statements: Statements) -> tuple[pl.DataFrame, int]:
    """Each day's count of `general` statements and of series' `own`, and how many are named."""

    def in_force(some: pl.DataFrame) -> pl.Expr:
        begun = count_below(some["start"].sort(), END)
        return begun.cast(pl.Int64) - count_below(some["end"].sort(), START)

    counts, named = [], set[int]()
    for some in statements.touching(days[0, "start"], days[-1, "end"]):
        general, own = some.filter(pl.col("series").is_null()), some.drop_nulls("series")
        counts.append(days.select("day", general=in_force(general), own=in_force(own)))
        named.update(own["series"].unique())
    totals = pl.concat(counts).group_by("day").sum()
    return days.join(totals, "day", maintain_order="left"), len(named)
