import sqlite3

import polars as pl
import pytest

import gapbatch
from tests.support.making import bars, session, totals


def test_exports_keep_names_as_text_and_never_as_paths(project, run_cli):
    names = ["=cmd|' /C calc'!A0", "0700", "BTC/USDT", "../x"]
    project.write("day", *(bars(session(without=["10:00"]), name) for name in names))
    project.run()
    for kind in ("csv", "sqlite", "parquet"):
        assert run_cli("export", "store", "--out", kind, "--format", kind).status == 0
    saved = pl.read_csv("csv/gaps.csv", infer_schema=False)["instrument"]
    assert set(saved) == {"'=cmd|' /C calc'!A0", "'0700", "BTC/USDT", "../x"}
    assert "'0700" in run_cli("gaps", "list", "--csv").out
    assert set(pl.read_parquet("parquet/gaps/*.parquet")["instrument"]) == set(names)
    assert totals(gapbatch.open("parquet")) == (1560, 4)
    assert not [
        path for path in project.folder.rglob("*") if "USDT" in path.name or path.name == "x"
    ]
    database = sqlite3.connect("sqlite/gaps.sqlite")
    assert {row[0] for row in database.execute("select instrument from gaps")} == set(names)
    with pytest.raises(sqlite3.IntegrityError):
        database.execute("insert into gaps select * from gaps limit 1")
    database.close()
