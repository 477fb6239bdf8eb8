"""Files in the making. Each lacks 10:00 and 10:01."""

import io
import zipfile
from datetime import timedelta

import gapbatch
from tests.support.making import NEW_YORK, bars, session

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
CLEAN = text("symbol," + HEADER, "SPY,{et:%F %T},{p}")
