"""From a piece of a file to its rows as arrays: series, instant and kind."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.bars.eligibility import CODED_ROLES, eligible
from gapbatch.bars.layouts import PRICES, VendorLayout
from gapbatch.bars.naming import name_from_path
from gapbatch.bars.reading import Columns, Reading, find_columns
from gapbatch.bars.validity import QUIET, VOID, row_kinds
from gapbatch.calendars.model import Calendar
from gapbatch.core import arrays, clock
from gapbatch.core.clock import DAY, SECOND
from gapbatch.core.spans import Array, densify
from gapbatch.sources import cells, stamps
from gapbatch.sources.cells import Place
from gapbatch.sources.delimited import data_rows
from gapbatch.sources.pieces import Chunk, Column, Piece
from gapbatch.sources.roles import says_utc
from gapbatch.sources.stamps import BLANK, Stamps

_NUMBERS = (*PRICES, "volume", "size")
_SERIES = ("venue", "feed", "instrument")


class Convention(NamedTuple):
    """How a file was read. `zone` is None where its stamps carry their own."""

    layout: str
    zone: str | None
    label: str
    named_by_path: bool = False
    trade_rules: str | None = None


class Members(NamedTuple):
    """The series in some rows. Venues and feeds are None where the file does not name them."""

    instruments: list[str]
    venues: list[str] | None = None
    feeds: list[str] | None = None


@dataclass(frozen=True)
class Rows:
    """Rows on one calendar.

    A close label is stored as its bar's last microsecond, so that a stamp always lies in its slot.
    """

    calendar: Calendar
    convention: Convention
    members: Members
    member: Array
    stamp: Array
    kind: Array | None
    values: dict[str, Array]
    available: Array | None
    # Whether rows were left out for coming after the cutoff.
    withheld: bool = False

    def take(self, rows: Array) -> "Rows":
        return replace(
            self,
            member=self.member[rows],
            stamp=self.stamp[rows],
            kind=None if self.kind is None else self.kind[rows],
            values={name: column[rows] for name, column in self.values.items()},
            available=None if self.available is None else self.available[rows],
        )


def read_rows(piece: Piece, reading: Reading, with_values: bool = False) -> Iterator[Rows]:
    """Rows that were knowable at the cutoff. `with_values` keeps prices and volume."""
    if not piece.headers:
        return
    groups = find_columns(piece, reading)
    for roles, _ in groups:
        if "volume" in roles and not with_values and piece.all_positive(roles["volume"]):
            del roles["volume"]
    wanted = {header: role for group in groups for role, header in group.roles.items()}
    numbers = [header for header, role in wanted.items() if role in _NUMBERS]
    labels = [header for header, role in wanted.items() if role in (*_SERIES, *CODED_ROLES)]
    first_row = piece.first_row
    for chunk in piece.read(list(wanted), numbers, labels):
        for group in groups if len(next(iter(chunk.values()))) else ():
            by_role = {role: chunk[header] for role, header in group.roles.items()}
            for rows in _chunk_rows(by_role, group, piece, reading, Place(piece.file, first_row)):
                yield _knowable(rows if with_values else replace(rows, values={}), reading)
        first_row += len(next(iter(chunk.values())))


def _chunk_rows(
    chunk: Chunk, group: Columns, piece: Piece, reading: Reading, place: Place
) -> Iterator[Rows]:
    role, column = stamp_column(chunk)
    header = group.roles[role]
    if isinstance(column, pl.Series) and column.dtype == pl.String:
        kept = data_rows(chunk, role, header)
        if kept is not None:
            chunk = {name: arrays.to_series(cells_).gather(kept) for name, cells_ in chunk.items()}
            column, place = column.gather(kept), place.keep(kept)
        if not len(column):
            return
    is_text = isinstance(column, pl.Series) and column.dtype == pl.String
    layout = reading.layout(piece, str(column[0]) if is_text else "")
    if not layout.timezone and says_utc(header):
        layout = layout._replace(timezone="UTC")
    parsed = _parse_stamps(column, header, layout, piece, reading, place)
    if reading.settings.ignore_zone and reading.purpose == "bars":
        parsed = parsed._replace(naive=True)
    stamps.require_plausible(parsed.values, header, place, blanks_allowed=False)
    values = {
        r: cells.numbers(chunk[r], group.roles[r], place) for r in _NUMBERS[:-1] if r in chunk
    }
    if layout.no_volume is not None and "volume" in values:
        values["volume"] = np.where(values["volume"] == layout.no_volume, np.nan, values["volume"])
    kinds, rules = row_kinds(values) if values else None, None
    if reading.purpose == "trades":
        able, rules = eligible(chunk, len(parsed.values), layout.name, reading.settings, place)
        kinds = None if able.all() else (~able).astype(np.uint8) * QUIET
    member, members, by_path = _members(chunk, group, piece, reading, parsed, place)
    label = "close" if role == "close_time" else reading.label or layout.label or "open"
    # A vendor that labels intraday bars by their close still labels daily ones by their date.
    if parsed.dates_only or (
        label == layout.label and not reading.label and not (parsed.values % DAY).any()
    ):
        label = "open"
    available = None
    if "available_at" in chunk:
        available = stamps.parse(chunk["available_at"], "available_at", place).values
    for calendar, rows in _by_calendar(member, members, reading):
        zone = (
            None if parsed.naive is False else reading.zone(layout, piece.file) or calendar.timezone
        )
        convention = Convention(layout.name, zone, label, by_path, rules)
        whole = Rows(calendar, convention, members, member, parsed.values, kinds, values, available)
        part, where = (whole, place) if rows is None else (whole.take(rows), place.keep(rows))
        naive = (
            parsed.naive if rows is None or isinstance(parsed.naive, bool) else parsed.naive[rows]
        )
        if parsed.dates_only:
            # A date names a session, whatever zone the file's other columns may be in.
            instants = clock.from_wall(part.stamp + DAY // 2, calendar.timezone)
        else:
            instants = stamps.to_utc(
                Stamps(part.stamp, naive), zone or "UTC", header, where, part.member
            )
        if label == "close":
            instants = -(-instants // SECOND) * SECOND - 1
        yield replace(
            part,
            stamp=instants,
            convention=convention._replace(label="date") if parsed.dates_only else convention,
        )


def stamp_column(chunk: Chunk) -> tuple[str, Column]:
    role = next(role for role in ("timestamp", "date", "close_time", "index") if role in chunk)
    if role == "timestamp" and "date" in chunk and stamps.is_time_of_day(chunk[role]):
        return role, stamps.join_date_and_time(chunk["date"], chunk[role])
    return role, chunk[role]


def _parse_stamps(
    column: Column, header: str, layout: VendorLayout, piece: Piece, reading: Reading, place: Place
) -> Stamps:
    if not layout.dated_by_name:
        order = reading.settings.date_order or layout.date_order or piece.date_order
        return stamps.parse(column, header, place, order)
    day = clock.day_number(date.fromisoformat(re.findall(r"(?<!\d)(\d{8})_", piece.file)[-1]))
    offsets = np.nan_to_num(cells.numbers(column, header, place) * 1000, nan=-1).astype(np.int64)
    return Stamps(np.where(offsets < 0, BLANK, day * DAY + offsets), True)


def _members(
    chunk: Chunk, group: Columns, piece: Piece, reading: Reading, parsed: Stamps, place: Place
) -> tuple[Array, Members, bool]:
    """Each row's series, from its columns, else the file's folders, else its name."""
    hive = piece.source.hive_keys
    folders = reading.vocabulary.match_loosely(list(hive)) if hive else {}
    constant = {role: hive[key] for role, key in folders.items() if role in _SERIES}
    named = group.instrument or constant.get("instrument")
    by_path = "instrument" not in chunk and not named and not reading.sole_instrument
    if by_path:
        year = clock.instant(parsed.values[len(parsed.values) // 2]).year
        path = piece.source.location + piece.file.removeprefix(piece.source.name)
        named = name_from_path(path, year) if path else "bars"
    constant["instrument"] = named or reading.sole_instrument or ""
    member: Array | None = None
    found: dict[str, list[str]] = {}
    for role in (role for role in _SERIES if role in chunk):
        codes, names = cells.names(chunk[role])
        if role == "instrument" and "" in names:
            empty = np.array([not name for name in names])[codes]
            if empty.any():
                raise place.error(
                    group.roles[role], int(empty.argmax()), None, "name the row's instrument."
                )
        if member is None:
            member, found = codes, {role: names}
        else:
            used, member = densify(
                member.astype(np.int64) * len(names) + codes,
                len(next(iter(found.values()))) * len(names),
            )
            found = {r: [old[i] for i in used // len(names)] for r, old in found.items()}
            found[role] = [names[i] for i in used % len(names)]
    count = len(next(iter(found.values()))) if found else 1
    found = {role: [cells.clean_name(name)] * count for role, name in constant.items()} | found
    member = np.zeros(len(parsed.values), np.int32) if member is None else member
    return member, Members(found["instrument"], found.get("venue"), found.get("feed")), by_path


def _by_calendar(
    member: Array, members: Members, reading: Reading
) -> Iterator[tuple[Calendar, Array | None]]:
    """The rows of the selected instruments on each calendar. None stands for all the rows."""
    if reading.selected is None:
        yield reading.calendar, None
        return
    calendars = [reading.calendar_of(name) for name in members.instruments]
    for calendar in dict.fromkeys(filter(None, calendars)) or [reading.calendar]:
        ours = np.array([one is calendar for one in calendars])
        yield calendar, None if ours.all() else np.flatnonzero(ours[member])


def _knowable(rows: Rows, reading: Reading) -> Rows:
    # A bar is stamped before it ends; a trade at the cutoff itself is knowable. A date is
    # stamped at noon, which a half day can end before: the plan drops unfinished sessions.
    latest = reading.as_of + (reading.purpose == "trades") + DAY * (rows.convention.label == "date")
    later: Array = np.zeros(1, bool)
    if len(rows.stamp) and rows.stamp.max() >= latest:
        later = (rows.stamp >= latest) & (rows.stamp < reading.far_future)
    if rows.available is not None:
        later = later | (rows.available > reading.as_of)
    drop = later if rows.kind is None else later | (rows.kind == VOID)
    if not drop.any():
        return rows
    return replace(rows.take(np.flatnonzero(~drop)), withheld=bool(later.any()))
