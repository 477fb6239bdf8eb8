"""Small inputs for tests. Times without an offset are in New York."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

import gapbatch
from gapbatch.core.vocabulary import STATUS_FIELDS

NEW_YORK = ZoneInfo("America/New_York")
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = "2024-03-05"
WEEK = ["2024-03-04", "2024-03-05", "2024-03-06", "2024-03-07", "2024-03-08"]
ASSUMED = {"assume": ["no-halts", "healthy-transport"]}
STATE_FIELDS = (*STATUS_FIELDS, "activity_independent")


def at(text, zone=NEW_YORK):
    when = datetime.fromisoformat(text if len(text) > 8 else f"{DAY} {text}")
    return (when if when.tzinfo else when.replace(tzinfo=zone)).astimezone(UTC)


def stamps(start, end, every=MINUTE, without=()):
    first, dropped = at(start), set(map(at, without))
    count = -((first - at(end)) // every)
    return [first + step * every for step in range(count) if first + step * every not in dropped]


def session(day=DAY, every=MINUTE, without=(), close="16:00"):
    return stamps(f"{day} 09:30", f"{day} {close}", every, [f"{day} {t}" for t in without])


def bars(times, symbol="SPY", **columns):
    frame = pl.DataFrame({"timestamp": pl.Series(times, dtype=pl.Datetime("us", "UTC"))})
    values = {"open": 10.0, "high": 11.0, "low": 9.0, "close": 10.5, "volume": 100} | columns
    named = {} if symbol is None else {"symbol": symbol}
    return frame.with_columns(**{name: pl.lit(value) for name, value in (named | values).items()})


def naive(frame, zone="America/New_York"):
    return frame.with_columns(
        pl.col("timestamp").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    )


def evidence(*rows):
    """Rows of (layer, status, start, end), each maybe followed by a mapping of more columns."""
    records = [
        {"evidence_id": f"e{number}", "source": layer, "layer": layer, "status": status}
        | {"start": at(start), "end": end and at(end)}
        | (more[0] if more else {})
        for number, (layer, status, start, end, *more) in enumerate(rows)
    ]
    return pl.DataFrame(records, infer_schema_length=None)


def counts(summary, key="slots"):
    """The counts that are not zero, apart from present bars."""
    found = summary if isinstance(summary, dict) else summary.summary()
    return {name: count for name, count in found[key].items() if count and name != "present"}


def totals(result):
    summary = result if isinstance(result, dict) else result.summary()
    return summary["expected"], summary["missing"]


def runs(result, *columns):
    """Each diagnosis as (start in New York, slots, class), then any further columns."""
    start = pl.col("start").dt.convert_time_zone("America/New_York").dt.to_string("%H:%M")
    rows = result.diagnoses.sort("instrument", "start")
    return rows.select(start, "slot_count", "classification", *columns).collect().rows()


def xnys(frame, **settings):
    return gapbatch.diagnose(frame, calendar="XNYS", **settings)


def empty(calendar, first, last=None, size="1m", **settings):
    return gapbatch.diagnose(
        calendar=calendar, start=first, end=last or first, bar_size=size, instrument="X", **settings
    )


WEEK_OF_BARS = [when for day in WEEK for when in session(day)]
HOLED = bars(session(without=["10:00", "10:01", "15:59"]))
