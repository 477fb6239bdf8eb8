import random
from bisect import bisect_left, bisect_right

import polars as pl
import pytest

from gapbatch.core import frames, repeats, totals

VALUE = pl.col("value")


def evaluated(expression, values):
    return pl.DataFrame({"value": values}).select(expression).to_series().to_list()


def test_conform_orders_casts_and_drops():
    schema = pl.Schema({"b": pl.Int32, "a": pl.Enum(["x", "y"])})
    found = frames.conform(pl.DataFrame({"a": ["y"], "extra": [0.5], "b": [7]}), schema)
    assert (found.schema, found.rows()) == (schema, [(7, "y")])


def test_conform_invents_no_column():
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        frames.conform(pl.DataFrame({"a": [1]}), pl.Schema({"b": pl.Int64}))


def test_lookup_takes_a_name_or_an_expression_and_passes_nulls_on():
    names = pl.Series(["a", "b"]).append(pl.Series(["c"]))
    assert evaluated(frames.lookup(names, "value"), [2, 0, None, 2]) == ["c", "a", None, "c"]
    assert evaluated(frames.lookup(names, VALUE - 1), [1, 3]) == ["a", "c"]


def test_only_count_up_to_counts_equal_values():
    ordered, values = pl.Series([10, 20, 20, 30]), [5, 20, 25, 30, 35]
    assert evaluated(frames.count_below(ordered, VALUE), values) == [0, 1, 3, 3, 4]
    assert evaluated(frames.count_up_to(ordered, VALUE), values) == [0, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("heights", "expected"),
    [([], []), ([1, 1], [2]), ([1, 2, 3], [3, 3]), ([2, 7, 0, 1], [9, 1])],
)
def test_gathered_joins_short_frames_and_loses_no_row(heights, expected):
    numbers = iter(range(sum(heights)))
    parts = [pl.DataFrame([[next(numbers) for _ in range(h)]], {"n": pl.Int64}) for h in heights]
    found = list(frames.gathered(parts, 3))
    assert [frame.height for frame in found] == expected
    assert [n for frame in found for n in frame["n"]] == list(range(sum(heights)))


def test_as_enums_changes_only_the_type_of_text():
    frame = pl.DataFrame({"word": ["b", None, "a"], "ids": [["y", "x"], [], None], "n": [1, 2, 3]})
    found = repeats.as_enums(frame)
    assert found.dtypes == [pl.Enum(["b", "a"]), pl.List(pl.Enum(["y", "x"])), pl.Int64]
    assert found.rows() == [("b", ["y", "x"], 1), (None, [], 2), ("a", None, 3)]


def test_changes_compares_nulls_as_values():
    frame = pl.DataFrame({"a": [None, None, 1, 1, 1], "b": ["x", "x", "x", "x", None]})
    found = frame.select(one=frames.changes("a"), both=frames.changes("a", "b"))
    assert found["one"].to_list() == [False, False, True, False, False]
    assert found["both"].to_list() == [True, False, True, False, True]


def test_ceil_div_rounds_up_on_both_sides_of_zero():
    assert evaluated(frames.ceil_div(VALUE, 5), [-6, -5, -1, 0, 1, 5, 6]) == [-1, -1, 0, 0, 1, 1, 2]
    assert evaluated(frames.ceil_div(VALUE, pl.lit(2)), [2**60 + 1]) == [2**59 + 1]


def test_totals_by_gives_zero_to_a_key_without_rows():
    frame, key = pl.DataFrame({"a": [1, 2, 4], "b": [10, 20, 40]}), pl.Series([1, 1, 3])
    assert totals.totals_by(frame, key, 5).rows() == [(0, 0), (3, 30), (0, 0), (4, 40), (0, 0)]
    assert totals.totals_by(frame.clear(), key.clear(), 2).rows() == [(0, 0), (0, 0)]


def test_distinct_numbers_values_as_they_first_appear():
    frame = pl.DataFrame({"a": ["y", None, "y", None, "y"], "b": [1, 1, 1, 1, 2], "c": range(5)})
    values, numbers = repeats.distinct(frame, ["a", "b"])
    assert (values.rows(), numbers.to_list()) == ([("y", 1), (None, 1), ("y", 2)], [0, 1, 0, 1, 2])


def test_once_each_works_on_each_value_once():
    seen = []

    def shout(values):
        seen.extend(values["word"])
        return values.select(loud=pl.col("word").cast(pl.String).str.to_uppercase())

    words = pl.Series(["b", "a", "b", None, "b"], dtype=pl.Enum(["a", "b"]))
    rows = pl.DataFrame({"word": words, "row": [7, 7, 7, 7, 0]})
    found = repeats.once_each(rows, ["word", "row"], shout)
    assert found["loud"].to_list() == ["B", "A", "B", None, "B"]
    assert seen == ["b", None, "a", "b"]


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_totals_agree_with_plain_python(seed):
    rng = random.Random(seed)
    keys, amounts = sorted(rng.choices(range(12), k=15)), rng.choices(range(-9, 10), k=15)
    ordered, asked = pl.Series(keys), list(range(12))
    assert evaluated(frames.count_below(ordered, VALUE), asked) == [
        bisect_left(keys, n) for n in asked
    ]
    assert evaluated(frames.count_up_to(ordered, VALUE), asked) == [
        bisect_right(keys, n) for n in asked
    ]
    assert totals.totals_by(pl.DataFrame({"amount": amounts}), ordered, 12)["amount"].to_list() == [
        sum(amount for key, amount in zip(keys, amounts, strict=True) if key == n) for n in asked
    ]


def test_picked_keeps_nulls_on_either_side():
    flags = pl.Series([True, None, False])
    rows = pl.Series([2, None, 1, 0], dtype=pl.Int32)
    assert frames.picked(flags, rows).to_list() == [False, None, None, True]


def test_stretches_are_numbered_from_zero():
    opens = pl.Series([True, False, True, True, False])
    assert frames.rows_where(opens).to_list() == [0, 2, 3]
    assert frames.stretch_numbers(opens).to_list() == [0, 0, 1, 2, 2]
