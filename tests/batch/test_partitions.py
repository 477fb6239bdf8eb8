import polars as pl

from gapbatch.batch import partitions
from tests.support.making import bars, session, xnys


def test_a_friday_stays_in_shards_although_the_weekend_is_empty(tmp_path, monkeypatch):
    days = ("2024-03-08", "2024-03-11")
    frame = pl.concat(bars(session(day, without=["10:00"]), name) for name in "AB" for day in days)
    monkeypatch.setitem(partitions.BUDGET, "runs", 1)
    monkeypatch.setattr(partitions, "SHARDS_FROM", 1)
    xnys(frame, out=tmp_path / "out")
    parts = sorted((tmp_path / "out" / "diagnoses").glob("*.parquet"))
    assert [pl.read_parquet(part)["instrument"].to_list() for part in parts] == [["A"], ["B"]] * 2
