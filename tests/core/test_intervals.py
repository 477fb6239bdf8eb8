"""Literal cases, then seeded random frames against sets of integers."""

import random
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import polars as pl
import pytest

from gapbatch.core import intervals

MICROS_IN_2024 = 1_709_649_000_000_000


def spans(*rows, more=None, by=False):
    """Rows of (start, end), after `series` if `by`, and before the `more` columns."""
    schema = dict.fromkeys(["series"] * by + ["start", "end"], pl.Int32) | (more or {})
    return pl.DataFrame(list(rows), schema, orient="row")


def labelled(*rows, by=False):
    return spans(*rows, more={"says": pl.String}, by=by)


STEPS = labelled((2, 4, "a"), (4, 6, "b"), (8, 9, "c"))
SERIES_STEPS = labelled((-2, 0, 3, "a"), (0, 5, 9, "b"), by=True)
SERIES_DAYS = spans((-2, 0, 9), (-1, 0, 9), (0, 0, 9), by=True)


def test_tidied_keeps_the_order_of_ties():
    rows = labelled((5, 9, "a"), (0, 7, "b"), (5, 6, "c"), (0, 1, "d"))
    assert intervals.tidied(rows)["says"].to_list() == ["b", "d", "a", "c"]
    rows = spans((1, 0, 1), (-1, 7, 8), (-1, 2, 3), by=True)
    assert intervals.tidied(rows, "series").rows() == [(-1, 2, 3), (-1, 7, 8), (1, 0, 1)]


def test_intersect_follows_the_left_frame_s_order():
    found = intervals.intersect(spans((5, 12), (6, 8), (0, 5)), STEPS)
    assert found.rows() == [(5, 6, "b"), (8, 9, "c"), (2, 4, "a"), (4, 5, "b")]


def test_a_column_that_both_frames_have_comes_from_the_left():
    left = labelled((3, 5, "ours"))
    assert intervals.intersect(left, STEPS).rows() == [(3, 4, "ours"), (4, 5, "ours")]
    assert intervals.overlay(left, STEPS).rows() == [(3, 4, "ours"), (4, 5, "ours")]


def test_subtract_keeps_each_row_s_other_columns():
    left = labelled((0, 12, "wide"), (3, 5, "gone"), (6, 8, "whole"))
    assert intervals.subtract(left, STEPS).rows() == [
        (0, 2, "wide"),
        (6, 8, "wide"),
        (9, 12, "wide"),
        (6, 8, "whole"),
    ]


def test_overlay_is_null_between_the_steps():
    assert intervals.overlay(spans((3, 10)), STEPS).rows() == [
        (3, 4, "a"),
        (4, 6, "b"),
        (6, 8, None),
        (8, 9, "c"),
        (9, 10, None),
    ]


def test_intervals_that_only_adjoin_do_not_touch():
    left = spans((0, 2), (0, 3), (3, 12), (6, 8), (9, 12))
    assert intervals.last_touched(left, STEPS).to_list() == [None, 0, 2, None, None]
    assert intervals.touches(left, STEPS).to_list() == [False, True, True, False, False]
    assert intervals.shared_length(left, STEPS).to_list() == [0, 1, 4, 0, 0]


def test_each_series_meets_only_its_own_intervals():
    both = (SERIES_DAYS, SERIES_STEPS, "series")
    assert intervals.intersect(*both).rows() == [(-2, 0, 3, "a"), (0, 5, 9, "b")]
    assert intervals.subtract(*both).rows() == [(-2, 3, 9), (-1, 0, 9), (0, 0, 5)]
    assert intervals.overlay(*both)["says"].to_list() == ["a", None, None, None, "b"]
    assert intervals.last_touched(*both).to_list() == [0, None, 1]
    assert intervals.touches(*both).to_list() == [True, False, True]
    assert intervals.shared_length(*both).to_list() == [3, 0, 4]


def test_union_takes_the_earliest_row_s_other_columns():
    rows = labelled((9, 10, "d"), (1, 2, "b"), (0, 5, "a"), (5, 7, "c"))
    assert intervals.union(rows).rows() == [(0, 7, "a"), (9, 10, "d")]
    assert intervals.union(SERIES_DAYS, "series").rows() == [(-2, 0, 9), (-1, 0, 9), (0, 0, 9)]


def test_covered_twice_sees_past_a_short_row():
    rows = spans((-1, 0, 9), (-1, 1, 2), (-1, 4, 12), (0, 0, 3), (0, 3, 5), by=True)
    assert intervals.covered_twice(rows, "series").rows() == [(-1, 1, 2), (-1, 4, 9)]


def test_split_keeps_the_stretches_between_intervals():
    frames = [spans((-1, 0, 4), (3, 1, 2), by=True), spans((-1, 2, 4), (-1, 7, 9), by=True)]
    assert intervals.split(frames, "series").rows() == [
        (-1, 0, 2),
        (-1, 2, 4),
        (-1, 4, 7),
        (-1, 7, 9),
        (3, 1, 2),
    ]


def test_join_adjoining_treats_nulls_as_alike_and_adds_up_totals():
    rows = spans(
        (0, 2, None, 1),
        (2, 3, None, 2),
        (3, 5, "a", 4),
        (6, 7, "a", 8),
        more={"says": pl.String, "bars": pl.Int64},
    )
    assert intervals.join_adjoining(rows, ["says"], bars=pl.sum("bars")).rows() == [
        (0, 3, None, 3),
        (3, 5, "a", 4),
        (6, 7, "a", 8),
    ]
    assert intervals.join_adjoining(rows, [pl.col("bars") > 1]).rows() == [
        (0, 2, None, 1),
        (2, 5, None, 2),
        (6, 7, "a", 8),
    ]


def test_join_adjoining_adds_a_new_total_even_when_nothing_joins():
    found = intervals.join_adjoining(spans((0, 1), (2, 3)), [], parts=pl.len())
    assert found.rows() == [(0, 1, 1), (2, 3, 1)]


@pytest.mark.parametrize("by", [None, "series"])
def test_an_empty_right_frame_covers_nothing(by):
    both = (spans((-1, 0, 9), by=True), SERIES_STEPS.clear(), by)
    assert (intervals.intersect(*both).rows(), intervals.intersect(*both).schema) == (
        [],
        SERIES_STEPS.schema,
    )
    assert intervals.subtract(*both).rows() == [(-1, 0, 9)]
    assert (intervals.overlay(*both).rows(), intervals.overlay(*both).schema) == (
        [(-1, 0, 9, None)],
        SERIES_STEPS.schema,
    )
    assert intervals.last_touched(*both).to_list() == [None]
    assert intervals.touches(*both).to_list() == [False]
    assert intervals.shared_length(*both).to_list() == [0]


@pytest.mark.parametrize("by", [None, "series"])
def test_an_empty_left_frame_gives_no_rows_and_the_usual_columns(by):
    both = (SERIES_DAYS.clear(), SERIES_STEPS, by)
    for frame in (intervals.intersect(*both), intervals.overlay(*both)):
        assert (frame.height, frame.schema) == (0, SERIES_STEPS.schema)
    assert intervals.subtract(*both).rows() == []
    measures = (intervals.last_touched, intervals.touches, intervals.shared_length)
    assert [(len(found), found.dtype) for found in (measure(*both) for measure in measures)] == [
        (0, pl.UInt32),
        (0, pl.Boolean),
        (0, pl.Int64),
    ]


def test_an_empty_frame_stays_empty():
    nothing = SERIES_DAYS.clear()
    found = [
        intervals.tidied(nothing),
        intervals.tidied(nothing, "series"),
        intervals.union(nothing),
        intervals.union(nothing, "series"),
        intervals.covered_twice(nothing, "series"),
        intervals.split([nothing, nothing], "series"),
        intervals.join_adjoining(nothing, ["series"]),
    ]
    assert [(frame.height, frame.schema) for frame in found] == [(0, nothing.schema)] * 7


class Scale(NamedTuple):
    """Point n of the model lies at `origin + n * unit`."""

    kind: type[pl.DataType]
    origin: int
    unit: int
    series: list[int]

    def frame(self, rows):
        ends = [(series, self.at(start), self.at(end), row) for series, start, end, row in rows]
        schema = {"series": pl.Int32, "start": self.kind, "end": self.kind, "row": pl.Int64}
        return pl.DataFrame(ends, schema, orient="row")

    def at(self, point):
        return self.origin + point * self.unit

    def read(self, frame):
        assert (frame["start"].dtype, frame["end"].dtype) == (self.kind, self.kind)
        points = (pl.col("start", "end").cast(pl.Float64) - self.origin) / self.unit
        return frame.with_columns(points).rows()


# Between them, these need a line of each width: 32, 64 and 128 bits.
SCALES = {
    "rows without by": Scale(pl.Int32, 0, 1, [0]),
    "rows": Scale(pl.Int32, 0, 1, [-3, -1, 0, 1, 2]),
    "many rows of many series": Scale(pl.Int32, 400_000_000, 1000, [-70_000, 0, 70_000]),
    "instants without by": Scale(pl.Int64, MICROS_IN_2024, 60_000_000, [0]),
    "instants close together": Scale(pl.Int64, MICROS_IN_2024, 1, [-1, 0, 1]),
    "instants before 1970": Scale(pl.Int64, -MICROS_IN_2024, 60_000_000, [-2, -1, 4]),
    "decades of many series": Scale(pl.Int64, MICROS_IN_2024, 10**14, [-(2**30), 0, 2**30]),
}
POINTS = 32


@pytest.fixture(params=SCALES.values(), ids=list(SCALES))
def scale(request):
    return request.param


@pytest.fixture
def by(scale):
    return "series" if len(scale.series) > 1 else None


def random_cases(scale):
    """Rows of (series, start, end, row): some in any order that may overlap, and some tidy."""
    for seed in range(40):
        rng = random.Random(seed)
        loose = [
            (rng.choice(scale.series), *sorted(rng.sample(range(POINTS + 1), 2)), row)
            for row in range(rng.randrange(8))
        ]
        kept = [
            (series, *ends)
            for series in scale.series
            for ends in pairwise(sorted(rng.sample(range(POINTS + 1), rng.randrange(8))))
            if rng.random() < 0.6
        ]
        yield loose, [(*interval, row) for row, interval in enumerate(kept)]


def points(*rows):
    return {(series, point) for series, start, end, *_ in rows for point in range(start, end)}


def longest_runs(cells):
    starts = sorted((series, point) for series, point in cells if (series, point - 1) not in cells)
    ends = sorted(
        (series, point + 1) for series, point in cells if (series, point + 1) not in cells
    )
    return [(*start, end) for start, (_, end) in zip(starts, ends, strict=True)]


def test_cutting_agrees_with_sets(scale, by):
    for loose, tidy in random_cases(scale):
        both = (scale.frame(loose), scale.frame(tidy).rename({"row": "theirs"}), by)
        shared = [
            (*run, ours[3], theirs[3])
            for ours in loose
            for theirs in tidy
            for run in longest_runs(points(ours) & points(theirs))
        ]
        rest = [(*run, r[3]) for r in loose for run in longest_runs(points(r) - points(*tidy))]
        whole = sorted([*shared, *((*run, None) for run in rest)], key=lambda r: (r[3], r[1]))
        assert scale.read(intervals.intersect(*both)) == shared
        assert scale.read(intervals.subtract(*both)) == rest
        assert scale.read(intervals.overlay(*both)) == whole


def test_measuring_agrees_with_sets(scale, by):
    for loose, tidy in random_cases(scale):
        both = (scale.frame(loose), scale.frame(tidy), by)
        met = [[theirs[3] for theirs in tidy if points(ours) & points(theirs)] for ours in loose]
        assert intervals.last_touched(*both).to_list() == [max(rows, default=None) for rows in met]
        assert intervals.touches(*both).to_list() == list(map(bool, met))
        assert intervals.shared_length(*both).to_list() == [
            len(points(ours) & points(*tidy)) * scale.unit for ours in loose
        ]


def test_ordering_and_joining_agree_with_sets(scale, by):
    for loose, tidy in random_cases(scale):
        frame = scale.frame(loose)
        assert scale.read(intervals.tidied(frame, by)) == sorted(loose, key=lambda row: row[:2])
        assert scale.read(intervals.union(frame, by).drop("row")) == longest_runs(points(*loose))
        joined = intervals.join_adjoining(scale.frame(tidy).drop("row"), ["series"])
        assert scale.read(joined) == longest_runs(points(*tidy))


def test_overlaps_and_stretches_agree_with_sets(scale):
    for loose, tidy in random_cases(scale):
        depth = Counter(cell for row in loose for cell in points(row))
        twice = intervals.covered_twice(scale.frame(sorted(loose)), "series")
        assert scale.read(twice) == longest_runs({cell for cell in depth if depth[cell] > 1})
        ends = sorted({(row[0], end) for row in loose + tidy for end in row[1:3]})
        assert scale.read(intervals.split([scale.frame(loose), scale.frame(tidy)], "series")) == [
            (series, start, end)
            for (series, start), (other, end) in pairwise(ends)
            if series == other
        ]
