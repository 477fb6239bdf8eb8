"""Containers, and files as people save them. Each lacks 10:00 and 10:01."""

import gzip
import io
import json
from datetime import date, timedelta

import databento_dbn as dbn
import pyarrow as pa
import pytest

from gapbatch import InputError
from gapbatch.core import limits
from gapbatch.sources import streams
from tests.support.files import CLEAN, FRAME, HEADER, HOLE, LAYOUTS, TIMES, read, text, zipped
from tests.support.making import NEW_YORK, runs, session, totals


def written(method, **options):
    getattr(FRAME, method)(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def as_dbn():
    day = date(2024, 3, 15)
    interval = type(
        "Interval", (), {"start_date": day, "end_date": day + timedelta(1), "symbol": "7"}
    )
    mapping = type("Mapping", (), {"raw_symbol": "SPY", "intervals": [interval]})
    nanos = [int(when.timestamp()) * 10**9 for when in TIMES]
    header = dbn.Metadata(
        "TEST",
        nanos[0],
        dbn.SType.RAW_SYMBOL,
        dbn.SType.INSTRUMENT_ID,
        dbn.Schema.OHLCV_1M,
        mappings=[mapping],
    )
    return header.encode() + b"".join(
        bytes(dbn.OHLCVMsg(0x21, 1, 7, when, 10, 11, 9, 10, 5)) for when in nanos
    )


ALPACA = [
    {"t": when.isoformat(), "o": 1, "h": 2, "l": 1, "c": 1.5, "v": 3, "n": 1, "vw": 1}
    for when in TIMES
]
MILLIS = [int(when.timestamp()) * 1000 for when in TIMES]
CONTAINERS = {
    "a.parquet": written("write_parquet", row_group_size=50),
    "a.feather": written("write_ipc", compression="zstd"),
    "a.arrow": written("write_ipc_stream"),
    "a.tsv": written("write_csv", separator="\t"),
    "a.csv.gz": gzip.compress(written("write_csv")),
    "a.csv.zst": pa.compress(written("write_csv"), "zstd", asbytes=True),
    "a.zip": zipped(morning=FRAME[:99].write_csv(), afternoon=FRAME[99:].write_csv()),
    "a.json": written("write_json"),
    "a.jsonl": written("write_ndjson"),
    "a.dbn": as_dbn(),
    "a.dbn.zst": pa.compress(as_dbn(), "zstd", asbytes=True),
    "alpaca.json": json.dumps({"bars": {"SPY": ALPACA}, "next_page_token": None}),
    "polygon.json": json.dumps(
        {
            "ticker": "SPY",
            "results": [row | {"t": ms} for row, ms in zip(ALPACA, MILLIS, strict=True)],
        }
    ),
    "SPY-1m.json": json.dumps([[ms, 1, 2, 1, 1.5, 3] for ms in MILLIS]),
    "vantage.json": json.dumps(
        {
            "Meta Data": {"2. Symbol": "SPY"},
            "Time Series (1min)": {
                f"{when.astimezone(NEW_YORK):%F %T}": {"1. open": "1", "4. close": "1"}
                for when in TIMES[::-1]
            },
        }
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(tmp_path, name):
    assert runs(read(tmp_path, name, CONTAINERS[name]), "instrument") == [(*HOLE[0], "SPY")]


SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Minute bars for SPY\nExport date: 2024-03-16\n\n" + CLEAN,
    "excel separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nSPY", "\n\n,,,,,,\n   \nSPY", 2) + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quoted": "\n".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()
    ),
    "trailing separators": CLEAN.replace("100\n", "100,\n"),
    "capitals": CLEAN.upper(),
    "files joined": CLEAN.replace(
        "\nSPY,2024-03-15 12:00", f"\nsymbol,{HEADER}\nSPY,2024-03-15 12:00"
    ),
    "mixed spellings": CLEAN.replace("2024-03-15 11:00:00", "2024-03-15T15:00:00Z").replace(
        "-03-15 12", "/03/15 12"
    ),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("block_bytes", [1000, streams.BLOCK_BYTES])
def test_files_as_people_save_them(tmp_path, monkeypatch, name, block_bytes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    assert runs(read(tmp_path, "x.CSV", SAVED[name]), "instrument") == [(*HOLE[0], "SPY")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            text(*LAYOUTS["ninjatrader"][:2]),
            "--timezone ZONE, or --format ninjatrader or --format histdata",
        ),
        (text(*LAYOUTS["metatrader 5"][:2]), "--timezone"),
        (
            text(HEADER, "{et:%m/%d/%Y %T},{p}", session()),
            "day and month could be swapped; add --date-order",
        ),
        (text(HEADER, "1.71051E+12,{p}"), "spreadsheet has rounded"),
        (text("time,Time,close", "{s},{s},1"), "could both be the timestamp column"),
        (CLEAN + "SPY,,,,,,38800\n", "data row 389: found an empty cell"),
        (CLEAN.replace("SPY", "", 1), "column 'symbol', data row 1"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "x.csv", content)


def test_a_day_above_twelve_settles_the_order_for_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    content = text(HEADER, "{et:%d/%m/%Y %T},{p}", session("2024-03-12") + session("2024-03-13"))
    assert totals(read(tmp_path, "x.csv", content)) == (780, 0)


@pytest.mark.parametrize("name", ["bomb.csv.gz", "bomb.zip"])
def test_a_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACK_FLOOR_BYTES", 1 << 20)
    content = HEADER + "\n" * (4 << 20)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        read(
            tmp_path,
            name,
            gzip.compress(content.encode()) if name.endswith("gz") else zipped(bomb=content),
        )


EPOCHS = text(HEADER, "{s},{p}").splitlines()


@pytest.mark.parametrize("odd", ["", ",,,,,", HEADER], ids=["empty", "commas", "header again"])
def test_epochs_may_have_other_lines_among_them(odd, tmp_path):
    lines = [*EPOCHS[:50], odd, *EPOCHS[50:]]
    assert runs(read(tmp_path, "a.csv", "\n".join(lines))) == HOLE


def test_a_later_epoch_may_have_a_fraction(tmp_path):
    lines = [*EPOCHS[:50], EPOCHS[50].replace(",", ".0,", 1), *EPOCHS[51:]]
    assert runs(read(tmp_path, "a.csv", "\n".join(lines))) == HOLE


def test_a_gzip_file_may_have_several_members(tmp_path):
    halves = ("\n".join([*lines, ""]).encode() for lines in (EPOCHS[:50], EPOCHS[50:]))
    assert runs(read(tmp_path, "a.csv.gz", b"".join(map(gzip.compress, halves)))) == HOLE


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed[:-200],
        lambda packed: packed[:-8] + bytes(8),
        lambda packed: packed[:10] + b"\xff" * 40 + packed[50:],
    ],
    ids=["cut short", "wrong checksum", "garbled"],
)
def test_a_damaged_gzip_file_is_named(damage, tmp_path):
    with pytest.raises(InputError, match=r"a\.csv\.gz cannot be read"):
        read(tmp_path, "a.csv.gz", damage(gzip.compress("\n".join(EPOCHS).encode())))
