"""Runs shelved by UTC day, in memory at first and then in a temporary file."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from gapbatch.bars.runs import Runs
from gapbatch.core.clock import DAY
from gapbatch.core.spans import Array, equal_groups, is_sorted

MEMORY_BYTES = 96 << 20
# Small blocks are shelved together, so that loading a day touches few batches.
_BATCH_RUNS = 500_000
_LARGE_BLOCK_RUNS = 20_000
_STORED = ("series", "stamp", "count", "kind", "digest", "available")


@dataclass(frozen=True)
class _Batch:
    """Runs in order of day. A run's member gives its series and its block."""

    # For each day: its first and last stamp, and the rows at which it starts and ends.
    first: Array
    last: Array
    day_rows: Array
    member_series: Array
    # Block, step and label: one value for the batch, or one for each member.
    about: dict[str, Array]
    # An array, or its type and offset in the file.
    columns: dict[str, Array | tuple[np.dtype, int]]


class Shelf:
    def __init__(self) -> None:
        self.runs_by_day: Counter[int] = Counter()
        self.rows_by_day: Counter[int] = Counter()
        self._pending: list[tuple[Runs, Array, int]] = []
        self._pending_runs = 0
        self._batches: list[_Batch] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None

    def add(self, runs: Runs, member_series: Array, block: int) -> None:
        large = len(runs) >= _LARGE_BLOCK_RUNS
        if large:
            self.seal()
        self._pending.append((runs, member_series, block))
        self._pending_runs += len(runs)
        if large or self._pending_runs >= _BATCH_RUNS:
            self.seal()

    def seal(self) -> None:
        """Make everything that was added loadable."""
        pending, self._pending, self._pending_runs = self._pending, [], 0
        if not pending:
            return
        runs, series, blocks = zip(*pending, strict=True)
        columns = {
            name: _joined([getattr(part, name) for part in runs])
            for name in _STORED
            if getattr(runs[0], name) is not None
        }
        sizes = np.array([len(members) for members in series], np.int32)
        if len(pending) > 1:
            columns["series"] += np.repeat(
                np.cumsum(sizes, dtype=np.int32) - sizes, list(map(len, runs))
            )
        days, day_rows = _sort_by_day(columns)
        rows = np.add.reduceat(columns["count"], day_rows[:-1], dtype=np.int64)
        self.runs_by_day.update(dict(zip(days.tolist(), np.diff(day_rows).tolist(), strict=True)))
        self.rows_by_day.update(dict(zip(days.tolist(), rows.tolist(), strict=True)))
        by_block = {"block": np.array(blocks, np.int32)}
        by_block |= {
            name: np.array([getattr(part, name) for part in runs]) for name in ("step", "closes")
        }
        about = {
            n: np.array(v[0]) if (v == v[0]).all() else np.repeat(v, sizes)
            for n, v in by_block.items()
        }
        step = about["step"].take(columns["series"]) if about["step"].ndim else about["step"]
        first = np.minimum.reduceat(columns["stamp"], day_rows[:-1])
        ends = columns["stamp"] + columns["count"] * step
        last = np.maximum.reduceat(ends, day_rows[:-1]) - step.min()
        stored = {name: self._store(column) for name, column in columns.items()}
        self._batches.append(_Batch(first, last, day_rows, _joined(list(series)), about, stored))

    def _store(self, column: Array) -> Array | tuple[np.dtype, int]:
        if self._held_bytes + column.nbytes <= MEMORY_BYTES:
            self._held_bytes += column.nbytes
            return column
        self._file = self._file or tempfile.TemporaryFile(prefix="gapbatch-")  # noqa: SIM115
        offset = self._file.seek(0, 2)
        self._file.write(column.data)
        return column.dtype, offset

    def _read(self, column: Array | tuple[np.dtype, int], lo: int, hi: int) -> Array:
        if not isinstance(column, tuple):
            return column[lo:hi]
        assert self._file
        values = np.empty(hi - lo, column[0])
        self._file.seek(column[1] + lo * values.itemsize)
        self._file.readinto(values.data)  # type: ignore[attr-defined]
        return values

    def batches(self, start: int, end: int, renumber: Array) -> Iterator[Runs]:
        """The rows from `start` up to `end`, renumbered, without the series that get -1."""
        for batch in self._batches:
            since, until = batch.last.searchsorted(start), batch.first.searchsorted(end)
            if since >= until or (series := renumber.take(batch.member_series)).max() < 0:
                continue
            lo, hi = batch.day_rows[since], batch.day_rows[until]
            columns = {name: self._read(column, lo, hi) for name, column in batch.columns.items()}
            members = columns.pop("series")
            about = {
                name: values.take(members) if values.ndim else values
                for name, values in batch.about.items()
            }
            about["block"] = np.broadcast_to(about["block"], hi - lo)
            runs = Runs(series=series.take(members), **columns, **about)
            if series.min() < 0:
                runs = runs.take(np.flatnonzero(runs.series >= 0))
            overruns = batch.first[since] < start or batch.last[until - 1] >= end
            yield runs.clipped(start, end) if overruns else runs

    def close(self) -> None:
        if self._file:
            self._file.close()


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _sort_by_day(columns: dict[str, Array]) -> tuple[Array, Array]:
    """Order the columns by day. Returns the days, and the rows at which they start and end."""
    stamp = columns["stamp"]
    first, last = stamp.min() // DAY, stamp.max() // DAY
    if first == last:
        return np.array([first]), np.array([0, len(stamp)])
    day = (stamp // DAY - first).astype(np.uint16 if last - first < 2**16 else np.int64)
    if not is_sorted(day):
        order = np.argsort(day, kind="stable")
        day = day.take(order)
        columns.update({name: column.take(order) for name, column in columns.items()})
    starts = equal_groups(day).lo
    return day[starts] + first, np.append(starts, len(day))
