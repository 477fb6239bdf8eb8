import polars as pl
import pytest

from gapbatch.core import clock
from tests.support.making import HOLED, at, bars, counts, runs, session, totals, xnys


@pytest.mark.parametrize(
    ("size", "expected"),
    [("1s", 23_400), ("7s", 3343), ("5m", 78), ("65m", 6), ("1h", 7), ("4h", 2), ("1d", 1)],
)
def test_bar_sizes(size, expected):
    every = clock.parse_duration(size)
    days = ("2024-03-08", "2024-03-11")
    times = [stamp for day in days for stamp in session(day, every)]
    result = xnys(bars(times[1:]), start=days[0], end=days[1], bar_size=size, instrument="SPY")
    assert totals(result) == (2 * expected, 1)
    assert xnys(bars(times)).summary()["checked"]["bar_size"] == size


@pytest.mark.parametrize(
    ("rows", "state", "anomalies"),
    [
        ([{"volume": 0}], None, {}),
        ([{"open": -3.0, "low": -4.0}], None, {}),
        ([dict.fromkeys(("open", "high", "low", "close"), float("nan"))], "absent", {}),
        ([{"close": 12.0}], "unknown", {"invalid": 1}),
        ([{"high": float("nan")}], "unknown", {"invalid": 1}),
        ([{"high": float("inf")}], "unknown", {"invalid": 1}),
        ([{"volume": -1}], "unknown", {"invalid": 1}),
        ([{"close": 12.0}, {}], None, {"invalid": 1}),
        ([{}, {}, {}], None, {"duplicate": 2}),
        ([{}, {"close": 10.25}], "unknown", {"conflicting_duplicate": 1}),
        ([{"open": 9.0, "high": 9.0, "close": 9.0, "volume": 0}], None, {"suspected_filler": 1}),
    ],
)
def test_bar_states(rows, state, anomalies, tmp_path):
    frame = pl.concat(
        [bars(session(without=["10:00"])), *(bars([at("10:00")], **row) for row in rows)]
    )
    frame.write_parquet(tmp_path / "bars.parquet")
    result = xnys(tmp_path / "bars.parquet")
    assert runs(result, "bar_state") == ([("10:00", 1, "unknown", state)] if state else [])
    assert counts(result, "anomalies") == anomalies


def test_a_later_download_corrects_an_earlier_one_only_when_asked():
    downloads = [bars(session()), bars([at("10:00")], close=10.25)]
    assert totals(xnys(downloads)) == (390, 1)
    corrected = xnys(downloads, duplicates="last")
    assert (totals(corrected), counts(corrected, "anomalies")) == ((390, 0), {"duplicate": 1})


def test_fillers_are_absent_only_when_the_user_says_so():
    flat = {"open": 9.0, "high": 9.0, "close": 9.0}
    frame = pl.concat([HOLED, bars([at("10:00"), at("10:01")], volume=0, **flat)])
    assert (totals(xnys(frame)), totals(xnys(frame, fillers="absent"))) == ((390, 1), (390, 3))
    assert counts(xnys(frame.with_columns(volume=0), fillers="absent"), "anomalies") == {}


def test_off_grid_rows_fill_no_slot():
    result = xnys(pl.concat([HOLED, bars([at("10:00:30")])]))
    assert (totals(result), counts(result, "anomalies")) == ((390, 3), {"off_grid": 1})


@pytest.mark.parametrize("stray", ["1970-01-01T00:00Z", "2099-06-01T15:00Z", "2001-02-03T15:00Z"])
def test_a_stray_stamp_is_an_anomaly_and_stretches_nothing(stray):
    result = xnys(pl.concat([HOLED, bars([at(stray)])]))
    assert (totals(result), counts(result)) == ((390, 3), {"unknown": 3})
    assert result.anomalies.select("start", "kind").collect().rows() == [
        (at(stray), "outside_session")
    ]
