"""Runs kept in order of day: in memory at first, and then in a temporary file."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

import polars as pl

from gapbatch.bars.packing import Recipe, packed, unpacked
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP, clipped
from gapbatch.core.clock import DAY
from gapbatch.core.errors import needing_temporary_room

MEMORY_BYTES = 32 << 20
# Small frames wait for each other, so that loading a day touches few pages.
_WAITING_RUNS = 400_000
_PAGE_RUNS = 50_000


class _Day(NamedTuple):
    """Where a day's runs lie in their page, and their first and last stamp."""

    row: int
    length: int
    first: int
    last: int


class _Page(NamedTuple):
    days: list[_Day]
    recipe: Recipe
    # The packed runs, or where their bytes lie in the file.
    runs: pl.DataFrame | range


class Spool:
    def __init__(self) -> None:
        self.runs_by_day: Counter[int] = Counter()
        self.rows_by_day: Counter[int] = Counter()
        self._waiting: defaultdict[tuple[int, bool], list[pl.DataFrame]] = defaultdict(list)
        self._waiting_runs = 0
        self._pages: list[_Page] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None

    def add(self, runs: pl.DataFrame, close_label: bool) -> None:
        """Runs of one spacing, each within a day in UTC."""
        if runs.height:
            self._waiting[runs.item(0, "spacing"), close_label].append(runs)
            self._waiting_runs += runs.height
        if self._waiting_runs >= _WAITING_RUNS:
            self.flush()

    def flush(self) -> None:
        """Make everything that was added loadable."""
        for (spacing, close_label), frames in self._waiting.items():
            runs = pl.concat(frames, how="diagonal").with_columns(day=STAMP // DAY, last=LAST_STAMP)
            if not runs["day"].is_sorted():
                # Grouping keeps each day's runs in order, in half the time of a stable sort.
                rows = runs[["day"]].with_row_index("row").group_by("day").all().sort("day")
                runs = runs.rechunk()[rows["row"].explode()]
            days = runs.set_sorted("day").group_by("day", maintain_order=True)
            totals = days.agg(pl.len(), COUNT.sum(), STAMP.min(), pl.max("last"))
            rest, row = runs.drop("day", "last").with_columns(close_label=close_label), 0
            page: list[_Day] = []
            for day, length, rows, first, last in totals.iter_rows():
                self.runs_by_day[day] += length
                self.rows_by_day[day] += rows
                page.append(_Day(row, length, first, last))
                row += length
                if row >= min(_PAGE_RUNS, rest.height):
                    kept, recipe = packed(rest[:row], spacing)
                    self._pages.append(_Page(page, recipe, self._stored(kept)))
                    rest, row, page = rest[row:], 0, []
        self._waiting.clear()
        self._waiting_runs = 0

    def _stored(self, runs: pl.DataFrame) -> pl.DataFrame | range:
        self._held_bytes += int(runs.estimated_size())
        if self._held_bytes <= MEMORY_BYTES:
            return runs
        with needing_temporary_room():
            self._file = self._file or tempfile.TemporaryFile(buffering=0, prefix="gapbatch-")  # noqa: SIM115
            offset = self._file.seek(0, os.SEEK_END)
            runs.write_ipc_stream(self._file)
            return range(offset, self._file.seek(0, os.SEEK_END))

    def _loaded(self, page: _Page) -> pl.DataFrame:
        if isinstance(page.runs, pl.DataFrame):
            return page.runs
        assert self._file
        self._file.seek(page.runs.start)
        # Given the file itself, polars would first read all the pages that follow.
        return pl.read_ipc_stream(self._file.read(len(page.runs)))

    def pages(
        self, start: int, end: int, wanted: pl.Series | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows stamped from `start` up to `end`. `wanted` has a flag for each series."""
        for page in self._pages:
            if days := [day for day in page.days if day.first < end and day.last >= start]:
                rows = range(days[0].row, days[-1].row + days[-1].length)
                runs = unpacked(self._loaded(page), page.recipe, rows, wanted)
                overruns = days[0].first < start or days[-1].last >= end
                yield clipped(runs, start, end) if overruns else runs

    def close(self) -> None:
        if self._file:
            self._file.close()
