"""Mapping the pipeline over partitions, and collecting what comes back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gapbatch.bars.overlaps import Overlaps
from gapbatch.partitions import DayRange, Loader
from gapbatch.pipeline import diagnose_partition
from gapbatch.pipeline.presence import Contested
from gapbatch.pipeline.suspects import Suspects
from gapbatch.pipeline.tally import Tally
from gapbatch.plan import Partition, Plan
from gapbatch.store import parts


class Encoded(NamedTuple):
    """A partition's outcome, with each table that has rows as a Parquet part."""

    tables: dict[str, bytes]
    tally: Tally
    suspects: Suspects


def encode_partition(plan: Plan, partition: Partition) -> Encoded | Contested:
    outcome = diagnose_partition(plan, partition)
    if isinstance(outcome, Contested):
        return outcome
    tables = {name: parts.encode(table) for name, table in outcome.tables.items() if table.num_rows}
    return Encoded(tables, outcome.tally, outcome.suspects)


def run_days(loader: Loader, ranges: Sequence[DayRange]) -> Iterator[tuple[DayRange, Encoded]]:
    """Each partition's outcome. Those with duplicates come last, once their rows have been read again."""
    survey, calendar = loader.survey, loader.plan.layout.calendar
    contested: list[DayRange] = []
    overlaps = Overlaps(loader.renumber, loader.plan.layout.size)
    for days, outcome in _mapped(loader, ranges, contested=False):
        if isinstance(outcome, Contested):
            contested.append(days)
            overlaps.add(outcome.runs)
        else:
            yield days, outcome
    if contested:
        survey.bars.read_again(calendar, overlaps)
        for days, outcome in _mapped(loader, contested, contested=True):
            assert isinstance(outcome, Encoded)
            yield days, outcome


def _mapped(
    loader: Loader, ranges: Sequence[DayRange], contested: bool
) -> Iterator[tuple[DayRange, Encoded | Contested]]:
    workers, split = loader.survey.workers, list(loader.split(ranges))
    tasks = ((days, (loader.plan, loader.load(*days, contested))) for days in split)
    for done, outcome in enumerate(workers.map(encode_partition, tasks)):
        workers.progress("Diagnosing", done, len(split))
        yield outcome
