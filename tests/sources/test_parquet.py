import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gapbatch.sources.footers import read_footer
from tests.support.making import HOLED, bars, naive, runs, session, totals, xnys

MISSING = [("10:00", 2, "unknown"), ("15:59", 1, "unknown")]


def at_offset(frame, offset):
    table = frame.to_arrow()
    return table.set_column(0, "timestamp", table["timestamp"].cast(pa.timestamp("us", offset)))


@pytest.mark.parametrize("offset", ["+05:30", "-03:00", "+00:00"])
@pytest.mark.parametrize("rows_per_file", [100, 400])
def test_stamps_with_a_fixed_offset(offset, rows_per_file, tmp_path):
    for number, frame in enumerate(HOLED.iter_slices(rows_per_file)):
        pq.write_table(at_offset(frame, offset), tmp_path / f"{number}.parquet")
    assert runs(xnys(tmp_path)) == MISSING


@pytest.mark.parametrize("convert", [pa.table, pa.Table.to_pandas], ids=["arrow", "pandas"])
def test_a_frame_with_such_stamps_reads_as_its_file_does(convert):
    assert runs(xnys(convert(at_offset(HOLED, "+05:30")))) == MISSING


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_files_with_and_without_a_zone_are_each_read_their_own_way(names, tmp_path):
    bars(session(), "SPY").write_parquet(tmp_path / f"{names[0]}.parquet")
    naive(bars(session(), "QQQ")).write_parquet(tmp_path / f"{names[1]}.parquet")
    assert totals(xnys(tmp_path)) == (780, 0)


@pytest.mark.parametrize("name", ["a[1].parquet", "a*.parquet", "a=b c%20.parquet"])
def test_a_file_s_name_is_not_a_pattern(name, tmp_path):
    HOLED.write_parquet(tmp_path / name)
    assert runs(xnys(tmp_path)) == MISSING


@pytest.mark.parametrize(
    "extras",
    [
        [("x", pa.int8()), ("x", pa.int8())],
        [("huge", pa.decimal256(50, 4))],
        [("views", pa.list_view(pa.int8()))],
    ],
    ids=["repeated name", "decimal256", "list_view"],
)
def test_an_unused_column_may_be_of_any_type(extras, tmp_path, capfd):
    table = HOLED.to_arrow()
    for name, kind in extras:
        table = table.append_column(name, pa.nulls(len(table), kind))
    pq.write_table(table, tmp_path / "bars.parquet")
    assert (runs(xnys(tmp_path)), capfd.readouterr().err) == (MISSING, "")


def test_an_unused_interval_column(tmp_path, capfd):
    table = HOLED.to_arrow().append_column("span", pa.nulls(len(HOLED), pa.binary(12)))
    path = tmp_path / "bars.parquet"
    pq.write_table(table, path, store_schema=False)
    # pyarrow writes no INTERVAL, so the footer's column gets that converted type by hand.
    marked = path.read_bytes().replace(b"\x18\x04span\x00", b"\x18\x04span\x25\x2a\x00")
    length = int.from_bytes(marked[-8:-4], "little") + 2
    path.write_bytes(marked[:-8] + length.to_bytes(4, "little") + b"PAR1")
    assert pq.ParquetFile(path).schema.column(7).converted_type == "INTERVAL"
    assert (runs(xnys(tmp_path)), capfd.readouterr().err) == (MISSING, "")


def test_spark_s_int96_stamps_are_in_utc(tmp_path):
    table = HOLED.to_arrow()
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(tmp_path / "bars.parquet", table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.1"})
    assert runs(xnys(tmp_path)) == MISSING


@pytest.mark.parametrize("rows", [0, 1, 63, 64, 8191, 8192, 1_100_000])
@pytest.mark.parametrize("use_pyarrow", [False, True])
def test_the_footer_gives_the_count_of_rows(rows, use_pyarrow, tmp_path):
    frame = pl.select(flag=pl.repeat(True, rows), nested=pl.repeat([1], rows))
    frame.write_parquet(path := tmp_path / "a.parquet", use_pyarrow=use_pyarrow)
    assert read_footer(str(path))[1] == rows
