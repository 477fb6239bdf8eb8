"""Hints, incidents, explain and mask."""

import random
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from making import DAY, at, bars, counts, evidence, naive, runs, session, stamps

import gapbatch
from gapbatch import InputError
from gapbatch.batch import partitions
from gapbatch.pipeline import chance


def xnys(frame, **settings):
    return gapbatch.diagnose(frame, calendar="XNYS", **settings)


def incidents(result):
    times = pl.col("start", "end").dt.convert_time_zone("America/New_York").dt.to_string("%d %H:%M")
    return result.incidents().select("scope", "instrument_count", times).rows()


def market(count, seed=0, dark=(), lull=False):
    """Instruments from very thin to fully liquid, for one session."""
    rng, times = np.random.default_rng(seed), pl.Series(session())
    shape = 1 - 0.5 * np.sin(np.linspace(0, np.pi, 390)) if lull else 1
    traded = rng.random((count, 390)) < rng.beta(0.45, 0.65, count)[:, None] * shape
    traded[:, 0] = True
    traded[:, list(dark)] = False
    who, slot = np.nonzero(traded)
    return pl.DataFrame({"symbol": pl.Series(who).cast(pl.String), "timestamp": times.gather(slot)})


def test_chances_are_beta_binomial():
    def odds(rule, *counts):
        return 10 ** pl.select(rule(*map(pl.lit, counts))).item()

    assert odds(chance.of_run, 2, 2, 4) == pytest.approx(1 / 4 * 2 / 5)
    assert odds(chance.of_share, 1, 2, 1, 4) == pytest.approx(2 * 1 / 4 * 3 / 5)
    assert odds(chance.of_run, 1, 500_000, 1_000_000) == pytest.approx(0.5, abs=1e-5)


def test_one_feed_that_stops_stands_out_from_a_night_of_quiet_minutes():
    result = xnys([market(2000), bars(stamps("09:30", "09:36"), "STOPS")])
    assert result.incidents()["instruments"].to_list() == [["STOPS"]]
    assert result.summary()["hints"]["thinly_traded"] > 400_000
    assert next(iter(result.summary())) == "incidents"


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


def test_one_feed_of_several_going_dark_is_market_wide_for_that_feed():
    feeds = [
        market(60, seed, range(100, 104) if seed == 3 else ()).with_columns(feed=pl.lit(f"f{seed}"))
        for seed in range(6)
    ]
    assert xnys(feeds).incidents().select("scope", "feed", "instrument_count").rows() == [
        ("market_wide", "f3", 60)
    ]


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


@pytest.mark.parametrize("first_hour", [0, 10, 20])
def test_the_same_hours_missing_daily_point_to_a_utc_offset(first_hour):
    times = [
        t
        for t in stamps("2024-03-05T00:00Z", "2024-03-08T00:00Z")
        if not first_hour <= t.hour < first_hour + 4
    ]
    summary = gapbatch.diagnose(bars(times), calendar="24/7", start=DAY, end="2024-03-07").summary()
    assert (counts(summary), {i["hint"] for i in summary["incidents"]}) == (
        {"unknown": 720},
        {"daily_pattern"},
    )
    assert "4h are missing day after day, which matches a UTC offset" in summary["notes"][0]


def test_explain_walks_the_ladder_with_its_evidence(run_cli):
    run_cli("demo", "--out", "demo")
    outage = run_cli("explain", "demo", "ACME", "2024-11-29 10:32", "--json").json
    assert [rung["outcome"] for rung in outage["rungs"]] == ["passed"] * 3 + ["decides"] + [
        "not reached"
    ] * 2
    (lost,) = [row for row in outage["evidence"] if row["status"] == "lost"]
    assert (lost["evidence_id"], lost["file"].endswith("evidence.csv")) == ("beats-lost", True)
    assert outage["repair"] == "Recover the messages, then rebuild the bar."
    assert "sequence: --sequences" in run_cli("explain", "demo", "acme", "2024-11-29T17:10:00Z").out
    assert gapbatch.open("demo").explain("BOLT", at("2024-11-29 09:30")).classification == "present"


@pytest.mark.parametrize(
    ("instrument", "when", "message"),
    [
        ("ACMEE", "2024-11-29 10:00", "Did you mean ACME"),
        ("ACME", "2024-11-29 03:00", "has no slot"),
        ("ACME", "2024-11-29", "add a time"),
        ("ACME", "noon", "not a time"),
    ],
)
def test_explain_says_what_is_wrong_with_a_question(instrument, when, message):
    with pytest.raises(InputError, match=message):
        gapbatch.demo_day().explain(instrument, when)


@pytest.fixture(scope="module")
def damaged():
    return xnys(
        bars(session(without=["10:00", "10:01"])),
        evidence=evidence(("heartbeat", "lost", "12:00:10", "12:00:40")),
    )


def untrusted(frame):
    rows = pl.DataFrame(frame).with_row_index().filter(~pl.col("trusted"))
    return rows.select("index", "mask_reason").rows()


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f,
        naive,
        pl.DataFrame.to_arrow,
        lambda f: f.to_pandas().set_index("timestamp"),
        lambda f: f.drop("symbol"),
    ],
)
def test_mask_marks_gaps_and_suspect_bars(damaged, convert):
    frame = convert(bars(session()))
    masked = damaged.mask(frame)
    assert type(masked) is type(frame)
    assert untrusted(masked) == [(30, "unknown"), (31, "unknown"), (150, "during_outage")]


def test_mask_pads_keeps_the_order_and_never_trusts_what_was_not_checked(damaged):
    times = session()
    random.Random(0).shuffle(times)
    masked = damaged.mask(
        bars(times).lazy(), padding=timedelta(minutes=2), reasons=["unknown"]
    ).collect()
    assert masked["timestamp"].to_list() == times
    assert sorted(masked.filter(~pl.col("trusted"))["timestamp"]) == stamps("09:58", "10:04")
    others = pl.concat([bars([at("11:00")], "QQQ"), bars([at("2024-03-06 11:00")])])
    assert untrusted(damaged.mask(others)) == [(0, "not_checked"), (1, "not_checked")]


def test_mask_follows_close_labels_and_daily_bars():
    closes = xnys(bars(stamps("09:31", "16:01", without=["10:00"])), label="close")
    assert untrusted(closes.mask(bars(stamps("09:31", "16:01")))) == [(29, "unknown")]
    days = pl.DataFrame({"date": ["2024-03-04", "2024-03-05", "2024-03-06"]})
    assert untrusted(xnys(days[[0, 2]]).mask(days)) == [(1, "unknown")]


def test_mask_checks_only_the_window_and_all_of_a_wider_row(damaged):
    hour = xnys(bars(session()), start=at("11:00"), end=at("12:00"))
    assert hour.mask(bars(session()))["trusted"].sum() == 60
    assert untrusted(damaged.mask(bars(session(every=timedelta(hours=1))))) == [
        (0, "unknown"),
        (2, "during_outage"),
    ]
    assert damaged.mask(pl.DataFrame({"date": [DAY]}))["trusted"].to_list() == [False]


def distrusted_labels(result, frame):
    masked = result.mask(frame)
    return {str(label): why for label, why in masked["mask_reason"].dropna().items()}


@pytest.mark.parametrize(
    ("rule", "label"),
    [
        ("D", "2024-06-12"),
        ("W", "2024-06-16"),
        ("MS", "2024-06-01"),
        ("ME", "2024-06-30"),
        ("BME", "2024-06-28"),
        ("QS", "2024-04-01"),
        ("QE", "2024-06-30"),
    ],
)
@pytest.mark.parametrize("every", ["1D", "6h"])
def test_mask_distrusts_the_period_that_holds_a_gap(rule, label, every):
    times = pd.date_range("2024-01-01", "2025-01-05 23:59", freq=every, name="timestamp")
    frame = pd.DataFrame({"close": 1.0}, index=times.drop("2024-06-12"))
    result = gapbatch.diagnose(frame, calendar="24/7", instrument="A")
    resampled = frame[:"2024-12-27"].resample(rule).last()
    assert distrusted_labels(result, resampled) == {f"{label} 00:00:00": "unknown"}


def test_mask_does_not_vouch_for_a_month_that_was_partly_checked():
    days = pd.bdate_range("2024-01-02", "2024-02-14", name="date").drop("2024-01-15")
    frame = pd.DataFrame({"close": 1.0}, index=days)
    assert distrusted_labels(xnys(frame, instrument="A"), frame.resample("MS").last()) == {
        "2024-02-01 00:00:00": "not_checked"
    }


@pytest.mark.parametrize(("rule", "label"), [("1D", "00"), ("4h", "08"), ("2h", "10")])
def test_mask_sees_wider_rows_in_a_short_frame(rule, label):
    times = pd.date_range(f"{DAY} 09:30", periods=78, freq="5min", name="timestamp")
    frame = pd.DataFrame({"close": 1.0}, index=times.delete([7, 8]))
    assert distrusted_labels(xnys(frame, instrument="A"), frame.resample(rule).last()) == {
        f"{DAY} {label}:00:00": "unknown"
    }


def test_mask_reads_weeks_named_by_their_last_session():
    days = pd.bdate_range("2024-03-04", "2024-04-19", name="date")
    frame = pd.DataFrame({"close": 1.0}, index=days.drop(["2024-03-26", "2024-03-29"]))
    weekly = frame.groupby(frame.index.to_period("W")).tail(1)
    assert distrusted_labels(xnys(frame, instrument="A"), weekly) == {
        "2024-03-28 00:00:00": "unknown"
    }


def test_mask_reads_stamps_that_only_claim_utc_as_the_result_did():
    def claiming_utc(times):
        return naive(bars(times)).with_columns(pl.col("timestamp").dt.epoch("s"))

    result = xnys(claiming_utc(session(without=["15:00"])), ignore_zone=True)
    assert untrusted(result.mask(claiming_utc(session()))) == [(330, "unknown")]


def test_mask_reads_dates_in_the_result_s_order():
    days = pl.DataFrame({"date": ["04/03/2024", "05/03/2024", "06/03/2024"]})
    assert untrusted(xnys(days[[0, 2]], date_order="dmy").mask(days)) == [(1, "unknown")]


def test_mask_takes_scattered_rows_as_they_are(damaged):
    assert untrusted(damaged.mask(bars([at("09:43"), at("10:01"), at("11:50")]))) == [
        (1, "unknown")
    ]


@pytest.mark.parametrize("when", ["2024-03-05 00:00", "2024-03-05T00:00Z", "2024-03-05 16:00"])
def test_explain_takes_a_daily_bar_s_own_stamp(when):
    result = xnys(pl.DataFrame({"date": ["2024-03-04", "2024-03-06"]}), instrument="A")
    story = result.explain("A", when)
    assert (story.start, story.classification) == ("2024-03-05T14:30:00Z", "unknown")


@pytest.mark.parametrize("kept", [slice(0, 1), slice(0, None, 3)])
def test_a_liquid_instrument_s_bad_day_is_an_incident(kept):
    good = session("2024-03-04") + session("2024-03-06")
    result = xnys([bars(good + session()[kept]), bars(good + session(), "QQQ")], bar_size="1m")
    assert result.incidents().select("instruments", "hint").rows() == [(["SPY"], "degraded")]


def test_explain_shows_what_makes_a_present_bar_suspect(damaged):
    story = damaged.explain("SPY", f"{DAY} 12:00")
    assert (story.anomalies[0]["kind"], story.evidence[-1]["status"]) == ("during_outage", "lost")


def test_a_result_that_outgrows_memory_moves_to_disk_whole(monkeypatch):
    monkeypatch.setattr("gapbatch.store.folder._HELD_BYTES", 10_000)
    result = xnys(bars(session(without=["10:00", "10:01"])))
    assert runs(result) == [("10:00", 2, "unknown")]
    assert result.coverage.select("expected", "missing").collect().rows() == [(390, 2)]
    assert result.gaps.collect()["missing_bars_count"].to_list() == [2]
