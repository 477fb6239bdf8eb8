import random

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from tests.support.making import (
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    WEEK_OF_BARS,
    at,
    bars,
    counts,
    naive,
    session,
    stamps,
    totals,
    xnys,
)


def shifted(times, by):
    return [when + by for when in times]


CME_WEEK = [
    w
    for day in WEEK
    for w in stamps(f"{day} 18:00", f"{day} 23:59:59") + stamps(f"{day} 00:00", f"{day} 17:00")
    if day != WEEK[-1] or w < at(f"{day} 17:00")
]
MISREAD = {
    "close labels": (bars(shifted(session(), MINUTE)), "XNYS", {"label": "close"}),
    "naive UTC": (naive(bars(session()), "UTC"), "XNYS", {"timezone": "UTC"}),
    "naive Chicago": (
        naive(bars(WEEK_OF_BARS), "America/Chicago"),
        "XNYS",
        {"timezone": "America/Chicago"},
    ),
    "both": (
        naive(bars(shifted(WEEK_OF_BARS, MINUTE)), "UTC"),
        "XNYS",
        {"timezone": "UTC", "label": "close"},
    ),
    "clock hours": (bars(stamps("09:00", "16:00", HOUR)), "XNYS", {"anchor": "clock"}),
    "overnight close labels": (
        bars(shifted(CME_WEEK + stamps("2024-03-03 18:00", "2024-03-04 00:00"), MINUTE)),
        "CMES",
        {"label": "close"},
    ),
    "overnight in UTC": (
        naive(bars(CME_WEEK + stamps("2024-03-03 18:00", "2024-03-04 00:00")), "UTC"),
        "CMES",
        {"timezone": "UTC"},
    ),
    "FX in UTC": (
        naive(bars(stamps("2024-02-25 17:00", "2024-03-01 17:00")), "UTC"),
        "FX",
        {"timezone": "UTC"},
    ),
}


@pytest.mark.parametrize("name", MISREAD)
def test_the_guard_names_the_flags_that_mend_a_misreading(name):
    frame, calendar, flags = MISREAD[name]
    with pytest.raises(
        InputError,
        match="Fix: add " + " ".join(f"--{key} {value}" for key, value in flags.items()) + r"\.",
    ):
        gapbatch.diagnose(frame, calendar=calendar)
    assert totals(gapbatch.diagnose(frame, calendar=calendar, **flags))[1] == 0


def test_the_user_s_choice_silences_the_guard():
    result = xnys(MISREAD["close labels"][0], label="open")
    assert (totals(result), counts(result, "anomalies")) == ((390, 1), {"outside_session": 1})


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (naive(bars(session()), "UTC"), "--timezone UTC"),
        (bars(session(every=5 * MINUTE)), "holds 5m bars"),
    ],
)
def test_one_misread_file_among_good_ones_is_named(tmp_path, odd, message):
    for day in WEEK:
        (odd if day == DAY else naive(bars(session(day)))).write_csv(tmp_path / f"{day}.csv")
    with pytest.raises(InputError, match=f"(?s){DAY}.csv.*{message}"):
        xnys(tmp_path)


def test_files_cut_at_midnight_are_judged_together(tmp_path):
    week = naive(bars(CME_WEEK + stamps("2024-03-03 18:00", "2024-03-04 00:00")), "UTC")
    for (day,), rows in week.group_by(pl.col("timestamp").dt.date()):
        rows.write_csv(tmp_path / f"{day}.csv")
    with pytest.raises(InputError, match=r"add --timezone UTC\."):
        gapbatch.diagnose(tmp_path, calendar="CMES")
    assert totals(gapbatch.diagnose(tmp_path, calendar="CMES", timezone="UTC")) == (6900, 0)


def test_the_guard_stays_quiet_on_thin_and_damaged_files(tmp_path):
    rng = random.Random(1)
    for number in range(150):
        hours = rng.choice([("09:30", "16:00"), ("09:30", "16:01"), ("04:00", "20:00")])
        fill = rng.choice([0.01, 0.1, 0.5, 0.9])
        times = [when for when in stamps(*hours) if rng.random() < fill]
        naive(bars(times, f"S{number}")).write_csv(tmp_path / f"thin{number}.csv")
    for number in range(60):
        naive(bars(stamps("09:30", "16:01"), f"L{number}")).write_csv(
            tmp_path / f"liquid{number}.csv"
        )
    naive(bars(stamps("09:31", "16:01"), "NO_OPEN")).write_csv(tmp_path / "no_open.csv")
    naive(bars(stamps("09:30", "09:36"), "STOPS")).write_csv(tmp_path / "stops.csv")
    missing = dict(xnys(tmp_path).coverage.select("instrument", "missing").collect().rows())
    assert (missing["NO_OPEN"], missing["STOPS"]) == (1, 384)


def test_a_thin_file_in_the_wrong_zone_is_noticed():
    with pytest.raises(InputError, match="--timezone UTC"):
        xnys(naive(bars(WEEK_OF_BARS), "UTC").sample(fraction=0.15, seed=0))


def test_the_latest_bars_of_one_day_may_end_in_extended_hours():
    latest = stamps("2024-10-28 11:20", "2024-10-28 20:00", 5 * MINUTE)
    assert totals(xnys(naive(bars(latest)))) == (78, 22)


def test_one_weekend_shows_a_brokers_zone():
    days = stamps("2025-06-30 18:00", "2025-07-04 17:00", 5 * MINUTE)
    days += stamps("2025-07-06 17:00", "2025-07-11 03:20", 5 * MINUTE)
    frame = naive(bars(days), "Europe/Berlin").rename({"volume": "tickvol"})
    with pytest.raises(InputError, match="add --timezone Europe/Berlin, which fits"):
        gapbatch.diagnose(frame, calendar="FX")


@pytest.mark.parametrize(
    ("zone", "hours", "advice"),
    [("America/New_York", 7, "America/New_York[+]7"), ("Europe/Athens", 0, "Europe/Athens")],
)
def test_the_weeks_of_march_tell_brokers_clocks_apart(zone, hours, advice):
    times = stamps("2024-01-07 17:00", "2024-05-31 17:00", HOUR)
    new_york = pl.col("timestamp").dt.convert_time_zone("America/New_York").dt.offset_by("7h")
    frame = naive(bars(times).filter(new_york.dt.weekday() <= 5), zone)
    frame = frame.with_columns(pl.col("timestamp") + hours * HOUR).rename({"volume": "tickvol"})
    with pytest.raises(InputError, match=f"add --timezone {advice}, which fits"):
        gapbatch.diagnose(frame.filter(pl.col("timestamp").dt.weekday() <= 5), calendar="FX")


def with_late_bars(days, first="07:00"):
    """Each session with some extended hours, and on so many days a bar stamped 20:00."""
    times = [t for day in WEEK for t in stamps(f"{day} {first}", f"{day} 18:00")]
    return bars(sorted(times + [at(f"{day} 20:00") for day in WEEK[:days]]))


def test_bars_stamped_at_the_end_of_extended_hours_show_close_labels():
    with pytest.raises(InputError, match=r"3 of 3,303 bars lie in hours(?s:.*)add --label close\."):
        xnys(with_late_bars(3))
    assert totals(xnys(with_late_bars(2))) == (1950, 0)
    assert totals(xnys(with_late_bars(3, first="04:00"))) == (1950, 0)


def test_a_file_that_starts_and_ends_in_winter_is_still_judged_by_its_summer():
    days = ["2024-01-08", *(f"2024-07-{day}" for day in range(15, 20)), "2024-12-09"]
    times = [stamp for day in days for stamp in session(day)]
    with pytest.raises(InputError, match="--timezone"):
        xnys(naive(bars(times), "Etc/GMT+5"))
