import random
from datetime import timedelta

import pandas as pd
import polars as pl
import pytest

import gapbatch
from tests.support.making import DAY, HOUR, WEEK, at, bars, evidence, naive, session, stamps, xnys
from tests.support.nightly import EVENING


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


def test_mask_takes_a_thin_series_own_bars_as_they_are():
    days = pl.DataFrame({"date": WEEK[::2]})
    assert untrusted(xnys(days).mask(days)) == []
    assert untrusted(xnys(days).mask(days[:2], width="2d")) == [(0, "unknown"), (1, "unknown")]


@pytest.mark.parametrize(
    "column", [{"time": "when", "symbol": "what"}, {"Timestamp": "1", "instrument": "2"}]
)
def test_mask_finds_the_columns_that_were_chosen(column):
    def renamed(times):
        return bars(times).select(when="timestamp", what="symbol", close="close")

    result = xnys(renamed(session(without=["10:00"])), column=column)
    assert untrusted(result.mask(renamed(session()))) == [(30, "unknown")]
    reshaped = bars(session()).select("close", "volume", "symbol", "timestamp")
    assert untrusted(result.mask(reshaped)) == [(30, "unknown")]


def test_mask_finds_a_chosen_column_in_a_pandas_index():
    def indexed(times):
        return bars(times).rename({"timestamp": "when"}).to_pandas().set_index("when")

    result = xnys(indexed(session(without=["10:00"])), column={"time": "when"})
    assert untrusted(result.mask(indexed(session()))) == [(30, "unknown")]


@pytest.mark.parametrize("role", ["venue", "feed"])
def test_mask_keeps_venues_and_feeds_apart(role):
    def of(name, *without):
        return bars(session(without=without)).with_columns(pl.lit(name).alias(role))

    result = xnys(pl.concat([of("A", "10:00"), of("B")]))
    asked = pl.concat([of("A"), of("B"), of("C")[:1]])
    assert untrusted(result.mask(asked)) == [(30, "unknown"), (780, "not_checked")]
    assert untrusted(result.mask(bars(session()))) == [(30, "unknown")]


def test_mask_checks_each_series_only_in_its_own_lifetimes():
    def at_ten(symbol, days=WEEK):
        return bars([at(f"{day} 10:00") for day in days], symbol)

    lives = [("A", None, None), ("B", WEEK[0], WEEK[0]), ("B", WEEK[3], WEEK[3])]
    universe = pl.DataFrame(lives, ["instrument", "listed", "delisted"], orient="row")
    frame = pl.concat(
        bars(session(day, HOUR), symbol)
        for symbol, days in (("A", WEEK), ("B", [WEEK[0], WEEK[3]]))
        for day in days
    )
    masked = xnys(frame, universe=universe).mask(pl.concat(map(at_ten, "AB")), width="1h")
    assert untrusted(masked) == [(6, "not_checked"), (7, "not_checked"), (9, "not_checked")]


def test_mask_does_not_vouch_for_days_before_a_first_bar():
    frame = pl.concat([bars(session(WEEK[0]) + session(), "A"), bars(session(), "B")])
    masked = xnys(frame).mask(bars(session(WEEK[0]) + session(), "B"), reasons=["feed_outage"])
    assert untrusted(masked) == [(row, "not_checked") for row in range(390)]


def test_mask_reads_a_frame_of_many_chunks_as_one(damaged, monkeypatch):
    monkeypatch.setattr("gapbatch.queries.masked_rows.HELD_ROWS", 1)
    masked = damaged.mask(bars(session(every=HOUR)))
    assert untrusted(masked) == [(0, "unknown"), (2, "during_outage")]


@pytest.mark.parametrize("rows_at_once", [70, 400])
def test_a_mask_is_the_same_whatever_the_size_of_a_slice(rows_at_once, monkeypatch):
    hole = [f"10:{minute}" for minute in range(10, 40)]
    frame = pl.concat([bars(session(without=hole), "A"), bars(session(), "B")])
    result = xnys(frame)
    rows = pl.concat([frame, bars([at("11:00")], "Z")]).sample(fraction=1, shuffle=True, seed=1)
    whole = result.mask(rows)
    assert sorted(whole["mask_reason"].drop_nulls()) == ["after_loss", "not_checked"]
    monkeypatch.setattr("gapbatch.queries.slices.ROWS_AT_ONCE", rows_at_once)
    assert result.mask(rows).equals(whole)


def test_mask_takes_an_empty_frame_and_empty_stamps(damaged):
    assert damaged.mask(bars([]))["trusted"].to_list() == []
    assert untrusted(damaged.mask(bars([None, at("11:00")]))) == [(0, "not_checked")]


def two_jobs(project, settings):
    other = f'[jobs.other]\nbars = ["other"]\ncalendar = "XNYS"\n{settings}\n'
    project.config.write_text(project.config.read_text() + other)
    gapbatch.run(project.config, as_of=EVENING)
    return project.store


def test_mask_reads_each_job_by_its_own_conventions(project):
    def in_utc(*without):
        closes = bars(stamps("09:31", "16:01", without=without), "QQQ")
        return naive(closes, "UTC").rename({"timestamp": "when"})

    project.night(DAY, ["10:00"])
    project.write("day", in_utc("11:00"), folder="other")
    settings = f'start = {DAY}\nlabel = "close"\ntimezone = "UTC"\ncolumn = {{time = "when"}}'
    store = two_jobs(project, settings)
    assert untrusted(store.mask(naive(bars(session())))) == [(30, "unknown")]
    assert untrusted(store.mask(in_utc())) == [(89, "unknown")]


def test_mask_keeps_a_layout_s_label_after_a_run_without_new_files(project):
    def futu(*without):
        closes = naive(bars(stamps("09:31", "16:01", without=without)))
        return closes.rename({"timestamp": "time_key", "symbol": "code"})

    project.write("day", futu("10:00"))
    project.run()
    project.run("2024-03-06T01:00:00Z")
    assert untrusted(project.store.mask(futu())) == [(29, "unknown")]


def test_two_bar_sizes_of_one_instrument_in_a_store(project):
    days = pl.DataFrame({"symbol": "SPY", "date": ["2024-02-29", "2024-03-01", *WEEK[:2]]})
    project.night(DAY, ["10:00"])
    project.write("days", days[[0, 2, 3]], folder="other")
    store = two_jobs(project, 'start = 2024-02-29\nbar_size = "1d"')
    assert untrusted(store.mask(days)) == [(1, "unknown"), (3, "unknown")]
    minutes = bars([at(f"{WEEK[0]} 15:59"), *session()])
    assert untrusted(store.mask(minutes)) == [(0, "not_checked"), (31, "unknown")]
    sizes = store.slots("SPY").group_by("bar_size").len().sort("bar_size").collect()
    assert sizes.rows() == [("1d", 4), ("1m", 390)]


@pytest.mark.parametrize("stated", [{"width": "1M"}, {"width": "0"}, {"label": "middle"}])
def test_mask_refuses_a_width_or_a_label_that_it_cannot_read(damaged, stated):
    with pytest.raises(gapbatch.InputError, match=f"{next(iter(stated))}: found"):
        damaged.mask(bars(session()), **stated)
