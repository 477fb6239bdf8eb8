"""Cutting a plan's days into partitions of bounded size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gapbatch.batch.loading import Loader
from gapbatch.calendars.schedule import schedule
from gapbatch.core.clock import DAY
from gapbatch.core.spans import Array, equal_groups, running_total

# A partition holds about this much of each, and at least one day.
BUDGET = {
    "runs": 250_000,
    "steps": 500_000,
    "cells": 1_000_000,
    "units": 100_000,
    "claims": 100_000,
}
# A day with more than this many budgets of runs or steps is cut into shards of series, which
# takes a second pass over its bars.
SHARDS_FROM = 5.0
_BUDGETS_PER_SHARD = 3
DayRange = tuple[int, int]


class Cut(NamedTuple):
    days: DayRange
    shards: int


def cut_days(loader: Loader, ranges: Sequence[DayRange]) -> Iterator[Cut]:
    for first, last in ranges:
        if first <= last:
            shares = _shares(loader, first, last)
            total = running_total(
                np.ceil(np.maximum.reduce(list(shares.values())) * 1000).astype(np.int64)
            )
            by_series = np.maximum(shares["runs"], shares["steps"])
            for lo, hi in zip(*equal_groups((total[1:] - 1) // 1000), strict=True):
                load = by_series[lo:hi].sum()
                shards = int(load / _BUDGETS_PER_SHARD) + 2 if load > SHARDS_FROM else 1
                yield Cut(
                    (first + int(lo), first + int(hi) - 1), min(shards, loader.plan.series.height)
                )


def _shares(loader: Loader, first: int, last: int) -> dict[str, Array]:
    """Each day's share of each budget."""
    plan, claims, survey = loader.plan, loader.claims, loader.survey
    layout, series = plan.layout, plan.series.height
    days = schedule(layout.calendar, first, last)
    slots = np.bincount(
        days.day - first, np.ceil((days.end - days.start) / layout.size), last - first + 1
    )
    # Runs are taken apart where they do not step as the grid does.
    whole = plan.grid(first, min(last, first + 3)).uniform
    counters = [survey.bars.contested[layout.calendar].runs_by_day] + [
        shelf.runs_by_day if whole or scan.reading.quantum else shelf.rows_by_day
        for scan in (survey.bars, *survey.activity.values())
        for shelf in [scan.shelves[layout.calendar]]
    ]

    def per_day(rows: Array) -> Array:
        started = np.searchsorted(np.sort(claims.start[rows]), days.bounds[1:])
        return started - np.searchsorted(np.sort(claims.end[rows]), days.bounds[:-1])

    own, general = per_day(claims.series >= 0), per_day(claims.series < 0)
    loads = {
        "runs": np.array(
            [sum(counter[day] for counter in counters) for day in range(first, last + 1)]
        ),
        # Each series has a step wherever what is said of its whole feed changes.
        "steps": np.minimum(slots, 2 * general + 1) * series,
        "cells": DAY // layout.size,
        "units": series,
        "claims": own + general * (1 + np.minimum(own, series)),
    }
    return {name: np.broadcast_to(loads[name], len(slots)) / most for name, most in BUDGET.items()}
