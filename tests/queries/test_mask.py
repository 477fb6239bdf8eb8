import random
from datetime import timedelta

import pandas as pd
import polars as pl
import pytest

import gapbatch
from tests.support.making import DAY, at, bars, evidence, naive, session, stamps, xnys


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
