"""Each day of a table as a source of its own, so that a job treats it as it would a day's file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gapbatch.sources.databases import Database, Relation, UnreadableDatabaseError
from gapbatch.sources.frames import FrameChunk, JoinedChunk
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.source import HELD_ROWS, Chunk, Origin, Source
from gapbatch.sources.table_sums import ALIAS, Clock

_HOUR, _DAY = "gapbatch hour", pl.col("day")
# Beyond these, one range that spans them all is asked for.
_MOST_RANGES = 100


@dataclass(frozen=True, eq=False)
class Table:
    database: Database
    relation: Relation
    columns: list[str]
    clock: Clock
    # Its `hourly_sums`, each with the label of its `day`.
    hours: pl.DataFrame


@dataclass(frozen=True)
class TableDay(Source):
    """Its `size` is its count of rows. Those that have no date, or an empty table, make one too."""

    table: Table = field(kw_only=True, repr=False)
    label: str = field(kw_only=True)

    @property
    def origin(self) -> Origin:
        return self.table.relation.origin._replace(source=self.name, file=self.name)

    def chunks(self, vocabulary: Vocabulary, most_rows: int) -> Iterator[Chunk]:
        return day_chunks([self], most_rows)


def day_chunks(days: Sequence[TableDay], most_rows: int) -> Iterator[Chunk]:
    """Some days of one table, from one query. Within a day, rows keep the table's order."""
    table, most_rows = days[0].table, min(most_rows, HELD_ROWS)
    numbers = {day.label: number for number, day in enumerate(days)}
    hours = table.hours.with_columns(
        _DAY.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    )
    select = (
        f'SELECT {ALIAS}.*, {table.clock.hour} AS "{_HOUR}" '
        f"FROM {table.relation.sql} AS {ALIAS}{_where(hours, table.clock)}"
    )
    read = [0] * len(days)
    with table.database.opened() as engine:
        for batch in engine.batches(select):
            headers = batch.schema.names[:-1]
            if hours.is_empty():
                yield FrameChunk([days[0].origin], headers, batch.slice(0, 0))
                return
            for offset in range(0, len(batch), most_rows):
                rows, counts = _by_day(batch.slice(offset, most_rows), hours)
                origins = [days[day].origin._replace(first_row=read[day]) for day in counts]
                for day, count in counts.items():
                    read[day] += count
                if counts:
                    yield JoinedChunk(origins, headers, rows, list(counts.values()))
    # If the same rows then came back, the version would never show that they had been missed.
    if any(count < day.size for day, count in zip(days, read, strict=True)):
        raise UnreadableDatabaseError(
            f"{table.database.name} lost rows while it was being read.",
            "run again once its writer has finished.",
        )


def _where(hours: pl.DataFrame, clock: Clock) -> str:
    """Ranges of the time column itself, which an index or a partition can serve."""
    is_wanted = _DAY.is_not_null()
    if hours.select(is_wanted.all() | (is_wanted & pl.col("hour").is_null()).any()).item():
        return ""
    dated = hours.drop_nulls("hour").with_columns(stretch=is_wanted.rle_id()).filter(is_wanted)
    if dated["stretch"].n_unique() > _MOST_RANGES:
        dated = dated.with_columns(stretch=0)
    ranges = dated.group_by("stretch", maintain_order=True).agg(
        pl.first("least"), pl.last("greatest")
    )
    terms = (f"{clock.time} BETWEEN {least} AND {greatest}" for _, least, greatest in ranges.rows())
    return f" WHERE {' OR '.join(terms)}"


def _by_day(batch: Any, hours: pl.DataFrame) -> tuple[Any, dict[int, int]]:
    """The rows of the wanted days in order of day, and how many each day has."""
    keys = pl.DataFrame({"hour": pl.Series(batch[_HOUR]).cast(hours["hour"].dtype)})
    placed = (
        keys.with_row_index()
        .join(hours["hour", "day"].drop_nulls("day"), "hour", nulls_equal=True)
        .sort("day", "index")
    )
    is_as_it_came = placed.height == len(batch) and placed["index"].is_sorted()
    rows = batch if is_as_it_came else batch.take(placed["index"].to_arrow())
    return rows, dict(placed.group_by("day", maintain_order=True).len().rows())
