import polars as pl
import pytest

from gapbatch.core.settings import Settings
from tests.support.making import HOLED, naive

BAD_FILES = {
    "missing.csv": (None, "no data file|No such file"),
    "empty.csv": (b"", "is empty"),
    "cut.parquet": (b"PAR1\x15\x04\x15", "truncated"),
    "cut.csv": (
        b"time,open,high,low,close\n2024-03-05 09:30,1,1,1,1\n2024-03-05 09:31,1,1",
        "data row 2 stops after 3 of 5",
    ),
    "cut.csv.gz": (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x2b\xc9\xcc", "truncated"),
    "people.csv": (b"name,age\nAda,36\n", "no 'timestamp' column.*'name', 'age'"),
    "header.csv": (b"time,close\n", "no bars"),
    "time.csv": (
        b"time,close\n2024-03-05 09:30,1\nsoon,1\n",
        "column 'time', data row 2: found 'soon'",
    ),
    "price.csv": (
        b"time,close\n2024-03-05 09:30,1\n2024-03-05 09:31,#DIV/0!\n",
        "column 'close', data row 2: found '#DIV/0!'",
    ),
    "future.csv": (
        b"time,close\n2099-03-05 09:30,1\n2099-03-05 09:31,1\n2099-03-05 09:32,1\n",
        "no bars from before 20.*, only later ones",
    ),
    "one_in_the_future.csv": (b"time,close\n2099-03-05 09:30,1\n", "only later ones"),
    "one_of_1970.csv": (b"time,close\n1970-01-01 09:30,1\n", "do not show a bar size"),
    "page.csv": (b"<html><body>429 Too Many Requests</body></html>", "no 'timestamp' column"),
    "wide.csv": ("time,close\n".encode("utf-16"), "there are no bars"),
    "reply.json": (b'{"status": "ERROR", "results": []}', "holds no bars"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_input_gets_one_message_and_leaves_out_whole(name, run_cli, tmp_path):
    HOLED.write_csv("good.csv")
    run_cli("diagnose", "good.csv", "--calendar", "XNYS", "--out", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    content, message = BAD_FILES[name]
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = run_cli("diagnose", name, "--calendar", "XNYS", "--out", "out")
    assert (done.status, done.out, done.err.count("\n"), name in done.err) == (2, "", 2, True)
    assert pl.Series([done.err]).str.contains(f"(?s)({message}).*\nFix: ").item()
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")} == before
    assert not list(tmp_path.glob(".*"))


def test_the_summary_says_what_was_assumed_and_what_is_missing(run_cli):
    naive(HOLED).with_columns(symbol=pl.lit("[red]<img src=x onerror=alert(1)>\x1b[2J")).write_csv(
        "bars.csv"
    )
    done = run_cli("diagnose", "bars.csv", "--calendar", "XNYS")
    assert done.out.startswith("No loss stands out.")
    assert "Slots: 3 of 390 expected bars are missing" in done.out
    assert "2024-03-05 10:00-10:02  [red]<img src=x onerror=alert(1)>\\x1b[2J  2" in done.out
    assert "America/New_York, for stamps without one" in done.out
    assert "--reference-bars" in done.out and "--heartbeats" not in done.out
    assert done.err == ""


def test_every_setting_is_a_flag(run_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = run_cli("diagnose", "--help").out
    assert [
        name for name in Settings.model_fields if f"--{name.replace('_', '-')} " not in text
    ] == ["bars"]
