import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from tests.support.making import HOUR, MINUTE, WEEK_OF_BARS, at, bars, naive, stamps, totals, xnys


def test_a_repeated_hour_is_told_apart_by_the_order_of_rows():
    times = stamps("2024-11-03T00:00Z", "2024-11-04T00:00Z", without=["2024-11-03T06:30Z"])
    for frame in (naive(bars(times)), naive(bars(times)).reverse()):
        result = gapbatch.diagnose(frame, calendar="24/7", timezone="America/New_York")
        assert result.diagnoses.collect()["start"].to_list() == [at("2024-11-03T06:30Z")]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-11-03 00:30", "2024-11-03 01:30"], "01:30:00.*repeats that hour"),
        (["2024-03-10 02:30"], "02:30:00.*skips that time"),
    ],
)
def test_a_time_that_daylight_saving_leaves_open_is_named(times, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        gapbatch.diagnose(
            pl.DataFrame({"time": times}),
            calendar="24/7",
            timezone="America/New_York",
            bar_size="1h",
        )


def test_a_broker_s_clock_follows_new_york_s_daylight_saving():
    times = stamps("2024-03-10 17:00", "2024-03-15 17:00", 15 * MINUTE)
    frame = naive(bars(times)).with_columns(pl.col("timestamp") + 7 * HOUR)
    assert totals(gapbatch.diagnose(frame, calendar="FX", timezone="America/New_York+7")) == (
        480,
        0,
    )


def test_wall_clock_stamps_that_claim_to_be_utc():
    frame = naive(bars(WEEK_OF_BARS)).with_columns(pl.col("timestamp").dt.epoch("s"))
    with pytest.raises(InputError, match="add --timezone America/New_York --ignore-zone"):
        xnys(frame)
    assert totals(xnys(frame, ignore_zone=True)) == (1950, 0)
