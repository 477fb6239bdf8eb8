import polars as pl
import pytest

import gapbatch
from gapbatch.batch import partitions
from tests.support.making import DAY, at, bars, counts, runs, session, stamps, xnys
from tests.support.market import market


def incidents(result):
    times = pl.col("start", "end").dt.convert_time_zone("America/New_York").dt.to_string("%d %H:%M")
    return result.incidents().select("scope", "instrument_count", times).rows()


def test_a_market_wide_outage_is_one_incident_and_a_lunchtime_lull_is_none():
    assert incidents(xnys(market(2000, dark=range(100, 102)))) == [
        ("market_wide", 2000, "05 11:10", "05 11:12")
    ]
    assert [
        row for row in incidents(xnys(market(2000, lull=True))) if row[0] == "market_wide"
    ] == []


def test_shards_of_one_session_give_the_same_hints_and_incidents(monkeypatch):
    frames = [market(300, dark=range(100, 102)), bars(stamps("09:30", "09:36"), "STOPS")]
    settings = {"as_of": "2024-03-06", "trades": market(400, 1)}
    whole = xnys(frames, **settings)
    monkeypatch.setitem(partitions.BUDGET, "runs", 2000)
    sharded = xnys(frames, **settings)
    assert sharded.summary() == whole.summary()
    for table in ("diagnoses", "incidents", "grid"):
        assert sharded.table(table).collect().equals(whole.table(table).collect())


def test_lost_sessions_merge_into_one_incident():
    result = xnys(bars(session("2024-03-07") + session("2024-03-13")))
    assert incidents(result) == [("instrument", 1, "08 09:30", "12 16:00")]
    assert {run[3] for run in runs(result, "hint")} == {"whole_session"}


def test_a_day_with_one_bar_is_thin_and_no_incident():
    result = xnys(bars([at("09:30")]), bar_size="1m", start=DAY, end=DAY)
    assert (incidents(result), result.gaps.collect()["hold"].to_list()) == ([], ["policy"])


def test_quiet_extended_hours_are_no_incident():
    assert incidents(xnys(bars([at("04:00"), *session(), at("19:59")]), session="extended")) == []


def test_two_symbols_that_lack_one_minute_are_a_coincidence_not_an_outage():
    result = xnys([bars(session(without=["09:58"]), symbol) for symbol in ("MMM", "HON")])
    assert runs(result, "hint") == [("09:58", 1, "unknown", "market_wide")] * 2


def test_an_hour_that_all_symbols_lack_is_one_shared_event():
    times = stamps("2020-11-30T00:00Z", "2020-11-30T06:00Z") + stamps(
        "2020-11-30T07:00Z", "2020-12-01T00:00Z"
    )
    result = gapbatch.diagnose([bars(times, symbol) for symbol in "ABC"], calendar="24/7")
    assert (counts(result), incidents(result)) == (
        {"unknown": 180},
        [("market_wide", 3, "30 01:00", "30 02:00")],
    )


@pytest.mark.parametrize("kept", [slice(0, 1), slice(0, None, 3)])
def test_a_liquid_instrument_s_bad_day_is_an_incident(kept):
    good = session("2024-03-04") + session("2024-03-06")
    result = xnys([bars(good + session()[kept]), bars(good + session(), "QQQ")], bar_size="1m")
    assert result.incidents().select("instruments", "hint").rows() == [(["SPY"], "degraded")]
