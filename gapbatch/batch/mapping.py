"""Mapping the pipeline over partitions, and collecting what comes back."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import polars as pl

from gapbatch.bars.duplicates import read_twins
from gapbatch.bars.spool import Spool
from gapbatch.batch.encoding import Encoded, encode_partition, joined
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.batch.partitions import Cut, cut_days
from gapbatch.core.workers import leaves_cores_idle
from gapbatch.pipeline import census
from gapbatch.pipeline.partition import count_absences
from gapbatch.pipeline.presence import Overlapping


def map_days(
    loader: Loader, ranges: Sequence[DayRange], with_gaps: bool
) -> Iterator[tuple[DayRange, Encoded]]:
    """Each partition's outcome. Those with duplicates come last, once these have been compared."""
    if ranges and loader.plan.settings.daily_bars and not loader.sums:
        with closing(loader.read_volumes(ranges)) as sums:
            yield from map_days(replace(loader, sums=sums), ranges, with_gaps)
        return
    overlaps: dict[DayRange, pl.DataFrame] = {}
    for days, outcome in _mapped(loader, ranges, None, with_gaps):
        if isinstance(outcome, Overlapping):
            overlaps[days] = outcome.overlaps
        else:
            yield days, outcome
        del outcome
    if not overlaps:
        return
    sources, calendar = loader.inputs.sources["bars"], loader.plan.spec.calendar
    wanted = pl.concat(overlaps.values())
    with closing(read_twins(loader.scans.bars, sources, calendar, wanted, loader.numbers)) as twins:
        for days, outcome in _mapped(loader, list(overlaps), twins, with_gaps):
            assert isinstance(outcome, Encoded)
            yield days, outcome
            del outcome


def _mapped(
    loader: Loader, ranges: Sequence[DayRange], twins: Spool | None, with_gaps: bool
) -> Iterator[tuple[DayRange, Encoded | Overlapping]]:
    workers, cuts = loader.scans.workers, list(cut_days(loader, ranges, twins))
    whole = [cut.days for cut in cuts if cut.shards == 1]
    spare = leaves_cores_idle(len(whole))
    loads = (replace(loader.load(days, twins), has_spare_cores=spare) for days in whole)
    tasks = ((partition.days, (loader.plan, partition, with_gaps)) for partition in loads)
    for done, outcome in enumerate(workers.map(encode_partition, tasks)):
        workers.progress("Diagnosing", done, len(cuts))
        yield outcome
    for done, cut in enumerate((cut for cut in cuts if cut.shards > 1), len(whole)):
        workers.progress("Diagnosing", done, len(cuts))
        yield cut.days, _in_shards(loader, cut, twins, with_gaps)


def _in_shards(
    loader: Loader, cut: Cut, twins: Spool | None, with_gaps: bool
) -> Encoded | Overlapping:
    """Hints look across instruments, so a first pass counts the absences of all shards."""
    workers, plan = loader.scans.workers, loader.plan
    size = -(-loader.series.height // cut.shards)
    shards = [loader.narrowed(series) for series in loader.series.iter_slices(size)]
    counting = ((None, (plan, s.load(cut.days, twins, with_evidence=False))) for s in shards)
    counts = [counted for _, counted in workers.map(count_absences, counting)]
    if overlaps := [one.overlaps for one in counts if isinstance(one, Overlapping)]:
        return Overlapping(pl.concat(overlaps))
    total = census.added_up([one for one in counts if isinstance(one, pl.DataFrame)])
    loads = (replace(shard.load(cut.days, twins), census=total) for shard in shards)
    tasks = ((None, (plan, partition, with_gaps)) for partition in loads)
    return joined([o for _, o in workers.map(encode_partition, tasks) if isinstance(o, Encoded)])
