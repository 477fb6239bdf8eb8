"""Runs kept in order of day: in memory at first, and then in a temporary file."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

import polars as pl

from gapbatch.bars.runs import COUNT, STAMP, clipped, stamp_span
from gapbatch.core.clock import DAY
from gapbatch.core.schemas import MICROS

MEMORY_BYTES = 96 << 20
# Small frames wait for each other, so that loading a day touches few pages.
_WAITING_RUNS = 400_000
_PAGE_RUNS = 100_000
_UTC_DAY = (STAMP // DAY).alias("day")


class _Page(NamedTuple):
    first: int
    last: int
    # What all its runs share.
    spacing: int
    close_label: bool
    # Their other columns, or the offset and length of those in the file.
    runs: pl.DataFrame | tuple[int, int]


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
            runs = pl.concat(frames).with_columns(_UTC_DAY)
            if not runs["day"].is_sorted():
                runs = runs.sort("day", maintain_order=True)
            days = runs.set_sorted("day").group_by("day").agg(pl.len(), COUNT.cast(pl.Int64).sum())
            for day, run_count, row_count in days.iter_rows():
                self.runs_by_day[day] += run_count
                self.rows_by_day[day] += row_count
            for page in runs.iter_slices(_PAGE_RUNS):
                stored = self._stored(page.drop("day", "spacing"))
                self._pages.append(_Page(*stamp_span(page), spacing, close_label, stored))
        self._waiting.clear()
        self._waiting_runs = 0

    def _stored(self, runs: pl.DataFrame) -> pl.DataFrame | tuple[int, int]:
        self._held_bytes += int(runs.estimated_size())
        if self._held_bytes <= MEMORY_BYTES:
            return runs
        self._file = self._file or tempfile.TemporaryFile(prefix="gapbatch-")  # noqa: SIM115
        offset = self._file.seek(0, 2)
        return offset, self._file.write(runs.write_ipc(None).getbuffer())

    def _loaded(self, page: _Page) -> pl.DataFrame:
        runs = page.runs
        if isinstance(runs, tuple):
            assert self._file
            self._file.seek(runs[0])
            runs = pl.read_ipc(self._file.read(runs[1]))
        return runs.with_columns(spacing=pl.lit(page.spacing, MICROS), close_label=page.close_label)

    def pages(self, start: int, end: int) -> Iterator[pl.DataFrame]:
        """The rows that are stamped from `start` up to `end`."""
        for page in self._pages:
            if page.first < end and page.last >= start:
                runs = self._loaded(page)
                yield runs if start <= page.first and page.last < end else clipped(runs, start, end)

    def close(self) -> None:
        if self._file:
            self._file.close()
