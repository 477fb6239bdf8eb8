"""Bars in each kind of file. Each function fills a folder, and says what it holds."""

import gzip
import json
from pathlib import Path

import polars as pl

from benchmarks.sessions import SECOND
from benchmarks.suite.market import INSTRUMENTS, counted, sessions, vendor_bars

_NEW_YORK_TEXT = pl.col("time").dt.convert_time_zone("America/New_York").dt.to_string("%F %T")


def _all_bars(instruments: int) -> pl.DataFrame:
    return pl.concat(vendor_bars(instruments))


def parquet(folder: Path, scale: int) -> str:
    days = list(vendor_bars(INSTRUMENTS * scale))
    for number, bars in enumerate(days):
        bars.write_parquet(folder / f"{number:03}.parquet")
    return f"{counted(sum(map(len, days)), 'bars')} in {len(days)} files"


def csv(folder: Path, scale: int) -> str:
    bars = _all_bars(INSTRUMENTS * scale)
    bars.with_columns(_NEW_YORK_TEXT).write_csv(folder / "bars.csv", float_precision=2)
    return f"{counted(len(bars), 'bars')} in one CSV file"


def compressed(folder: Path, scale: int) -> str:
    days = list(vendor_bars(INSTRUMENTS * scale))
    for number, bars in enumerate(days):
        text = bars.with_columns(pl.col("time").dt.epoch("ns")).write_csv(float_precision=2)
        (folder / f"{number:03}.csv.gz").write_bytes(gzip.compress(text.encode(), 3))
    return f"{counted(sum(map(len, days)), 'bars')} in {len(days)} gzipped CSV files"


def shuffled(folder: Path, scale: int) -> str:
    bars = _all_bars(INSTRUMENTS * scale).sample(fraction=1, shuffle=True, seed=1)
    bars.write_parquet(folder / "bars.parquet")
    return f"{counted(len(bars), 'bars')} in random order"


def small_files(folder: Path, scale: int, suffix: str = "parquet") -> str:
    days = list(vendor_bars(INSTRUMENTS * scale, sessions()[:5]))
    for number, bars in enumerate(days):
        for (name,), rows in bars.group_by("ticker"):
            (folder / name).mkdir(exist_ok=True)
            getattr(rows, f"write_{suffix}")(folder / name / f"{number}.{suffix}")
    files = INSTRUMENTS * scale * len(days)
    return f"{counted(sum(map(len, days)), 'bars')} in {files:,} files"


def small_csv_files(folder: Path, scale: int) -> str:
    return small_files(folder, scale, "csv")


def one_second(folder: Path, scale: int) -> str:
    (bars,) = vendor_bars(INSTRUMENTS * scale, sessions()[:1], SECOND)
    bars.write_parquet(folder / "bars.parquet")
    return f"{counted(len(bars), 'one-second bars')} of one session"


def duplicates(folder: Path, scale: int) -> str:
    days = list(vendor_bars(INSTRUMENTS * scale, sessions()[:10]))
    for number, bars in enumerate(days):
        for copy in "ab":
            bars.write_parquet(folder / f"{number:03}{copy}.parquet")
    return f"{counted(sum(map(len, days)), 'bars')}, each twice"


def delta(folder: Path, scale: int) -> str:
    days = list(vendor_bars(INSTRUMENTS * scale))
    for bars in days:
        bars.write_delta(folder, mode="append")
    return f"{counted(sum(map(len, days)), 'bars')} in {len(days)} commits"


def workbook(folder: Path, scale: int) -> str:
    bars = _all_bars(2 * scale)
    as_excel_has_it = pl.col("time").dt.convert_time_zone("America/New_York")
    bars.with_columns(as_excel_has_it.dt.replace_time_zone(None)).write_excel(folder / "bars.xlsx")
    return f"{counted(len(bars), 'bars')} in one sheet"


def json_replies(folder: Path, scale: int) -> str:
    """A reply for each instrument, laid out as Massive's are."""
    bars = _all_bars(10 * scale)
    for (name,), rows in bars.group_by("ticker"):
        results = rows.select(
            t=pl.col("time").dt.epoch("ms"), o="open", h="high", l="low", c="close", v="volume"
        )
        reply = {"ticker": name, "status": "OK", "results": results.to_dicts()}
        (folder / f"{name}.json").write_text(json.dumps(reply))
    return f"{counted(len(bars), 'bars')} in {10 * scale} replies"


def table_rows(folder: Path, scale: int) -> str:
    """What each database is filled with."""
    bars = _all_bars(20 * scale)
    bars.write_parquet(folder / "bars.parquet")
    return f"{counted(len(bars), 'bars')} in a table"
