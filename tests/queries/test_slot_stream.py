from datetime import date

import polars as pl
import pytest

from gapbatch.queries import slot_stream
from gapbatch.queries.slots import slots
from tests.support.making import HOUR, at, bars, session, xnys

DAYS = ["2024-03-04", "2024-03-05", "2024-03-06"]
NAME, DATE, START = pl.col("instrument"), pl.col("session_date"), pl.col("start")
QUERIES = {
    "all": lambda rows: rows,
    "a count": lambda rows: rows.select(pl.len()),
    "a column": lambda rows: rows.select("hint"),
    "the first": lambda rows: rows.head(30),
    "the first that fit": lambda rows: rows.filter(classification="unknown").head(4),
    "a name and a time": lambda rows: rows.filter(NAME == "B", START > at("11:00")).select("end"),
    "either": lambda rows: rows.filter((NAME == "B") | (DATE == date(2024, 3, 4))),
    "a date and a class": lambda rows: rows.filter(DATE > date(2024, 3, 5), bar_state="present"),
    "nothing": lambda rows: rows.filter(NAME == "Z"),
    "against the others": lambda rows: rows.filter(START == START.max()),
}


@pytest.fixture(scope="module")
def result():
    holes = {"C": [], "A": ["10:30", "12:30", "14:30"], "B": ["11:30"]}
    return xnys(
        pl.concat(
            bars(session(day, HOUR, without), name).with_columns(feed=pl.lit(feed))
            for feed in ("y", "x")
            for name, without in holes.items()
            for day in DAYS
        )
    )


def test_slots_come_by_series_and_time(result):
    rows = result.slots().collect()
    assert rows.height == 2 * 3 * 3 * 7
    assert rows.equals(rows.sort("feed", "instrument", "start"))
    assert rows["classification"][:3].to_list() == ["present", "unknown", "present"]


@pytest.mark.parametrize("runs", [5, 16, 1000])
@pytest.mark.parametrize("query", QUERIES.values(), ids=list(QUERIES))
def test_a_query_has_one_answer_whatever_the_size_of_a_batch(result, query, runs, monkeypatch):
    monkeypatch.setattr(slot_stream, "RUNS_AT_ONCE", runs)
    monkeypatch.setattr(slot_stream, "SLOTS_AT_ONCE", runs)
    expected = query(slots(result.table).collect().lazy()).collect()
    found = query(result.slots()).collect()
    assert found.schema == expected.schema
    assert found.equals(expected)


def test_slots_can_be_sunk_and_joined_to_themselves(result, tmp_path):
    rows = result.slots("B")
    rows.sink_parquet(tmp_path / "slots.parquet")
    assert pl.read_parquet(tmp_path / "slots.parquet").height == 42
    assert rows.join(rows, "start").select(pl.len()).collect().item() == 84
