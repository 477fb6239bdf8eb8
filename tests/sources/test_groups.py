"""However rows are spread over files and chunks, the result is the same and errors name the row."""

import random

import polars as pl
import pytest

from gapbatch import InputError
from gapbatch.bars import run_search
from gapbatch.sources import groups, streams
from tests.support.making import DAY, at, bars, naive, runs, session, xnys

HOLES = {"AAA": ["10:00", "10:01"], "BBB": ["12:00"], "CCC": ["15:59"]}
MARKET = pl.concat(bars(session(without=holes), symbol) for symbol, holes in HOLES.items())
MISSING = [("10:00", 2, "unknown"), ("12:00", 1, "unknown"), ("15:59", 1, "unknown")]


def write(frame, path):
    getattr(frame, f"write_{path.suffix[1:]}")(path)


def write_all(frames, folder, kind):
    for number, frame in enumerate(frames):
        write(frame, folder / f"{number:02}.{kind}")


def tables(source):
    result = xnys(source, as_of="2024-03-08")
    names = ("diagnoses", "coverage", "anomalies", "gaps")
    return {name: sorted(result.table(name).collect().rows(), key=repr) for name in names}


def spelt(frame, form):
    return naive(frame).with_columns(pl.col("timestamp").dt.to_string(form))


def with_cell(frame, column, row, text):
    """The column as text, with one cell replaced."""
    return frame.with_columns(frame[column].cast(pl.String).scatter(row, text))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(groups, "STREAMED_ROWS", 100)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 5000)


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    "limits", [{}, {"GROUP_FILES": 7}, {"GROUP_BYTES": 0}, {"STREAMED_ROWS": 100}], ids=str
)
def test_many_small_files_give_the_same_tables_as_one(kind, limits, tmp_path, monkeypatch):
    write(MARKET, whole := tmp_path / f"whole.{kind}")
    expected = tables(whole)
    whole.unlink()
    for name, value in limits.items():
        monkeypatch.setattr(groups, name, value)
    write_all(MARKET.iter_slices(40), tmp_path, kind)
    assert runs(xnys(tmp_path)) == MISSING
    assert tables(tmp_path) == expected


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_files_read_together_keep_their_own_names(kind, tmp_path):
    for (symbol,), frame in MARKET.group_by("symbol"):
        write(frame.drop("symbol"), tmp_path / f"{symbol}.{kind}")
    assert xnys(tmp_path).coverage.select("instrument", "missing").collect().rows() == [
        ("AAA", 2),
        ("BBB", 1),
        ("CCC", 1),
    ]


@pytest.mark.parametrize("idle", ["A", "AB", "Z"])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_file_without_rows_shifts_no_name_to_the_next(kind, idle, tmp_path):
    write(MARKET.clear().drop("symbol"), tmp_path / f"{idle}.{kind}")
    for (symbol,), frame in MARKET.group_by("symbol"):
        write(frame.drop("symbol"), tmp_path / f"{symbol}.{kind}")
    missing = dict(xnys(tmp_path).coverage.select("instrument", "missing").collect().rows())
    assert missing == {"AAA": 2, "BBB": 1, "CCC": 1, idle: 390}


def test_a_small_file_that_is_damaged_within_is_named_among_its_neighbours(tmp_path):
    write_all(MARKET.iter_slices(400), tmp_path, "parquet")
    content = (damaged := tmp_path / "01.parquet").read_bytes()
    damaged.write_bytes(content[:4] + bytes(300) + content[304:])
    with pytest.raises(InputError, match=r"01\.parquet cannot be read"):
        xnys(tmp_path)


CHANGES = {
    "fewer columns": lambda frame: frame.select("symbol", "timestamp"),
    "more columns": lambda frame: frame.with_columns(vwap=10.2),
    "another order": lambda frame: frame.select(reversed(frame.columns)),
    "other names": lambda frame: frame.rename({"symbol": "ticker", "timestamp": "time"}),
    "other types": lambda frame: frame.cast({"volume": pl.Float64, "close": pl.Float32}),
    "nanoseconds": lambda frame: frame.with_columns(pl.col("timestamp").dt.cast_time_unit("ns")),
}


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
@pytest.mark.parametrize("odd_one", [0, 1])
@pytest.mark.parametrize("change", CHANGES)
def test_files_of_one_folder_may_differ_in_their_columns(change, odd_one, kind, tmp_path):
    frames = MARKET.partition_by("symbol")
    frames[odd_one] = CHANGES[change](frames[odd_one])
    write_all(frames, tmp_path, kind)
    assert runs(xnys(tmp_path)) == MISSING


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_a_column_that_only_a_later_file_has_is_read(kind, tmp_path):
    first, second, _ = MARKET.partition_by("symbol")
    broken = second.with_columns(second["volume"].scatter(0, -1))
    write_all([first.drop("volume"), broken], tmp_path, kind)
    assert xnys(tmp_path).anomalies.select("instrument", "start", "kind").collect().rows() == [
        ("BBB", at("09:30"), "invalid")
    ]


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    "forms",
    [
        ("%F %T", "%FT%T", "%Y%m%d %H:%M"),
        ("%d/%m/%Y %R", "%m/%d/%Y %R", "%d.%m.%Y %R"),
        ("%F %T", "%FT%T-04:00", "%F %T"),
    ],
)
def test_files_of_one_folder_may_spell_dates_differently(forms, kind, tmp_path):
    frames = (bars(session("2024-03-15", without=holes), name) for name, holes in HOLES.items())
    write_all(map(spelt, frames, forms), tmp_path, kind)
    assert runs(xnys(tmp_path)) == MISSING


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_files_of_one_folder_may_count_from_the_epoch_in_different_units(kind, tmp_path):
    frames = zip(MARKET.partition_by("symbol"), ("s", "ms", "ns"), strict=True)
    write_all((f.with_columns(pl.col("timestamp").dt.epoch(u)) for f, u in frames), tmp_path, kind)
    assert runs(xnys(tmp_path)) == MISSING


def test_one_file_s_date_order_is_not_lent_to_another(tmp_path):
    days = (bars(session(day)) for day in ("2024-03-15", DAY))
    write_all((spelt(frame, "%d/%m/%Y %R") for frame in days), tmp_path, "csv")
    with pytest.raises(InputError, match=r"(?s)01\.csv.*--date-order"):
        xnys(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
@pytest.mark.parametrize("column", ["timestamp", "close"])
@pytest.mark.parametrize("number", [0, 17, 29])
def test_an_error_in_one_of_many_files_names_its_file_row_and_column(
    number, column, kind, tmp_path
):
    frames = list(spelt(MARKET, "%F %T").cast({"close": pl.String}).iter_slices(40))
    frames[number] = with_cell(frames[number], column, 4, "soon")
    write_all(frames, tmp_path, kind)
    message = rf"{number:02}\.{kind}: column '{column}', data row 5: found 'soon'"
    with pytest.raises(InputError, match=message):
        xnys(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("column", ["timestamp", "close"])
@pytest.mark.parametrize("row", [100, 101, 777, 1166])
def test_an_error_in_a_later_chunk_names_its_row_in_the_file(
    row, column, kind, tmp_path, small_chunks
):
    write(with_cell(spelt(MARKET, "%F %T"), column, row - 1, "soon"), tmp_path / f"large.{kind}")
    message = rf"large\.{kind}: column '{column}', data row {row}: found 'soon'"
    with pytest.raises(InputError, match=message):
        xnys(tmp_path)


def shuffled(frame):
    return frame[random.Random(0).sample(range(frame.height), frame.height)]


ORDERS = {
    "by time": lambda frame: frame.sort("timestamp", "symbol"),
    "backwards": lambda frame: frame.reverse(),
    "shuffled": shuffled,
}


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_rows_changes_nothing(order, in_chunks, kind, tmp_path, request, monkeypatch):
    odd = [bars([at("11:00")], "AAA"), bars([at("12:00")], "BBB", volume=-1)]
    frame = pl.concat([MARKET, *odd]).sort("symbol", "timestamp")
    write(frame, path := tmp_path / f"bars.{kind}")
    expected = tables(path)
    if in_chunks:
        request.getfixturevalue("small_chunks")
        monkeypatch.setattr(run_search, "_RUNS_AT_ONCE", 30)
    write(ORDERS[order](frame), path)
    assert runs(xnys(path)) == MISSING
    assert tables(path) == expected
