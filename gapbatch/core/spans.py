"""Algebra on half-open integer intervals, held as two parallel arrays.

Unless a function says otherwise, spans are sorted and disjoint.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Spans(NamedTuple):
    lo: Array
    hi: Array

    def take(self, rows: Array) -> "Spans":
        return Spans(self.lo[rows], self.hi[rows])

    @property
    def lengths(self) -> Array:
        lengths: Array = self.hi - self.lo
        return lengths


NOTHING = np.zeros(0, np.int64)
NO_SPANS = Spans(NOTHING, NOTHING)


def expand(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Every integer of every range, as (index of its range, the integer)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    offsets = starts - (np.cumsum(counts) - counts)
    return owner, np.arange(len(owner)) + offsets[owner]


def running_total(values: Array) -> Array:
    """Sums of the first 0, 1, ... n values, so that a range's sum is a difference."""
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals


def groups(joins_previous: Array, count: int) -> Spans:
    """Row ranges of `count` rows, where each row after the first may join the one before."""
    if not count:
        return NO_SPANS
    opens = np.ones(count + 1, bool)
    np.logical_not(joins_previous, out=opens[1:-1])
    edges = np.flatnonzero(opens)
    return Spans(edges[:-1], edges[1:])


def equal_groups(*columns: Array) -> Spans:
    """Row ranges within which every column is constant."""
    same = np.logical_and.reduce([column[1:] == column[:-1] for column in columns])
    return groups(same, len(columns[0]))


def true_spans(mask: Array) -> Spans:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return Spans(edges[::2], edges[1::2])


def is_sorted(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def distinct(values: Array) -> Array:
    """Sorted distinct values. Sorting integers is faster than `np.unique`'s hashing."""
    ordered = np.sort(values)
    return ordered[equal_groups(ordered).lo]


def densify(codes: Array, size: int) -> tuple[Array, Array]:
    """The codes below `size` that occur, and each code's index among them."""
    used = np.zeros(size, bool)
    used[codes] = True
    occurring = np.flatnonzero(used)
    index = np.empty(size, np.intp)
    index[occurring] = np.arange(len(occurring))
    return occurring, index.take(codes)


def union(spans: Spans) -> Spans:
    """Merge spans, in any order, that overlap or adjoin."""
    if (spans.lo[1:] > spans.hi[:-1]).all():
        return spans
    lo, hi = (ends if is_sorted(ends) else np.sort(ends) for ends in spans)
    merged = groups(lo[1:] <= hi[:-1], len(lo))
    return Spans(lo[merged.lo], hi[merged.hi - 1])


def covered_twice(spans: Spans) -> Spans:
    """Where two or more spans, in any order, overlap."""
    lo, hi = np.sort(spans.lo)[1:], np.sort(spans.hi)[:-1]
    return union(Spans(lo, hi).take(lo < hi))


def complement(spans: Spans, size: int) -> Spans:
    lo, hi = np.concatenate([[0], spans.hi]), np.concatenate([spans.lo, [size]])
    return Spans(lo, hi).take(np.flatnonzero(lo < hi))


def contains(spans: Spans, points: Array) -> Array:
    if not len(spans.lo):
        return np.zeros(points.shape, bool)
    index = np.searchsorted(spans.lo, points, "right") - 1
    inside: Array = (index >= 0) & (points < spans.hi[index])
    return inside


def _ranks(points: Array, steps: Array) -> Array:
    """How many sorted steps are at or before each point."""
    alike = len(steps) > 10_000 and len(points) * 4 > len(steps)
    if (
        not alike
        or not is_sorted(points)
        or min(points[0], steps[0]) < 0
        or max(points[-1], steps[-1]) >= 2**30
    ):
        return np.searchsorted(steps, points, "right")
    # Merging two long lists by one vectorised sort is twice as fast as searching.
    merged = np.concatenate([steps, points], dtype=np.int32, casting="unsafe")
    merged *= 2
    merged[len(steps) :] += 1
    merged.sort()
    ranks = np.flatnonzero((merged & 1).astype(bool))
    ranks -= np.arange(len(points))
    return ranks


def intersect(left: Spans, right: Spans) -> tuple[Spans, Array, Array]:
    """The overlaps, with the index of the left and the right span of each.

    The left spans may come in any order and overlap. Work grows with their number, so the
    shorter side belongs on the left.
    """
    if not len(left.lo) or not len(right.lo):
        return NO_SPANS, NOTHING, NOTHING
    first = _ranks(left.lo, right.hi)
    touching = np.flatnonzero(right.lo.take(first, mode="clip") < left.hi)
    first = first[touching]
    owner, rights = expand(first, np.searchsorted(right.lo, left.hi[touching]) - first)
    lefts = touching[owner]
    lo = np.maximum(left.lo[lefts], right.lo[rights])
    return Spans(lo, np.minimum(left.hi[lefts], right.hi[rights])), lefts, rights


def cut(spans: Spans, breaks: Array) -> tuple[Spans, Array]:
    """Split spans at breaks, which come in any order. Also returns each piece's parent."""
    count = len(spans.lo)
    if not count:
        return spans, NOTHING
    parents = np.searchsorted(spans.lo, breaks) - 1
    breaks = distinct(breaks[(parents >= 0) & (breaks < spans.hi[parents])])
    if not len(breaks):
        return spans, np.arange(count)
    parents = np.searchsorted(spans.lo, breaks) - 1
    positions = parents + np.arange(1, len(breaks) + 1)
    parent = np.ones(count + len(breaks), np.int64)
    parent[0] = parent[positions] = 0
    np.cumsum(parent, out=parent)
    lo, hi = spans.lo.take(parent), spans.hi.take(parent)
    lo[positions] = hi[positions - 1] = breaks
    return Spans(lo, hi), parent


def step_values(points: Array, steps: Array, values: Array) -> Array:
    """A step function at sorted points: `values[i]` holds from `steps[i]` to the next step."""
    return np.repeat(values, np.diff(np.searchsorted(points, steps), append=len(points)))


def marked(points: Array, spans: Spans) -> Array:
    """`contains` for many sorted points and few spans."""
    steps = np.concatenate([[-1], np.stack(spans, axis=1).ravel()])
    return step_values(points, steps, np.arange(len(steps)) % 2 == 1)


def totals_by(group: Array, values: Array, size: int) -> Array:
    return np.bincount(group, values, size).astype(np.int64)


def length_before(spans: Spans, points: Array) -> Array:
    """How much of the spans lies before each point."""
    count = np.searchsorted(spans.lo, points)
    beyond = np.maximum(0, spans.hi[count - 1] - points) * (count > 0) if len(spans.lo) else 0
    lengths: Array = running_total(spans.lengths)[count] - beyond
    return lengths


def between(bounds: Array) -> Spans:
    return Spans(bounds[:-1], bounds[1:])


def mix(values: Array) -> Array:
    """SplitMix64's scrambler: a hash of integers that is the same on any machine."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed
