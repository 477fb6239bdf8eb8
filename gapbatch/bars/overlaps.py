"""Which rows of each block share a slot with another, and so must be read again."""

from collections import defaultdict

import numpy as np

from gapbatch.bars.runs import Runs
from gapbatch.core.clock import DAY, SECOND
from gapbatch.core.spans import Array, Spans, equal_groups, union

_SECOND_BITS = 40


def row_keys(series: Array, stamp: Array) -> Array:
    """Seconds keep the key within 64 bits.

    A neighbour that the rounding catches is ignored later.
    """
    keys: Array = (series.astype(np.int64) << _SECOND_BITS) + stamp // SECOND
    return keys


class Overlaps:
    """Spans of `row_keys` for each block.

    `renumber` gives the number used for each scanned series.
    """

    def __init__(self, renumber: Array, size: int) -> None:
        self.renumber = renumber
        self._parts: defaultdict[int, list[Spans]] = defaultdict(list)
        # Daily bars were moved to their open from up to a day or so away.
        self._reach = 2 * DAY if size == DAY else 0
        self._size = size

    def add(self, runs: Runs) -> None:
        runs = runs.take(np.argsort(runs.block, kind="stable"))
        end = runs.stamp + runs.count * np.int64(self._size) + self._reach
        keys = Spans(row_keys(runs.series, runs.stamp - self._reach), row_keys(runs.series, end))
        for lo, hi in zip(*equal_groups(runs.block), strict=True):
            self._parts[int(runs.block[lo])].append(union(Spans(keys.lo[lo:hi], keys.hi[lo:hi])))

    def blocks(self) -> list[int]:
        return sorted(self._parts)

    def pop(self, block: int) -> Spans:
        return union(Spans(*map(np.concatenate, zip(*self._parts.pop(block), strict=True))))
