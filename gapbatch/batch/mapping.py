"""Mapping the pipeline over partitions, and collecting what comes back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from gapbatch.bars.overlaps import Overlaps
from gapbatch.batch.loading import Loader
from gapbatch.batch.partitions import Cut, DayRange, cut_days
from gapbatch.core.spans import Array
from gapbatch.incidents.suspects import Suspects, joined_shards
from gapbatch.pipeline import diagnose_partition, take_census
from gapbatch.pipeline.hints import Census
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.pipeline.presence import Contested
from gapbatch.pipeline.tally import Tally
from gapbatch.store import parts


class Encoded(NamedTuple):
    """A partition's outcome, with each table that has rows as Parquet parts."""

    tables: dict[str, list[bytes]]
    tally: Tally
    suspects: Suspects


def encode_partition(plan: Plan, partition: Partition, threads: int = 1) -> Encoded | Contested:
    outcome = diagnose_partition(plan, partition)
    if isinstance(outcome, Contested):
        return outcome
    tables = defaultdict(list)
    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        for (name, _), data in zip(
            outcome.tables, each(lambda part: parts.encode(part[1]()), outcome.tables), strict=True
        ):
            tables[name].append(data)
    return Encoded(dict(tables), outcome.tally, outcome.suspects)


def run_days(loader: Loader, ranges: Sequence[DayRange]) -> Iterator[tuple[DayRange, Encoded]]:
    """Each partition's outcome.

    Those with duplicates come last, after a second reading of those.
    """
    overlaps = Overlaps(loader.renumber, loader.plan.layout.size)
    again: list[DayRange] = []
    for days, outcome in _mapped(loader, ranges, overlaps):
        if outcome:
            yield days, outcome
        else:
            again.append(days)
    if again:
        loader.survey.bars.read_again(loader.plan.layout.calendar, overlaps)
        for days, outcome in _mapped(loader, again, None):
            assert outcome
            yield days, outcome


def _mapped(
    loader: Loader, ranges: Sequence[DayRange], overlaps: Overlaps | None
) -> Iterator[tuple[DayRange, Encoded | None]]:
    """Where rows overlap, a partition has no outcome and adds them to `overlaps`."""
    workers, cuts = loader.survey.workers, list(cut_days(loader, ranges))
    whole = [cut.days for cut in cuts if cut.shards == 1]
    # With a single partition, the other cores are free to help write it.
    threads = min(workers.in_flight - 1, 4) if len(whole) == 1 else 1
    tasks = ((days, (loader.plan, loader.load(*days, overlaps is None), threads)) for days in whole)
    for done, (days, outcome) in enumerate(workers.map(encode_partition, tasks)):
        workers.progress("Diagnosing", done, len(cuts))
        if isinstance(outcome, Contested) and overlaps:
            overlaps.add(outcome.runs)
        yield days, outcome if isinstance(outcome, Encoded) else None

    @cache
    def shards(count: int) -> list[tuple[Array, Loader]]:
        return [
            (rows, loader.narrowed(rows))
            for rows in np.array_split(np.arange(loader.plan.series.height), count)
        ]

    for done, cut in enumerate((cut for cut in cuts if cut.shards > 1), len(whole)):
        workers.progress("Diagnosing", done, len(cuts))
        yield cut.days, _in_shards(loader, cut, shards(cut.shards), overlaps)


def _in_shards(
    loader: Loader, cut: Cut, shards: list[tuple[Array, Loader]], overlaps: Overlaps | None
) -> Encoded | None:
    """Hints look across instruments, so a first pass counts the absences of all shards."""
    workers, contested = loader.survey.workers, overlaps is None
    counting = (
        (rows, (shard.plan, shard.load(*cut.days, contested, with_activity=False)))
        for rows, shard in shards
    )
    counts = []
    for rows, counted in workers.map(take_census, counting):
        if isinstance(counted, Census):
            counts.append(counted)
        elif overlaps:
            overlaps.add(replace(counted.runs, series=rows[counted.runs.series]))
    if len(counts) < len(shards):
        return None
    census = Census(*(np.sum(part, axis=0) for part in zip(*counts, strict=True)))
    tasks = (
        (None, (shard.plan, replace(shard.load(*cut.days, contested), census=census)))
        for _, shard in shards
    )
    outcomes = [
        outcome
        for _, outcome in workers.map(encode_partition, tasks)
        if isinstance(outcome, Encoded)
    ]
    tally = Tally()
    tables: defaultdict[str, list[bytes]] = defaultdict(list)
    for outcome in outcomes:
        tally.add(outcome.tally)
        for name, encoded in outcome.tables.items():
            tables[name] = encoded if name == "grid" else tables[name] + encoded
    tally.totals["sessions"] = outcomes[0].tally.totals["sessions"]
    return Encoded(dict(tables), tally, joined_shards([outcome.suspects for outcome in outcomes]))
