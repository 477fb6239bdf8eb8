"""Joining gaps and suspect bars back to a user's own frame."""

import sys
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import polars as pl

from gapbatch.bars.layouts import BAR_ROLES
from gapbatch.bars.times import TIME_ROLES, Stamped, instants, time_role, with_stamps
from gapbatch.calendars.schedule import day_start
from gapbatch.core import clock, intervals
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.frames import changes, distinct
from gapbatch.core.intervals import END, START
from gapbatch.core.settings import parse_length
from gapbatch.core.symbols import folded
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, LEDGER_CLASSES
from gapbatch.queries.findings import Findings, spelling_of
from gapbatch.queries.row_times import row_times, within_window
from gapbatch.sources import cells
from gapbatch.sources.frames import Frame
from gapbatch.sources.locate import locate
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, sheet_of
from gapbatch.sources.source import HELD_ROWS

REASONS = (*CLASSES[1:], *ANOMALY_KINDS)
_HARMLESS = ("duplicate", "outside_session")
UNTRUSTED = (
    *LEDGER_CLASSES,
    "expected_halt",
    *(kind for kind in ANOMALY_KINDS if kind not in _HARMLESS),
)
NOT_CHECKED = "not_checked"
_REASON = pl.Enum([*REASONS, NOT_CHECKED])
_ROLES = (*TIME_ROLES, "instrument", "feed")


def mask(
    findings: Findings,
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
        for role, name in findings.record["settings"]["column"].items()
        if role in _ROLES and name in getattr(rows, "columns", ())
    }
    vocabulary = Vocabulary(
        "masked frames", {role: BAR_ROLES[role] for role in _ROLES}, chosen=chosen
    )
    source = locate([rows])[0]
    if not isinstance(source, Frame):
        raise InputError("mask takes a frame, not a path.", "read the file first.")
    margin = clock.micros(parse_length(padding, "padding"))
    name = instrument and spelling_of(findings.table, instrument)
    periods, found = None, [pl.Series(dtype=_REASON)]
    for chunk in source.chunks(vocabulary, HELD_ROWS):
        roles = vocabulary.match(chunk.headers, source.name)
        if not roles.keys() & set(TIME_ROLES):
            fix = "name the time column 'timestamp'."
            raise vocabulary.missing("timestamp", chunk.headers, source.name, fix)
        periods = periods or _Periods(findings, wanted, margin, "feed" in roles)
        order = findings.record["settings"]["date_order"]
        sheet = sheet_of(chunk.scan(list(roles.values())), roles, chunk, order)
        found.append(periods.reasons(sheet, name))
    why = pl.concat(found).cast(pl.String).alias("mask_reason")
    masked = _with_columns(rows, why.is_null().alias("trusted"), why)
    return masked.lazy() if isinstance(frame, pl.LazyFrame) else masked


def _with_columns(frame: Any, *columns: pl.Series) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(columns)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return frame.assign(**{column.name: column.to_numpy() for column in columns})
    import pyarrow as pa

    table = pa.table(frame)
    for column in columns:
        plain = column.to_arrow(compat_level=pl.CompatLevel.oldest())
        table = table.append_column(column.name, plain)
    return table


class _Periods:
    """What a result knows of each series, and when each is not to be trusted."""

    def __init__(self, findings: Findings, wanted: list[str], padding: int, by_feed: bool) -> None:
        self._record, self._calendars = findings.record, findings.calendars
        feed = pl.col("feed") if by_feed else pl.lit("").alias("feed")
        days = pl.col("session_date").to_physical()
        series = (
            findings.coverage.group_by("instrument", "feed")
            .agg(pl.col("calendar_version", "bar_size").last(), first=days.min(), last=days.max())
            .with_columns(feed, key=folded(pl.col("instrument")))
            .with_columns(series=pl.struct("key", "feed").rank("dense"))
            .collect()
        )
        self._series = series.unique("series")
        suspect = pl.concat(
            findings.table(table)
            .filter(pl.col(column).is_in(wanted))
            .select("instrument", feed, "start", "end", reason=pl.col(column).cast(_REASON))
            for table, column in (("diagnoses", "classification"), ("anomalies", "kind"))
        )
        numbers = series.lazy().select("instrument", "feed", "series").unique()
        padded = suspect.join(numbers, ["instrument", "feed"]).select(
            "series", START.to_physical() - padding, END.to_physical() + padding, "reason"
        )
        self._periods = _tidy(padded.collect())

    def reasons(self, sheet: Sheet, instrument: str | None) -> pl.Series:
        """Why each row is not trusted, or null if it is."""
        stamped = with_stamps(sheet, self._record["settings"]["ignore_zone"])
        rows = sheet.collect(stamped.sheet.rows).with_row_index("position")
        known, member = self._members(rows, sheet, instrument)
        rows = rows.with_columns(member=member, series=known["series"].gather(member))
        found = pl.repeat(NOT_CHECKED, rows.height, dtype=_REASON, eager=True)
        markets = known.with_row_index("member").drop_nulls("series")
        for _, market in markets.group_by("calendar_version", "bar_size"):
            ours = rows.filter(pl.col("member").is_in(market["member"].implode()))
            if (ours := ours.drop_nulls("written")).height:
                theirs = stamped._replace(sheet=sheet.with_rows(ours.lazy()))
                found = found.scatter(ours["position"], self._judged(ours, theirs, market))
        return found

    def _judged(self, rows: pl.DataFrame, stamped: Stamped, market: pl.DataFrame) -> pl.Series:
        """The reasons of rows whose series share a calendar and a bar size."""
        calendar = self._calendars[market[0, "calendar_version"]]
        conventions = self._record["conventions"] or self._record["settings"]
        stamps = instants(stamped, conventions["timezone"] or calendar.timezone, calendar.timezone)
        closes = conventions["label"] == "close" or time_role(stamped.sheet) == "close_time"
        times = row_times(
            rows.select(stamps).to_series(),
            clock.micros(clock.parse_duration(market[0, "bar_size"])),
            closes and not stamped.dates_only,
            stamped.dates_only,
            calendar,
        ).with_columns(rows["series"])
        first, last = market.select(pl.min("first"), pl.max("last")).row(0)
        start = max(self._record["window_us"][0], day_start(calendar, first))
        end = min(self._record["window_us"][1], day_start(calendar, last + 1))
        reason = self._periods["reason"].gather(
            intervals.last_touched(times, self._periods, "series")
        )
        unchecked = pl.when(~within_window(times, start, end, calendar)).then(
            pl.lit(NOT_CHECKED, _REASON)
        )
        return times.select(pl.coalesce(reason, unchecked)).to_series()

    def _members(
        self, rows: pl.DataFrame, sheet: Sheet, instrument: str | None
    ) -> tuple[pl.DataFrame, pl.Series]:
        """What the result knows of each series that the rows name, and each row's among those."""
        if not (sheet.has("instrument") or instrument or self._series["key"].n_unique() == 1):
            raise InputError(
                "mask: the frame has no symbol column.", "add one, or pass instrument=NAME."
            )
        names, member = distinct(rows, ["origin", *filter(sheet.has, ("instrument", "feed"))])
        defaults = {"instrument": instrument or self._series["key"].first(), "feed": ""}
        named = names.with_columns(
            cells.names(names[role]) if sheet.has(role) else pl.lit(default, pl.String).alias(role)
            for role, default in defaults.items()
        )
        keys = named.select("feed", key=folded(pl.col("instrument")))
        return keys.join(self._series, ["key", "feed"], "left", maintain_order="left"), member


def _tidy(periods: pl.DataFrame) -> pl.DataFrame:
    """Where periods overlap, the one that reaches furthest gives the reason."""
    ordered = intervals.tidied(periods.sort("reason"), "series").set_sorted("series")
    reach, next_start = pl.col("reach"), pl.when(~changes("series").shift(-1)).then(START.shift(-1))
    return (
        ordered.with_columns(reach=END.cum_max().over("series"))
        .select(
            "series",
            "start",
            end=pl.min_horizontal(reach, next_start),
            reason=pl.when(END == reach).then("reason").forward_fill(),
        )
        .filter(START < END)
    )
