import polars as pl
import pytest

from gapbatch.batch import partitions
from tests.support.making import WEEK, bars, session, xnys


@pytest.mark.parametrize(
    ("budget", "shards_from"),
    [({}, 2), ({"instrument_days": 8}, 2), ({"instrument_days": 1}, 2), ({"runs": 3}, 0)],
    ids=["one partition", "two days each", "one day each", "shards"],
)
def test_ties_among_the_largest_gaps_go_by_start_and_then_name(budget, shards_from, monkeypatch):
    holes = {"D": "10:00", "C": "11:00", "B": "11:00", "A": "12:00"}
    frame = pl.concat(
        bars(
            session(day, without=[hole, "12:01"] if (day, name) == (WEEK[3], "A") else [hole]), name
        )
        for name, hole in holes.items()
        for day in WEEK
    )
    monkeypatch.setattr(partitions, "BUDGET", partitions.BUDGET | budget)
    monkeypatch.setattr(partitions, "SHARDS_FROM", shards_from)
    largest = xnys(frame).summary()["largest_gaps"]
    assert [(gap["slots"], gap["start"], gap["instrument"]) for gap in largest] == [
        (2, "2024-03-07T17:00:00Z", "A"),
        (1, "2024-03-04T15:00:00Z", "D"),
        (1, "2024-03-04T16:00:00Z", "B"),
        (1, "2024-03-04T16:00:00Z", "C"),
        (1, "2024-03-04T17:00:00Z", "A"),
    ]
