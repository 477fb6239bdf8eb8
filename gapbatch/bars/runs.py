"""Runs: rows of one series whose stamps follow each other a fixed step apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gapbatch.core.spans import NOTHING, Array, expand


@dataclass(frozen=True)
class Runs:
    series: Array
    stamp: Array
    count: Array
    kind: Array
    # Each run's block: the piece of a file that it came from.
    block: Array
    # One value for all runs, or one for each. Close labels sit on their bar's last microsecond.
    step: Array
    closes: Array
    # Only where rows were read again to settle duplicates.
    digest: Array | None = None
    available: Array | None = None

    def __len__(self) -> int:
        return len(self.stamp)

    @property
    def last(self) -> Array:
        last: Array = np.multiply(self.count, self.step, dtype=np.int64)
        last += self.stamp
        last -= self.step
        return last

    def take(self, rows: Array) -> "Runs":
        return Runs(**{n: c if c is None or not c.ndim else c[rows] for n, c in vars(self).items()})

    def singles(self) -> "Runs":
        """One run for each row."""
        if not len(self) or self.count.max() == 1:
            return self
        run, position = expand(np.zeros(len(self), np.int64), self.count)
        rows = self.take(run)
        return replace(
            rows, stamp=rows.stamp + position * rows.step, count=np.ones_like(rows.count)
        )

    def clipped(self, lo: Array | int, hi: Array | int) -> "Runs":
        """The rows stamped from `lo` up to `hi`, which are bounds for all runs or for each."""
        if not len(self):
            return self
        if np.ndim(lo) == 0 and lo <= self.stamp.min() and self.last.max() < hi:
            return self
        skipped = np.maximum(0, -((self.stamp - lo) // self.step))
        count = np.minimum(self.count, -((self.stamp - hi) // self.step)) - skipped
        trimmed = replace(
            self, stamp=self.stamp + skipped * self.step, count=count.astype(np.int32)
        )
        return trimmed.take(np.flatnonzero(count > 0))

    def split(self, bounds: Array) -> tuple["Runs", Array]:
        """Cut runs that lie within sorted `bounds` at each bound, and give each one's interval."""
        if len(bounds) == 2:
            return self, np.zeros(len(self), np.int64)
        first = np.searchsorted(bounds, self.stamp, "right") - 1
        last = self.last
        if (last < bounds[first + 1]).all():
            return self, first
        run, interval = expand(first, np.searchsorted(bounds, last, "right") - first)
        pieces = self.take(run).clipped(bounds[interval], bounds[interval + 1])
        return pieces, np.searchsorted(bounds, pieces.stamp, "right") - 1


NO_RUNS = Runs(
    NOTHING, NOTHING, NOTHING, NOTHING, NOTHING, np.array(1), np.array(False), NOTHING, NOTHING
)


def concatenate(parts: Sequence[Runs]) -> Runs:
    if len(parts) < 2:
        return parts[0] if parts else NO_RUNS

    def joined(name: str) -> Any:
        columns = [getattr(part, name) for part in parts]
        if columns[0] is None or all(not one.ndim and one == columns[0] for one in columns):
            return columns[0]
        return np.concatenate(
            [
                one if one.ndim else np.full(len(part), one)
                for one, part in zip(columns, parts, strict=True)
            ]
        )

    return Runs(**{name: joined(name) for name in vars(parts[0])})
