"""The instrument of a file that has no symbol column, from its path."""

import re

_EXTENSIONS = re.compile(
    r"(?i)(\.(parquet|pq|feather|arrow|ipc|[ct]sv|tab|txt|log|jsonl?|ndjson|dbn|zip|gz|zst|snappy|zstd))+$"
)
_YEAR = r"(?:19|20)\d\d"
_DATE = rf"{_YEAR}[-_.]?(?:0[1-9]|1[0-2])(?:[-_.]?[0-3]\d)?(?:T[\d-]+)?"
_SIZE = r"\d+ ?(?:s|m|h|d|sec|min|mins|hour|day)|(?i:second|minute|hour|hourly|daily)"
_FILLER = r"(?i:bars?|trades?|aggtrades|ticks?|klines?|candles?|ohlcv?|data|full|dat_ascii)"
_PART = r"(?i:part|chunk|data)[-_.]?\d[\w-]*|[0-9a-f]{8,}(?:-[0-9a-f]+)+|0{5,}"
# Tickers such as 3M and 2002 look like sizes and years, so those go only after a name.
_ANYWHERE = re.compile(rf"(?:^|[-_. ])(?:{_PART}|{_DATE}|{_SIZE}|{_FILLER})(?=$|[-_. ])")
_AFTER_A_NAME = re.compile(rf"[-_ ](?:{_YEAR}|(?i:{_SIZE})|[MHD]\d\d?)(?=$|[-_. ])")
_LEAN_CONTRACT = re.compile(r"\d{8}_(.+?)_(?:tick|second|minute)_trade_(\d{6,8})$")
_LEAN_MEMBER = re.compile(r"(?i)\d{8}_(.+?)_(?:(?:tick|second|minute)_trade|trade_tick)$")


def name_from_path(path: str, year: int | None = None) -> str:
    """The nearest part of the path that is more than dates, bar sizes and part numbers.

    `BTCUSDT-1h-2023-03.csv` and `AAPL/1m/2024.parquet` name BTCUSDT and AAPL, so that an
    instrument's files join up. A bare number is a year only if it is the `year` of the data.
    """
    parts = [_EXTENSIONS.sub("", part) for part in re.split(r"[/\\]", path) if "=" not in part]
    if lean := _LEAN_CONTRACT.match(parts[-1]) or _LEAN_MEMBER.match(parts[-1]):
        return "_".join(lean.groups())
    for part in reversed(parts):
        name = _AFTER_A_NAME.sub("", _ANYWHERE.sub("", part)).strip("-_. ")
        if name and name != str(year) and not re.fullmatch(r"\d\d?", name):
            return name
    return parts[-1]
