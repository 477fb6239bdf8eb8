from datetime import timedelta

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from tests.support.making import DAY, HOUR, WEEK, at, bars, counts, totals, xnys


@pytest.mark.parametrize(
    "stamp", ["", " 00:00:00", " 09:30", " 16:00", " 23:59:59", "T00:00:00Z", "T20:00:00Z"]
)
@pytest.mark.parametrize("calendar", ["XNYS", "24/5"])
def test_daily_bars_whatever_their_time_of_day(stamp, calendar):
    frame = pl.DataFrame({"date": [day + stamp for day in WEEK if day != DAY]})
    gaps = gapbatch.diagnose(frame, calendar=calendar).diagnoses.collect()
    assert gaps["session_date"].cast(pl.String).to_list() == [DAY]


def test_daily_bars_stamped_the_evening_before():
    evenings = [at(f"{day} 21:00") - 24 * HOUR for day in WEEK]
    assert (totals(result := xnys(bars(evenings))), counts(result, "anomalies")) == ((5, 0), {})


def test_daily_bars_that_are_a_day_out_stop_the_run():
    midnights = [
        at(f"{day} 00:00") + timedelta(days=1, weeks=week)
        for week in (-4, -3, -1, 0)
        for day in WEEK
    ]
    with pytest.raises(InputError, match="--label close"):
        xnys(bars(midnights))
    assert counts(xnys(bars(midnights), label="close"), "anomalies") == {}
