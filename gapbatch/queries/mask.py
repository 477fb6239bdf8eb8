"""Joining gaps and suspect bars back to a user's own frame."""

import sys
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.bars.layouts import BAR_ROLES
from gapbatch.bars.rows import stamp_column
from gapbatch.bars.universe import fold, folded
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import day_start
from gapbatch.core import arrays, clock
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.settings import parse_length
from gapbatch.core.spans import Array
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, LEDGER_CLASSES
from gapbatch.queries import Tables, spelling_of
from gapbatch.queries.row_times import row_times, within_window
from gapbatch.sources import cells, stamps
from gapbatch.sources.cells import Place
from gapbatch.sources.containers import pieces
from gapbatch.sources.locate import locate
from gapbatch.sources.pieces import Chunk
from gapbatch.sources.roles import Vocabulary

REASONS = (*CLASSES[1:], *ANOMALY_KINDS)
_HARMLESS = ("duplicate", "outside_session")
UNTRUSTED = (
    *LEDGER_CLASSES,
    "expected_halt",
    *(kind for kind in ANOMALY_KINDS if kind not in _HARMLESS),
)
NOT_CHECKED = "not_checked"
_ROLES = ("timestamp", "date", "close_time", "index", "instrument", "feed")
# Milliseconds over a span of 1,000 years leave room for a quarter of a million series.
_TIME_BITS = 45
_TIME_ZERO = -(1 << _TIME_BITS - 1)


def _keys(series: Array, instants: Array) -> Array:
    millis = np.clip(instants // clock.MILLISECOND - _TIME_ZERO, 0, (1 << _TIME_BITS) - 1)
    keys: Array = (series.astype(np.int64) << _TIME_BITS) + millis
    return keys


def mask(
    record: Mapping[str, Any],
    tables: Tables,
    calendars: Mapping[str, Calendar],
    frame: Any,
    padding: str | timedelta,
    reasons: Iterable[str] | None,
    instrument: str | None,
) -> Any:
    wanted = list(
        UNTRUSTED if reasons is None else [reasons] if isinstance(reasons, str) else reasons
    )
    for reason in set(wanted) - set(REASONS):
        raise InputError(
            f"mask: {reason!r} is not a reason.{did_you_mean(reason, REASONS)}",
            f"choose from {', '.join(REASONS)}.",
        )
    rows = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    rows = rows.to_frame() if hasattr(rows, "to_frame") else rows
    chosen = {
        role: name
        for role, name in record["settings"]["column"].items()
        if role in _ROLES and name in getattr(rows, "columns", ())
    }
    vocabulary = Vocabulary(
        "masked frames", {role: BAR_ROLES[role] for role in _ROLES}, chosen=chosen
    )
    source = locate([rows])[0]
    if source.frame is None:
        raise InputError("mask takes a frame, not a path.", "read the file first.")
    spelt = cache(partial(spelling_of, tables))
    periods, found = None, [np.zeros(0, np.int8)]
    for piece in pieces(source, vocabulary):
        roles = vocabulary.match(piece.headers, piece.file)
        if not roles.keys() & _ROLES[:4]:
            raise vocabulary.missing(
                "timestamp", piece.headers, piece.file, "name the time column 'timestamp'."
            )
        periods = periods or _Periods(
            record,
            tables,
            calendars,
            wanted,
            clock.micros(parse_length(padding, "padding")),
            "feed" in roles,
        )
        for chunk in piece.read(list(roles.values())):
            by_role = {role: chunk[header] for role, header in roles.items()}
            if len(next(iter(by_role.values()))):
                found.append(
                    periods.reasons(
                        by_role,
                        Place(piece.file, piece.first_row),
                        instrument and spelt(instrument),
                    )
                )
    codes = np.concatenate(found)
    why = pl.Series("mask_reason", [*REASONS, NOT_CHECKED, None]).gather(codes)
    masked = _with_columns(rows, pl.Series("trusted", codes < 0), why)
    return masked.lazy() if isinstance(frame, pl.LazyFrame) else masked


def _with_columns(frame: Any, *columns: pl.Series) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(columns)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return frame.assign(**{column.name: column.to_numpy() for column in columns})
    table = pa.table(frame)
    for column in columns:
        table = table.append_column(column.name, arrays.plain_arrow(column))
    return table


class _Periods:
    """Each series' untrusted periods, keyed so that one search finds a row's."""

    def __init__(
        self,
        record: Mapping[str, Any],
        tables: Tables,
        calendars: Mapping[str, Calendar],
        wanted: list[str],
        padding: int,
        by_feed: bool,
    ) -> None:
        self._conventions, self._calendars = record["conventions"] or record["settings"], calendars
        self._window, self._ignore_zone = record["window_us"], record["settings"]["ignore_zone"]
        self._date_order = record["settings"]["date_order"]
        names = [
            folded(pl.col("instrument")).alias("key"),
            pl.col("feed") if by_feed else pl.lit("").alias("feed"),
        ]
        days = pl.col("session_date").to_physical()
        self._series = (
            tables("coverage")
            .group_by("instrument", "feed")
            .agg(pl.col("calendar_version", "bar_size").last(), first=days.min(), last=days.max())
            .with_columns(names)
            .with_columns(number=pl.struct("key", "feed").rank("dense").cast(pl.Int64))
            .collect()
        )
        parts = [
            tables(table)
            .filter(pl.col(column).is_in(wanted))
            .select(
                "instrument",
                "feed",
                pl.col("start", "end").to_physical(),
                reason=pl.col(column).cast(pl.Enum(REASONS)).to_physical(),
            )
            for table, column in (("diagnoses", "classification"), ("anomalies", "kind"))
        ]
        numbers = self._series.lazy().select("instrument", "feed", "number").unique()
        rows = (
            pl.concat(parts)
            .with_columns(names[1])
            .join(numbers, ["instrument", "feed"])
            .select("number", "start", "end", "reason")
            .collect()
        )
        number, start, end, reason = (column.to_numpy() for column in rows.get_columns())
        lo, hi = _keys(number, start - padding), _keys(number, end + padding)
        order = np.lexsort((reason, lo))
        self._lo, reach = np.append(-1, lo[order]), np.append(-1, hi[order])
        self._hi = np.maximum.accumulate(reach)
        # Where periods nest, the one that reaches furthest gives the reason.
        furthest = np.maximum.accumulate(np.where(reach == self._hi, np.arange(len(reach)), 0))
        self._reason = np.append(np.int8(-1), reason[order].astype(np.int8))[furthest]

    def reasons(self, chunk: Chunk, place: Place, instrument: str | None) -> Array:
        """An index into REASONS for each row; -1 if it is trusted."""
        role, column = stamp_column(chunk)
        parsed = stamps.parse(column, role, place, self._date_order)
        parsed = parsed._replace(naive=True) if self._ignore_zone else parsed
        member, known = self._members(chunk, len(parsed.values), instrument)
        found = np.full(len(member), len(REASONS), np.int8)
        numbers = known["number"].fill_null(0).to_numpy()
        for (version, size), group in (
            known.with_row_index().drop_nulls("number").group_by("calendar_version", "bar_size")
        ):
            calendar = self._calendars[version]
            ours = np.zeros(known.height, bool)
            ours[group["index"].to_numpy()] = True
            rows = np.flatnonzero(ours.take(member) & (parsed.values != stamps.BLANK))
            if not len(rows):
                continue
            naive = parsed.naive if isinstance(parsed.naive, bool) else parsed.naive[rows]
            zone = (
                calendar.timezone
                if parsed.dates_only
                else self._conventions["timezone"] or calendar.timezone
            )
            local = stamps.Stamps(parsed.values[rows] + parsed.dates_only * clock.DAY // 2, naive)
            closes = (
                self._conventions["label"] == "close" or role == "close_time"
            ) and not parsed.dates_only
            instants = stamps.to_utc(local, zone, role, place.keep(rows), member[rows])
            slot = clock.micros(clock.parse_duration(size))
            times = row_times(instants, slot, closes, parsed.dates_only, calendar)
            series = numbers[member[rows]]
            period = np.searchsorted(self._lo, _keys(series, times.hi - 1), "right") - 1
            start = max(self._window[0], day_start(calendar, group["first"].to_numpy().min()))
            end = min(self._window[1], day_start(calendar, group["last"].to_numpy().max() + 1))
            unmasked = np.where(within_window(times, start, end, calendar), -1, len(REASONS))
            found[rows] = np.where(
                _keys(series, times.lo) < self._hi[period], self._reason[period], unmasked
            )
        return found

    def _members(
        self, chunk: Chunk, count: int, instrument: str | None
    ) -> tuple[Array, pl.DataFrame]:
        """Each row's code, and for each code what the result knows of that series."""
        if "instrument" in chunk:
            member, names = cells.names(chunk["instrument"])
        elif instrument or self._series["key"].n_unique() == 1:
            member, names = np.zeros(count, np.int64), [instrument or self._series[0, "key"]]
        else:
            raise InputError(
                "mask: the frame has no symbol column.", "add one, or pass instrument=NAME."
            )
        codes, feeds = cells.names(chunk["feed"]) if "feed" in chunk else (0, [""])
        pairs = pl.DataFrame({"key": list(map(fold, names))}).join(
            pl.DataFrame({"feed": feeds}), how="cross", maintain_order="left_right"
        )
        known = pairs.join(
            self._series.unique("number"), ["key", "feed"], "left", maintain_order="left"
        )
        return member.astype(np.int64) * len(feeds) + codes, known
