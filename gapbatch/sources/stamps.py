"""Columns as times: typed, counted from the epoch, or spelt in any usual way."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.core import arrays, clock
from gapbatch.core.clock import DAY, HOUR, SECOND
from gapbatch.core.errors import InputError
from gapbatch.core.spans import Array, equal_groups
from gapbatch.sources import cells
from gapbatch.sources.cells import Place
from gapbatch.sources.pieces import Column

BLANK = np.iinfo(np.int64).min
_FIX = "write a time such as 2024-03-05T14:30:00Z, or remove the row if it is not data."
_EARLIEST, _LATEST = (clock.micros(clock.as_utc(datetime(y, 1, 3))) for y in (1, 9999))
_SPREADSHEET_EPOCH_DAYS = 25_569
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y"),
    *("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y"),
)
_EITHER_ORDER = ("{}/{}/%y", "{}/{}/%Y", "{}-{}-%Y")
_ORDERS = {"dmy": ("%d", "%m"), "mdy": ("%m", "%d")}
_TIMES = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H%M", "%H%M%S", "%I:%M:%S %p", "%I:%M %p")
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE]\+?\d+)?")
_NAMED_ZONE = re.compile(r" ([A-Za-z]+/[A-Za-z_/]+|(?:UTC|GMT)(?:[+-]\d\d?)?|[ECMP][SD]T)$")
_US_OFFSETS = {"EST": "-5", "EDT": "-4", "CDT": "-5", "MST": "-7", "MDT": "-6", "PDT": "-7"}


class Stamps(NamedTuple):
    """Microseconds, with `BLANK` for empty cells. Naive ones count on a wall clock."""

    values: Array
    naive: bool | Array
    dates_only: bool = False


def parse(column: Column, header: str, place: Place, order: str | None = None) -> Stamps:
    if not isinstance(column, pl.Series) and not column.null_count:
        kind = column.type
        if pa.types.is_timestamp(kind) and kind.unit == "us":
            return Stamps(arrays.to_numpy(column, np.int64), kind.tz is None)
    series = arrays.to_series(column)
    if isinstance(series.dtype, pl.Datetime) or series.dtype == pl.Date:
        zoned = getattr(series.dtype, "time_zone", None)
        values = _filled(series.dt.epoch("us"))
        return Stamps(values, not zoned, series.dtype == pl.Date)
    if series.dtype.is_numeric():
        return _from_numbers(series, header, place)
    if series.dtype.is_nested() or isinstance(series.dtype, pl.Extension):
        raise place.error(header, 0, series[0], _FIX)
    return _from_text(series, header, place, order)


def _filled(micros: pl.Series) -> Array:
    return (micros.fill_null(BLANK) if micros.has_nulls() else micros).to_numpy()


def _from_numbers(series: pl.Series, header: str, place: Place) -> Stamps:
    whole = series.cast(pl.Int64, strict=False)
    counts = _filled(whole)
    given = counts[counts != BLANK] if whole.has_nulls() else counts
    sample = np.sort(given[:: len(given) // 99 + 1])
    middle = abs(int(sample[len(sample) // 2])) if len(given) else 10**9
    if any(1900 <= middle // 10**digits <= 2100 for digits in (4, 8, 10)):
        spelt = whole.cast(pl.String).str.replace(r"^(\d{8})(\d+)$", "$1 $2")
        return _spelt(spelt, header, place, None)
    if 20_000 <= middle <= 80_000:
        seconds = ((series.cast(pl.Float64) - _SPREADSHEET_EPOCH_DAYS) * 86_400).round()
        values = seconds.cast(pl.Int64, strict=False) * SECOND
        return Stamps(_filled(values), True, bool((values % DAY == 0).all()))
    if middle < 10**7 and len(given) > 2:
        raise place.error(header, 0, series[0], "name the real time column with --column.")
    counts = np.where(counts == BLANK, 0, counts) if whole.has_nulls() else counts
    # Each value's magnitude gives its unit: s, ms, us or ns.
    ends = np.searchsorted([10**11, 10**14, 10**17], np.abs([counts.min(), counts.max()]), "right")
    mixed = ends[0] != ends[1]
    unit = np.searchsorted([10**11, 10**14, 10**17], np.abs(counts), "right") if mixed else ends[0]
    scale = np.array([SECOND, 1000, 1, 1])[unit]
    if series.dtype.is_float():
        counts = np.round(series.fill_null(0).fill_nan(0).to_numpy() * scale).astype(np.int64)
    elif np.any(scale != 1):
        counts = counts * scale
    micros = np.where(unit == 3, counts // 1000, counts) if np.any(unit == 3) else counts
    if whole.null_count():
        micros = np.where(whole.is_null().to_numpy(), BLANK, micros)
    return Stamps(micros, False)


def _from_text(series: pl.Series, header: str, place: Place, order: str | None) -> Stamps:
    text = series.cast(pl.String)
    sample = list(filter(None, map(cells.clean_name, text.slice(0, 5).to_list())))
    if not sample or not all(map(_NUMBER.fullmatch, sample)):
        return _spelt(text, header, place, order)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return _from_numbers(whole, header, place)
    text = cells.text(text).str.replace(",", ".")
    rounded = text.str.contains(r"^\d(\.\d{1,6})?[eE]").fill_null(False)
    fix = "export the column again as whole numbers; a spreadsheet has rounded these."
    place.require(~rounded, header, text, fix)
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() != text.null_count():
        numbers = text.cast(pl.Float64, strict=False)
    place.require(numbers.is_not_null() | cells.is_blank(text), header, text, _FIX)
    return _from_numbers(numbers, header, place)


def _spelt(text: pl.Series, header: str, place: Place, order: str | None) -> Stamps:
    """Parse by the form of the first cell, then the rest by theirs, since files mix forms."""
    values = np.full(len(text), BLANK)
    naive = np.zeros(len(text), bool)
    rest, rows, dates_only, tidied = text, np.arange(len(text)), True, False
    if text.has_nulls():
        rest, rows = text.drop_nulls(), np.flatnonzero(text.is_not_null().to_numpy())
    while len(rest):
        parsed = _like_first(rest, header, place.keep(rows), order)
        if parsed is None and tidied:
            raise place.error(header, int(rows[0]), text[int(rows[0])], _FIX)
        if parsed is None:
            rest = (
                cells.text(rest)
                .str.replace_all(r"(:\d\d)(?:\s+\.|,)", "$1.")
                .str.replace_all(r"\s+", " ")
            )
            unread = ~cells.is_blank(rest).to_numpy()
            tidied = True
        elif len(rows) == len(text) and not (parsed.values == BLANK).any():
            return parsed
        else:
            values[rows], naive[rows] = parsed.values, parsed.naive
            dates_only &= parsed.dates_only
            unread = parsed.values == BLANK
        rest, rows = rest.filter(pl.Series(unread)), rows[unread]
    given = naive[values != BLANK]
    return Stamps(values, bool(given.all()) or (bool(given.any()) and naive), dates_only)


def _like_first(text: pl.Series, header: str, place: Place, order: str | None) -> Stamps | None:
    first = text[0]
    named = _NAMED_ZONE.search(first)
    form = _form(re.sub(r"\d", "1", first.removesuffix(named[0]) if named else first))
    if form is None:
        return None
    if "{}" in form:
        form = form.format(*_ORDERS[order or _date_order(text, header, place)])
    pattern = form + (named[0] if named else "")
    parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
    values = _filled(parsed.to_physical())
    if values[0] == BLANK:
        return None
    if named:
        if named[1] in ("CST", "PST"):
            raise place.error(header, 0, first, "write an offset: several zones have that name.")
        zone = clock.known_zone(_US_OFFSETS.get(named[1], named[1]))
        return Stamps(to_utc(Stamps(values, True), zone, header, place), False)
    return Stamps(values, not form.endswith(("z", "Z")), "%M" not in form)


@lru_cache(maxsize=256)
def _form(shape: str) -> str | None:
    """The polars format for text of this shape, in which every digit is a 1."""
    parts = re.fullmatch(r"(.*?)((?:Z|(?: ?(?:GMT|UTC)?)[+-]11(?::?11)?)?)", shape)
    assert parts
    body, zone = (parts[1], parts[2]) if re.search(r"1:1|1{6}$", parts[1]) else (shape, "")
    body = re.sub(r"(:11\.1{1,6})1*", r"\1", body)
    times = ("", *(joint + time for time in _TIMES for joint in (" ", "T", ", ", "-")))
    for time, day in product(times, (*_EITHER_ORDER, *_DATES)):
        if day[:2] == "%Y" and not re.match(
            r"1111[-/.]|1{8}(\D|$)" if day != "%Y%m%d" else r"1{8}(\D|$)", body
        ):
            continue
        try:
            datetime.strptime(body, day.format("%d", "%m") + time)
        except ValueError:
            continue
        return day + time.replace(".%f", "%.f") + re.sub(r"[+-].*", "%#z", zone)
    return None


def _date_order(text: pl.Series, header: str, place: Place) -> str:
    fields = text.str.extract_groups(r"^(\d\d?)[/-](\d\d?)[/-]").struct.unnest().cast(pl.Int8)
    first, second = fields.get_columns()
    if (first > 12).any():
        return "dmy"
    if (second > 12).any() or (first == second).all():
        return "mdy"
    fix = "day and month could be swapped; add --date-order dmy or --date-order mdy."
    raise place.error(header, 0, text[0], fix)


def join_date_and_time(days: Column, times: Column) -> pl.Series:
    """One text column from two. Times without colons are HHMM, or HHMMSS if any is longer."""
    day, time = arrays.to_series(days), arrays.to_series(times)
    if time.dtype == pl.Duration:
        time = time.dt.total_nanoseconds().cast(pl.Time)
    time = cells.text(time)
    day = cells.text(day.dt.date() if day.dtype.is_temporal() else day)
    if not time.str.contains(":").any():
        time = time.str.zfill(6 if (time.str.len_bytes() > 4).any() else 4)
    return (day + " " + time).fill_null(day.zip_with(cells.is_blank(time), time))


def is_time_of_day(column: Column) -> bool:
    sample = arrays.to_series(column[:50])
    if sample.dtype.is_temporal() or sample.dtype.is_nested():
        return sample.dtype in (pl.Time, pl.Duration)
    matches = cells.text(sample).str.contains(r"^(\d\d?:\d\d|\d{1,6}$)").drop_nulls()
    return matches.sum() * 2 > len(matches)


def to_utc(
    stamps: Stamps, zone: str, header: str, place: Place, series: Array | None = None
) -> Array:
    """Instants, with naive stamps read in `zone`. Blanks stay blank."""
    values = stamps.values
    if stamps.naive is False or not len(values):
        return values
    if stamps.naive is not True or values.min() == BLANK:
        rows = np.flatnonzero((values != BLANK) & stamps.naive)
        instants = values.copy()
        codes = None if series is None else series[rows]
        instants[rows] = to_utc(Stamps(values[rows], True), zone, header, place.keep(rows), codes)
        return instants
    early, late = clock.from_wall(values, zone), clock.from_wall(values, zone, fold=1)
    rows = np.flatnonzero(early != late)
    # A few zones skip or repeat midnight, where a daily bar's stamp only names its date.
    rows = rows[values[rows] % DAY != 0]
    if len(rows):
        codes = np.zeros(len(rows), int) if series is None else series[rows]
        second = _second_pass(
            values[rows], codes, late[rows] < early[rows], zone, header, place.keep(rows)
        )
        early[rows[second]] = late[rows[second]]
    return early


def _second_pass(
    wall: Array, series: Array, skipped: Array, zone: str, header: str, place: Place
) -> Array:
    """Which rows of a repeated hour belong to its second pass: those after the clock steps back."""

    def refuse(row: int, fault: str) -> InputError:
        shown = clock.iso(wall[row]).removesuffix("Z")
        fix = f"a daylight-saving change {fault}; add the right --timezone, or write offsets."
        return place.error(header, row, shown, fix)

    if skipped.any():
        raise refuse(int(skipped.argmax()), f"skips that time in {zone}")
    night = (wall + 12 * HOUR) // DAY
    order = np.lexsort((night, series))
    hours = equal_groups(series[order], night[order])
    steps = np.diff(wall[order], prepend=0)
    steps[hours.lo] = 0
    inner = np.ones(len(wall), bool)
    inner[hours.lo] = False
    newest_first = (steps < 0).sum() > (steps > 0).sum() + len(hours.lo)
    turns = np.cumsum(inner & (steps >= 0 if newest_first else steps <= 0))
    passes: Array = turns - np.repeat(turns[hours.lo], hours.lengths)
    unsettled = passes[hours.hi - 1] != 1
    if unsettled.any():
        row = int(order[hours.lo[unsettled.argmax()]])
        raise refuse(row, f"repeats that hour in {zone}, and the rows do not show which pass it is")
    second = np.zeros(len(wall), bool)
    second[order] = (passes == 1) != newest_first
    return second


def without_sentinels(instants: Array) -> Array:
    """Tables write 9999-12-31 for "no end", which no later arithmetic could hold."""
    return np.where((instants > _LATEST) & (instants < _LATEST + 366 * DAY), _LATEST, instants)


def require_plausible(
    instants: Array, header: str, place: Place, blanks_allowed: bool = True
) -> None:
    """Refuse times that no calendar date can hold."""
    if len(instants) and (instants.min() < _EARLIEST or instants.max() > _LATEST):
        blank = instants == BLANK
        if blank.any() and not blanks_allowed:
            raise place.error(
                header, int(blank.argmax()), None, "give every row its time, or remove the row."
            )
        wild = ~blank & ((instants < _EARLIEST) | (instants > _LATEST))
        if wild.any():
            raise place.error(header, int(wild.argmax()), int(instants[wild.argmax()]), _FIX)
