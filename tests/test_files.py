"""Containers, vendor layouts and files as people save them. Each lacks 10:00 and 10:01."""

import gzip
import io
import json
import zipfile
from datetime import date, timedelta

import databento_dbn as dbn
import polars as pl
import pyarrow as pa
import pytest
from making import DAY, NEW_YORK, at, bars, counts, runs, session, stamps, totals

import gapbatch
from gapbatch import InputError
from gapbatch.bars.naming import name_from_path
from gapbatch.core import limits
from gapbatch.sources import streams

TIMES = session("2024-03-15", without=["10:00", "10:01"])
FRAME = bars(TIMES)
HOLE = [("10:00", 2, "unknown")]
HEADER = "time,open,high,low,close,volume"
PRICES = "10,11,9,10.5,100"


def text(header, row, times=TIMES):
    def fields(utc):
        seconds, local = int(utc.timestamp()), utc.astimezone(NEW_YORK)
        since_midnight = (local.hour * 60 + local.minute) * 60_000
        ends = {"utc_end": utc + timedelta(minutes=1), "et_end": local + timedelta(minutes=1)}
        return {
            "utc": utc,
            "et": local,
            "s": seconds,
            "day_ms": since_midnight,
            "serial": 45366 + since_midnight / 86_400_000,
            "p": PRICES,
        } | ends

    return (
        "\n".join([*filter(None, [header]), *(row.format(**fields(when)) for when in times)]) + "\n"
    )


def read(tmp_path, name, content, **settings):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return gapbatch.diagnose(path, **({"calendar": "XNYS"} | settings))


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return buffer.getvalue()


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


LAYOUTS = {
    "polygon": (
        "ticker,volume,open,close,high,low,window_start,transactions",
        "SPY,5,10,10,11,9,{s}000000000,1",
        {},
    ),
    "alpaca": ("t,o,h,l,c,v,n,vw", "{utc:%FT%TZ},{p},1,10", {}),
    "databento": (
        "ts_event,rtype,publisher_id,instrument_id,open,high,low,close,volume,symbol",
        "{utc:%FT%T}.000000000Z,33,1,7,{p},SPY",
        {},
    ),
    "binance": (
        "open_time,open,high,low,close,volume,close_time,quote_volume",
        "{s}000,{p},{s}999,1",
        {},
    ),
    "binance without header": ("", "{s}000000,{p},{s}999999,1,1,1,1,0", {}),
    "yfinance": ("Datetime,Open,High,Low,Close,Volume,Dividends,Stock Splits", "{et},{p},0,0", {}),
    "yfinance, three rows": (
        "Price,Open,High,Low,Close,Volume\nTicker,SPY,SPY,SPY,SPY,SPY\nDatetime,,,,,",
        "{utc},{p}",
        {},
    ),
    "ibkr": (
        "date,open,high,low,close,volume,average,barCount",
        "{et:%Y%m%d  %T} US/Eastern,{p},10,1",
        {},
    ),
    "lean hourly": ("", "{et:%Y%m%d %H:%M},{p}", {}),
    "metatrader 5": (
        "<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<TICKVOL>,<VOL>",
        "{utc:%Y.%m.%d,%T},{p},0",
        {"timezone": "UTC"},
    ),
    "metatrader 4": ("", "{utc:%Y.%m.%d,%H:%M},{p}", {"timezone": "+00:00"}),
    "ninjatrader": ("", "{utc_end:%Y%m%d %H%M%S};10;11;9;10;5", {"format": "NinjaTrader"}),
    "histdata": ("", "{et:%Y%m%d %H%M%S};10;11;9;10;0", {"format": "histdata"}),
    "dukascopy": ("Gmt time,Open,High,Low,Close,Volume", "{utc:%d.%m.%Y %T}.000,{p}", {}),
    "dukascopy, local": (
        "Local time,Open,High,Low,Close,Volume",
        "{et:%d.%m.%Y %T}.000 GMT{et:%z},{p}",
        {},
    ),
    "firstrate": ("", "{et:%F %T},{p}", {}),
    "kibot": ("", "{et:%m/%d/%Y,%H:%M},{p}", {}),
    "tradingview": ("time,open,high,low,close,Volume,Plot", "{s},{p},NaN", {}),
    "alpha vantage": (
        "timestamp,open,high,low,close,volume",
        "{et_end:%F %T},{p}",
        {"label": "close"},
    ),
    "futu": (
        "code,time_key,open,high,low,close,volume,last_close",
        "US.SPY,{et_end:%F %T},{p},99",
        {},
    ),
    "metastock": (
        "<TICKER>,<DTYYYYMMDD>,<TIME>,<CLOSE>",
        "SPY,{et:%Y%m%d},{et.hour}{et:%M%S},10",
        {},
    ),
    "words": ("bar_start_ts,openPrice,highPrice,lowPrice,closePrice,Vol", "{s}.0,{p}", {}),
    "a zone in the header": ("timestamp_utc,close", "{utc:%F %T},10", {}),
    "only an end": ("close_time,close", "{utc:%FT%H:%M}:59.999Z,10", {}),
    "named columns": (
        "when,who,last px",
        "{s},SPY,1",
        {"column": ["timestamp=when", "symbol=who"]},
    ),
    "month first": (HEADER, "{et.month}/{et.day}/{et:%Y %I:%M %p},{p}", {}),
    "day first": (HEADER, "{et:%d/%m/%y %H:%M},{p}", {}),
    "month names": (HEADER, "{et:%d %b %Y %T},{p}", {}),
    "year and slashes": (HEADER, "{et:%Y/%m/%d %T},{p}", {}),
    "compact": (HEADER, "{et:%Y%m%d%H%M},{p}", {}),
    "spreadsheet serials": (HEADER, "{serial:.8f},{p}", {}),
    "decimal commas": (HEADER.replace(",", ";"), "{et:%F %T};999,5;1.001,25;999;1.000,5;1.200", {}),
    "thousands commas": (HEADER, '{et:%F %T},999.5,"1,001.25",999,"1,000.5","1,200"', {}),
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("order", [1, -1])
def test_layouts(tmp_path, name, order):
    header, row, settings = LAYOUTS[name]
    result = read(tmp_path, "SPY.csv", text(header, row, TIMES[::order]), **settings)
    assert (runs(result), counts(result, "anomalies")) == (HOLE, {})


CLEAN = text("symbol," + HEADER, "SPY,{et:%F %T},{p}")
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
        (CLEAN + "Total,,,,,,38800\n", "data row 389: found an empty cell"),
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


def test_tickers_that_look_like_numbers_or_blanks_stay_tickers(tmp_path):
    content = CLEAN.replace("SPY", "0700") + CLEAN.replace("SPY", "NA").partition("\n")[2]
    assert read(tmp_path, "x.csv", content).coverage.collect()["instrument"].to_list() == [
        "0700",
        "NA",
    ]


def test_lean_equities_and_futures(tmp_path):
    equity = zipped(**{"20240315_spy_minute_trade": text("", "{day_ms},{p}")})
    assert runs(read(tmp_path, "spy/20240315_trade.zip", equity), "instrument") == [
        (*HOLE[0], "spy")
    ]
    in_utc = "\n".join(f"{(when.hour * 60 + when.minute) * 60_000},{PRICES}" for when in TIMES)
    futures = zipped(
        **{f"20240315_es_minute_trade_{month}": in_utc for month in ("202406", "202409")}
    )
    assert runs(read(tmp_path, "es/20240315_trade.zip", futures), "instrument") == [
        (*HOLE[0], "es_202406"),
        (*HOLE[0], "es_202409"),
    ]


@pytest.mark.parametrize("wide", [False, True])
def test_daily_rows_that_are_absent_or_all_nan(tmp_path, wide):
    days = {"2026-07-23": "1,2", "2026-07-27": "1,2", "2026-07-28": ",2", "2026-07-29": "1,2"}
    header = "Price,Close,Close\nTicker,A,B\nDate,," if wide else "Date,Close,Dividends"
    result = read(
        tmp_path, "A.csv", "\n".join([header, *(f"{day},{cells}" for day, cells in days.items())])
    )
    assert result.coverage.filter(instrument="A").select(pl.sum("missing")).collect().item() == 2


def test_many_tickers_in_a_pandas_frame():
    wide = (
        pl.concat([FRAME, bars(session("2024-03-15"), "QQQ")])
        .to_pandas()
        .pivot(index="timestamp", columns="symbol")
    )
    for frame in (wide, wide.swaplevel(axis=1)):
        assert runs(gapbatch.diagnose(frame, calendar="XNYS"), "instrument") == [(*HOLE[0], "SPY")]


def test_files_that_join_up_are_one_series(tmp_path):
    parts = {"head": ("09:30", "11:00"), "middle": ("11:00", "13:00"), "tail": ("13:00", "16:00")}
    for name, span in parts.items():
        bars(stamps(*span), None).write_csv(tmp_path / f"{name}.csv")
    assert totals(gapbatch.diagnose(tmp_path, calendar="XNYS", instrument="SPY")) == (390, 0)
    window = {"start": at("11:00"), "end": at("13:00")}
    assert totals(gapbatch.diagnose(tmp_path / "middle.csv", calendar="XNYS", **window)) == (120, 0)


def test_one_instrument_picks_its_own_file_from_a_folder(tmp_path):
    bars(session(), None).write_csv(tmp_path / "QQQ.csv")
    bars(session(without=["10:00"]), None).write_csv(tmp_path / "spy.csv")
    assert runs(
        gapbatch.diagnose(tmp_path, calendar="XNYS", instrument="SPY", start=DAY), "instrument"
    ) == [("10:00", 1, "unknown", "SPY")]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("data/BTCUSDT-1h-2023-03.zip/BTCUSDT-1h-2023-03.csv", "BTCUSDT"),
        ("AAPL/1m/2024.parquet", "AAPL"),
        ("AAPL/2024/03/05.csv.gz", "AAPL"),
        ("AAPL/date=2024-03-05/part-0001.snappy.parquet", "AAPL"),
        ("x/DAT_ASCII_EURUSD_M1_202403.csv", "EURUSD"),
        ("x/XRP_ETH-trades.feather", "XRP_ETH"),
        ("x/BRK.B_2024.csv", "BRK.B"),
        ("x/2002.csv", "2002"),
        ("x/0700.csv", "0700"),
        ("x/3M.csv", "3M"),
        ("x/BAR.csv", "BAR"),
        ("AAPL/prices.csv", "AAPL"),
        ("x/AAPL_full_1min_adjsplitdiv.txt", "AAPL"),
        ("x/EURUSD_M5_202403070000_202403082355.csv", "EURUSD"),
        ("x/EURUSD_Candlestick_5_M_BID_07.03.2024-08.03.2024.csv", "EURUSD_BID"),
        ("x/NASDAQ_AAPL, 5_a1b2c (1).csv", "NASDAQ_AAPL"),
        ("x/extended_intraday_IBM_5min_year1month1.csv", "IBM"),
        ("x/AAPL_2024Q1.csv", "AAPL"),
    ],
)
def test_names_from_paths(path, name):
    assert name_from_path(path, 2024) == name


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


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,open,high,low,close,volume,average,barCount", "{et},10,11,9,10,-1,-1,-1"),
        (HEADER, "{et},10,11,9,11.000000000000002,5"),
        ("Local time,Close", "{utc:%d.%m.%Y %T}.000 GMT+0,10"),
        ("", "{et:%F %T},{p},77"),
        ("", "{et:%Y.%m.%d %H:%M},{p},0"),
        ("T,S,t,c", "b,SPY,{s},10"),
        ("Ticker,SPY,SPY\nPrice,Open,Close\nDatetime,,", "{et},10,10"),
    ],
)
def test_vendors_quirks_are_no_gaps(tmp_path, header, row):
    assert runs(read(tmp_path, "SPY.csv", text(header, row))) == HOLE


def test_a_column_of_closes_for_each_ticker():
    closes = pl.DataFrame({"Datetime": session("2024-03-15"), "C": 1.0, "AAPL": 1.0})
    frame = closes.with_columns(MSFT=pl.when(pl.col("Datetime").is_in(TIMES)).then(2.0))
    assert runs(gapbatch.diagnose(frame, calendar="XNYS"), "instrument") == [(*HOLE[0], "MSFT")]


def test_different_instruments_under_one_name_stop_the_run(tmp_path):
    bars(session(), None).write_csv(tmp_path / "AAPL.csv")
    bars(session(), None, close=9.5).write_csv(tmp_path / "MSFT.csv")
    with pytest.raises(InputError, match="seem to have been given one name"):
        gapbatch.diagnose(tmp_path, calendar="XNYS", instrument="TSLA")


def test_one_instrument_of_another_bar_size_stops_the_run():
    frame = pl.concat([bars(session()), bars(session(every=timedelta(minutes=5)), "QQQ")])
    with pytest.raises(InputError, match="QQQ has 5m bars"):
        gapbatch.diagnose(frame, calendar="XNYS")


def test_a_download_s_other_files_are_skipped_and_unknown_ones_named(tmp_path):
    bars(session()[:99], "spy").write_csv(tmp_path / "a.csv")
    bars(session()[99:]).write_csv(tmp_path / "b.csv")
    (tmp_path / "condition.json").write_text('[{"date": "2024-03-05"}]')
    (tmp_path / "QQQ.xlsx").touch()
    summary = gapbatch.diagnose(tmp_path, calendar="XNYS").summary()
    assert (totals(summary), summary["notes"][0].endswith("QQQ.xlsx.")) == ((390, 0), True)


def test_a_close_labelling_vendor_s_daily_bars_keep_their_dates():
    frame = pl.DataFrame(
        {"code": "HK.00700", "time_key": [f"2024-03-0{day} 00:00:00" for day in (5, 6, 7, 8)]}
    )
    assert totals(gapbatch.diagnose(frame, calendar="XHKG", start=DAY, end="2024-03-08")) == (4, 0)


def test_full_width_tickers_match_plain_ones():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "SPY")
    mixed = pl.concat([bars(TIMES[:99], wide), bars(TIMES[99:])])
    universe = pl.DataFrame({"instrument": [wide]})
    result = gapbatch.diagnose(mixed, calendar="XNYS", universe=universe)
    assert result.coverage.select("instrument", "missing").collect().rows() == [("SPY", 2)]
