import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from gapbatch.sources import stamps
from gapbatch.sources.cells import BadCellError


def read(values, *how):
    parsed = stamps.parse(pl.Series(values), *how).values.cast(pl.Datetime("us"))
    return [f"{when:%F %R}".removesuffix(" 00:00") for when in parsed]


@pytest.mark.parametrize(
    "written",
    [
        *("2024年3月4日", "2024年03月04日(月)", "2024년 03월 04일", "2024- 03- 04", "2024. 3. 4."),
        *("Mar 04, 2024", "Monday, March 4th, 2024", "04-Mar-24", "04MAR2024", "4 Mar 24"),
        *("4 de março de 2024", "4. März 2024", "4 mars 2024", "4 марта 2024", "04.03.24"),
        *(20240304, "113/03/04"),
    ],
)
def test_dates(written):
    assert read([written]) == ["2024-03-04"]


@pytest.mark.parametrize(
    "written",
    [
        *("2024-03-04 01-PM", "2024-03-04 1pm", "2024-03-04 1:00pm", "2024年3月4日 13時00分"),
        *("2024. 3. 4. 오후 1:00:00", "2024-3-4 13:00:00.000000", "Mon, 04 Mar 2024 13:00:00 GMT"),
        *(202403041300, 20240304130000, "20240304130000000"),
    ],
)
def test_times(written):
    assert read([written]) == ["2024-03-04 13:00"]


@pytest.mark.parametrize(
    "written",
    [
        ["240304", "240305"],
        [240304, 240305],
        ["040324", "050324"],
        ["24/03/04", "24/03/05"],
        ["24-03-04", "24-03-05"],
    ],
)
def test_the_day_is_the_pair_that_changes(written):
    assert read(written) == ["2024-03-04", "2024-03-05"]


def test_one_day_of_six_digits_is_asked_about():
    with pytest.raises(BadCellError, match="--time-format, such as '%y%m%d %H%M%S'"):
        read(["240304 100000", "240304 100100"])


@pytest.mark.parametrize("written", [[2025010100, 2025010101], ["1999123122", "1999123123"]])
def test_a_date_and_an_hour_in_ten_digits_are_not_taken_for_seconds_since_1970(written):
    with pytest.raises(BadCellError, match="--time-format '%Y%m%d%H'"):
        read(written)


@pytest.mark.parametrize("written", [2025010113, 2025010113.0, "2025010113", "2025010113.0"])
def test_both_advised_patterns_read_ten_digits_however_they_were_saved(written):
    assert read([written], None, "%Y%m%d%H") == ["2025-01-01 13:00"]
    assert read([written], None, "%s") == ["2034-03-03 14:48"]


def test_a_whole_minute_since_1970_is_no_date_and_hour():
    assert read([2025010200]) == ["2034-03-03 14:50"]


def test_two_digit_years_reach_back_to_1950():
    assert read(["1/13/62", "1/13/24"]) == ["1962-01-13", "2024-01-13"]


@pytest.mark.parametrize(
    ("written", "pattern", "want"),
    [
        ("04|03|2024 13h30", "%d|%m|%Y %Hh%M", "2024-03-04 13:30"),
        (2024030413, "%Y%m%d%H", "2024-03-04 13:00"),
        ("2024-03", "%Y-%m", "2024-03-01"),
        ("2024-03-04 13:30:00.250 +0100", "%Y-%m-%d %H:%M:%S.%f %z", "2024-03-04 12:30"),
    ],
)
def test_a_pattern(written, pattern, want):
    assert read([written], None, pattern) == [want]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%Q", "words"])
def test_a_pattern_that_does_not_fit(pattern):
    with pytest.raises(BadCellError, match="--time-format"):
        read(["2024-03-04"], None, pattern)


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epochs_of_any_year(per_second):
    draw, epoch = random.Random(1), datetime(1970, 1, 1)
    for first in [-200, 365, 2250, *(draw.randrange(-9000, 25000) for _ in range(30))]:
        days = range(first, first + 700)
        want = [f"{epoch + timedelta(day):%F}" for day in days]
        assert read([day * 86_400 * per_second for day in days]) == want


def test_epochs_of_mixed_units():
    assert read([1709510400, 1709596800000]) == ["2024-03-04", "2024-03-05"]
