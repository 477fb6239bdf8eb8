"""Calendars, the universe and the convention guard."""

import json
import random
from datetime import timedelta
from zoneinfo import ZoneInfo

import exchange_calendars
import polars as pl
import pytest
from making import DAY, MINUTE, at, bars, counts, evidence, naive, runs, session, stamps, totals

import gapbatch
from gapbatch import InputError
from gapbatch.calendars.schedule import schedule
from gapbatch.core import clock, zones

HOUR = timedelta(hours=1)
WEEK = ["2024-03-04", "2024-03-05", "2024-03-06", "2024-03-07", "2024-03-08"]


def xnys(frame, **settings):
    return gapbatch.diagnose(frame, calendar="XNYS", **settings)


def empty(calendar, first, last=None, size="1m", **settings):
    return gapbatch.diagnose(
        calendar=calendar, start=first, end=last or first, bar_size=size, instrument="X", **settings
    )


@pytest.mark.parametrize("name", ["XNYS", "XHKG", "CMES", "XTKS", "XTAE", "XBOM", "XLON"])
def test_a_frozen_calendar_has_the_library_s_sessions(name):
    source = exchange_calendars.get_calendar(name, start="2010-01-01", end="2026-12-31")
    ours = schedule(
        gapbatch.load_calendar(name),
        *(clock.day_number(s.date()) for s in source.sessions[[0, -1]]),
    ).trading
    theirs = source.schedule.stack().dropna().astype("int64") // 1000
    assert sorted([*ours["start"], *ours["end"]]) == sorted(theirs)


@pytest.mark.parametrize(
    ("calendar", "days", "settings", "expected", "closed"),
    [
        ("XHKG", ["2024-03-05"], {}, 330, 0),
        ("XHKG", ["2024-03-05"], {"size": "1h"}, 6, 0),
        ("XHKG", ["2023-09-01"], {}, 0, 330),
        ("XSHE", ["2024-03-05"], {}, 240, 0),
        ("xnse", ["2024-03-05"], {}, 375, 0),
        ("XCME", ["2024-03-08", "2024-03-11"], {}, 2760, 0),
        ("CMES", ["2024-03-05"], {"hours": "17:00-15:15,15:30-16:00"}, 1365, 0),
        ("24/7", ["2024-03-09", "2024-03-10"], {}, 2880, 0),
        ("FX", ["2024-03-03", "2024-03-09"], {}, 7200, 0),
        ("XNYS", ["2024-03-09", "2024-03-10"], {}, 0, 0),
        ("XNYS", ["2023-07-03"], {}, 210, 180),
        ("XNYS", ["2023-07-03"], {"size": "1h"}, 4, 3),
        ("XNYS", ["2023-07-03", "2023-07-05"], {"size": "1d"}, 2, 1),
        ("XNYS", ["2023-07-03"], {"hours": "10:00-15:00"}, 180, 120),
        ("XNYS", ["2024-03-05"], {"session": "extended"}, 960, 0),
        ("XNYS", ["2023-07-03"], {"session": "extended"}, 780, 180),
    ],
)
def test_slots_of_a_market(calendar, days, settings, expected, closed):
    result = empty(calendar, *days, **settings)
    assert (result.summary()["expected"], result.summary()["slots"]["closed_session"]) == (
        expected,
        closed,
    )
    assert result.slots().collect().height == expected + closed


def test_a_ledger_row_spans_the_lunch_break():
    assert empty("XHKG", DAY).gaps.collect()["missing_bars_count"].to_list() == [330]


def test_the_fx_week_runs_from_sunday_evening_to_friday_evening():
    slots = empty("FX", "2024-03-09", "2024-03-16").slots().collect()
    assert (slots["start"].min(), slots["end"].max()) == (
        at("2024-03-10 17:00"),
        at("2024-03-15 17:00"),
    )


def test_dates_that_a_calendar_does_not_cover_are_unknown():
    result = empty("XNYS", "1965-03-05")
    assert (totals(result), runs(result, "decisive_layer")) == (
        (0, 0),
        [("09:30", 390, "unknown", "session")],
    )


@pytest.mark.parametrize("first", ["09:00", "09:30"])
def test_clock_anchored_hours(first):
    result = xnys(bars([at(first), *stamps("10:00", "16:00", HOUR)]), anchor="clock")
    assert totals(result) == (7, 0)
    assert result.slots().collect()["start"][0] == at("09:00")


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


def test_reported_faults_with_hours_and_closures():
    late = xnys(bars(stamps("2020-10-09 17:40", "2020-10-09 18:28")))
    assert (totals(late), counts(late, "anomalies")) == ((390, 390), {"outside_session": 48})
    assert totals(xnys(bars(session(every=30 * MINUTE)))) == (13, 0)
    assert totals(xnys(bars(session("2023-07-03", close="13:00")))) == (210, 0)
    mourning = xnys(bars(session("2018-12-04") + session("2018-12-06")))
    assert (totals(mourning), counts(mourning)) == ((780, 0), {"closed_session": 390})
    assert (
        mourning.diagnoses.collect()["calendar_version"].item()
        == gapbatch.load_calendar("XNYS").version
    )


def test_a_day_that_every_symbol_lacks_is_missing_for_all():
    result = xnys([bars(session(WEEK[0]) + session(WEEK[2]), symbol) for symbol in "AB"])
    assert runs(result, "hint") == [("09:30", 390, "unknown", "calendar_suspect")] * 2


@pytest.fixture
def stale_hong_kong(run_cli, tmp_path):
    """A frozen calendar from before a storm closure was known."""
    assert run_cli("calendar", "show", "XHKG", "--out", "old.json").status == 0
    assert gapbatch.load_calendar("old.json").version == gapbatch.load_calendar("XHKG").version
    document = json.loads((tmp_path / "old.json").read_text())
    del document["days"]["2023-09-01"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    return "old.json"


def test_an_override_corrects_a_calendar_and_a_second_source_conflicts(
    stale_hong_kong, run_cli, tmp_path
):
    (tmp_path / "storm.csv").write_text("date,hours,source\n2023-09-01,closed,typhoon notice\n")
    day = "2023-09-01"
    assert counts(empty(stale_hong_kong, day)) == {"unknown": 330}
    corrected = empty(stale_hong_kong, day, overrides="storm.csv")
    assert counts(corrected) == {"closed_session": 330}
    assert "override: typhoon notice" in repr(corrected.explain("X", f"{day} 10:00"))
    assert counts(empty(stale_hong_kong, day, compare_calendar="XHKG")) == {
        "conflicting_evidence": 330
    }
    closure = evidence(("session", "closed", f"{day}T00:00Z", f"{day}T09:00Z"))
    assert counts(empty(stale_hong_kong, day, evidence=closure)) == {"conflicting_evidence": 330}
    differences = run_cli("calendar", "diff", stale_hong_kong, "XHKG", "--json").json
    assert differences == [
        {"date": day, "left": "09:30-12:00,13:00-16:00", "right": "closed", "note": None}
    ]


def test_an_override_must_cite_its_source():
    with pytest.raises(InputError, match="cite the notice"):
        empty(
            "XNYS",
            DAY,
            overrides=pl.DataFrame({"date": [DAY], "hours": ["closed"], "source": [""]}),
        )


def test_a_user_s_calendar_file(tmp_path, run_cli):
    (tmp_path / "souk.toml").write_text(
        'timezone = "Asia/Riyadh"\nfirst = 2024-01-01\nlast = 2024-12-31\nweekdays = "Sun-Thu"\n'
        'hours = "10:00-12:00,13:00-15:00"\n[days]\n2024-03-04 = "closed"\n'
        '2024-03-05 = "10:00-11:00"\n'
    )
    assert counts(empty("souk.toml", "2024-03-02", "2024-03-08")) == {
        "closed_session": 420,
        "unknown": 780,
    }
    assert (
        "2024-03-05  10:00-11:00"
        in run_cli("calendar", "show", "souk.toml", "--start", DAY, "--end", DAY).out
    )
    assert {"name": "XNSE", "same_as": "XBOM"} in run_cli("calendar", "list", "--json").json


def test_lifetimes_renames_and_calendars(tmp_path):
    (tmp_path / "universe.csv").write_text(
        "Ticker;Listed;Delisted;Renamed To;Calendar\nOLD;;2024-03-05;NEW;\n"
        "IPO;07.03.2024;;;\nNA;;;;\n0700;;;;XHKG\n"
    )
    frame = [bars(session(day), "OLD" if day <= DAY else "NEW") for day in WEEK] + [
        bars(session(), "OTHER")
    ]
    coverage = xnys(frame, universe=tmp_path / "universe.csv").coverage
    assert sorted(
        coverage.group_by("instrument").agg(pl.sum("expected", "missing")).collect().rows()
    ) == [
        ("0700", 1650, 1650),
        ("IPO", 780, 780),
        ("NA", 1950, 1950),
        ("NEW", 1170, 0),
        ("OLD", 780, 0),
    ]


def test_flat_bars_after_a_delisting_are_anomalies():
    days = [at(f"2024-03-0{day}T00:00Z") for day in range(1, 7)]
    frame = [bars(days[:3]), bars(days[3:], open=9.0, high=9.0, close=9.0, volume=0)]
    universe = pl.DataFrame({"instrument": ["SPY"], "delisted": ["2024-03-03"]})
    result = gapbatch.diagnose(frame, calendar="24/7", universe=universe)
    assert (totals(result), counts(result, "anomalies")) == (
        (3, 0),
        {"outside_lifetime": 3, "suspected_filler": 3},
    )


def test_sessions_before_the_first_bar_are_unknown_without_a_universe():
    frame = [bars(session(WEEK[0]) + session(DAY)), bars(stamps("10:00", "16:00"), "IPO")]
    result = xnys(frame)
    assert totals(result) == (1170, 30)
    assert runs(result, "decisive_layer", "hint")[0] == (
        "09:30",
        390,
        "unknown",
        "session",
        "before_first_bar",
    )
    assert totals(xnys(frame, instrument=["SPY", "IPO"])) == (1560, 420)


def shifted(times, by):
    return [when + by for when in times]


WEEK_OF_BARS = [when for day in WEEK for when in session(day)]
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


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"]
)
def test_wall_clocks_agree_with_the_standard_library(zone):
    rng = random.Random(zone)
    instants = pl.Series([rng.randrange(2 * 10**9) * clock.SECOND for _ in range(2000)])
    local = [clock.instant(value).astimezone(ZoneInfo(zone)) for value in instants]
    wall = pl.select(zones.to_wall(pl.lit(instants), zone)).to_series()
    assert wall.to_list() == [
        clock.micros(clock.as_utc(when.replace(tzinfo=None))) for when in local
    ]
    passes = [
        pl.select(zones.from_wall(pl.lit(wall), zone, after)).to_series() for after in (False, True)
    ]
    assert [passes[when.fold][row] for row, when in enumerate(local)] == instants.to_list()


@pytest.mark.parametrize(
    "content",
    [
        "sep=,\ninstrument,listed,thru\nSPY,2024-03-05,9999-12-31",
        "Values,,\ninstrument,from,to\nSPY,2024-03-05,",
    ],
)
def test_universe_files_as_people_save_them(tmp_path, content):
    (tmp_path / "universe.csv").write_text(content)
    assert totals(xnys(bars(session()), universe=tmp_path / "universe.csv", start=WEEK[0])) == (
        390,
        0,
    )


def test_a_misspelt_optional_column_is_refused():
    with pytest.raises(InputError, match="'delisetd' looks like 'delisted'"):
        xnys(bars(session()), universe=pl.DataFrame({"instrument": ["SPY"], "delisetd": [DAY]}))


def test_instruments_may_come_as_any_collection():
    frame = bars(session())
    assert (
        totals(xnys(frame, instrument=frame["symbol"].unique()))
        == totals(xnys(frame, universe=["SPY"]))
        == (390, 0)
    )


def test_a_window_without_a_zone_is_in_venue_time():
    assert totals(xnys(bars(session()), start=f"{DAY} 09:30", end=f"{DAY} 15:00")) == (330, 0)


def test_a_broker_s_clock_follows_new_york_s_daylight_saving():
    times = stamps("2024-03-10 17:00", "2024-03-15 17:00", 15 * MINUTE)
    frame = naive(bars(times)).with_columns(pl.col("timestamp") + 7 * HOUR)
    assert totals(gapbatch.diagnose(frame, calendar="FX", timezone="America/New_York+7")) == (
        480,
        0,
    )


def test_slots_may_follow_the_utc_clock():
    frame = bars([at(f"{day}T{hour}:00Z") for day in WEEK for hour in (12, 16, 20)])
    with pytest.raises(InputError, match="add --anchor utc"):
        xnys(frame)
    assert totals(xnys(frame, anchor="utc")) == (15, 0)


def test_wall_clock_stamps_that_claim_to_be_utc():
    frame = naive(bars(WEEK_OF_BARS)).with_columns(pl.col("timestamp").dt.epoch("s"))
    with pytest.raises(InputError, match="add --timezone America/New_York --ignore-zone"):
        xnys(frame)
    assert totals(xnys(frame, ignore_zone=True)) == (1950, 0)


def test_a_thin_file_in_the_wrong_zone_is_noticed():
    with pytest.raises(InputError, match="--timezone UTC"):
        xnys(naive(bars(WEEK_OF_BARS), "UTC").sample(fraction=0.15, seed=0))
