"""Columns as times: typed, counted from the epoch, or spelt in any usual way."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import product

import polars as pl

from gapbatch.core import clock
from gapbatch.core.clock import DAY, SECOND
from gapbatch.sources import cells
from gapbatch.sources.cells import BadCellError
from gapbatch.sources.wall_clock import Stamps, to_utc

FIX = "write a time such as 2024-03-05T14:30:00Z, or remove the row if it is not data."
EARLIEST, LATEST = (clock.micros(clock.as_utc(datetime(y, 1, 3))) for y in (1, 9999))
_SPREADSHEET_EPOCH_DAYS = 25_569
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y"),
    *("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y"),
)
_EITHER_ORDER = ("{}/{}/%y", "{}/{}/%Y", "{}-{}-%Y")
_ORDERS = {"dmy": ("%d", "%m"), "mdy": ("%m", "%d")}
_TIMES = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H%M", "%H%M%S", "%I:%M:%S %p", "%I:%M %p")
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE]\+?\d+)?")
_DAY_AND_MONTH = r"^(\d\d?)[/-](\d\d?)[/-]"
_NAMED_ZONE = re.compile(r" ([A-Za-z]+/[A-Za-z_/]+|(?:UTC|GMT)(?:[+-]\d\d?)?|[ECMP][SD]T)$")
_US_OFFSETS = {"EST": "-5", "EDT": "-4", "CDT": "-5", "MST": "-7", "MDT": "-6", "PDT": "-7"}


def parse(column: pl.Series, order: str | None = None) -> Stamps:
    """`order` is "dmy" or "mdy". Times that no calendar date can hold are refused."""
    parsed = _parsed(column, order)
    values = parsed.values
    if not values.is_between(EARLIEST, LATEST).all():
        # Tables write 9999-12-31 for "no end", which no later arithmetic could hold.
        values = values.set(values.is_between(LATEST, LATEST + 366 * DAY), LATEST)
        cells.require(values.is_between(EARLIEST, LATEST).fill_null(True), values, FIX)
    return parsed._replace(values=values)


def _parsed(column: pl.Series, order: str | None) -> Stamps:
    if isinstance(column.dtype, pl.Datetime) or column.dtype == pl.Date:
        zoned = getattr(column.dtype, "time_zone", None)
        return Stamps(column.dt.epoch("us"), not zoned, column.dtype == pl.Date)
    if column.dtype.is_numeric():
        return _from_numbers(column)
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Extension):
        raise BadCellError(0, column.first(), FIX)
    return _from_text(column.cast(pl.String), order)


def _from_numbers(column: pl.Series) -> Stamps:
    whole = column.cast(pl.Int64, strict=False)
    given = whole.drop_nulls()
    sample = given.gather_every(len(given) // 99 + 1).sort()
    middle = abs(sample[len(sample) // 2]) if len(given) else 10**9
    if any(1900 <= middle // 10**digits <= 2100 for digits in (4, 8, 10)):
        return _spelt(whole.cast(pl.String).str.replace(r"^(\d{8})(\d+)$", "$1 $2"), None)
    if 20_000 <= middle <= 80_000:
        seconds = ((column.cast(pl.Float64) - _SPREADSHEET_EPOCH_DAYS) * 86_400).round()
        values = seconds.cast(pl.Int64, strict=False) * SECOND
        return Stamps(values, True, bool((values % DAY == 0).all()))
    if middle < 10**7 and len(given) > 2:
        raise BadCellError(0, column[0], "name the real time column with --column.")
    counts = pl.DataFrame({"count": column if column.dtype.is_float() else whole})
    count = pl.col("count").cast(pl.Float64) if column.dtype.is_float() else pl.col("count")
    # Each value's magnitude gives its unit: s, ms, us or ns.
    micros = (
        pl.when(count.abs() < 10**11).then(count * SECOND)
        .when(count.abs() < 10**14).then(count * 1000)
        .when(count.abs() < 10**17).then(count)
        .otherwise(count // 1000)
    )  # fmt: skip
    return Stamps(counts.select(micros.round().cast(pl.Int64, strict=False)).to_series(), False)


def _from_text(text: pl.Series, order: str | None) -> Stamps:
    sample = cells.text(text.head(5)).drop_nulls().to_list()
    if not sample or not all(map(_NUMBER.fullmatch, sample)):
        return _spelt(text, order)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return _from_numbers(whole)
    text = cells.text(text).str.replace(",", ".")
    rounded = text.str.contains(r"^\d(\.\d{1,6})?[eE]").fill_null(False)
    fix = "export the column again as whole numbers; a spreadsheet has rounded these."
    cells.require(~rounded, text, fix)
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() != text.null_count():
        numbers = text.cast(pl.Float64, strict=False)
    cells.require(numbers.is_not_null() | cells.is_blank(text), text, FIX)
    return _from_numbers(numbers)


def _spelt(text: pl.Series, order: str | None) -> Stamps:
    """Parse by the form of the first cell, then the rest by theirs, since files mix forms."""
    forms: list[Stamps] = []
    unread, tidied = text, False
    while unread.null_count() < len(unread):
        first = unread.is_not_null().arg_max() or 0
        if parsed := _like(unread, first, order):
            if not forms and parsed.values.null_count() == unread.null_count():
                return parsed
            forms.append(parsed)
            unread = unread.set(parsed.values.is_not_null(), None)
        elif tidied:
            raise BadCellError(first, text[first], FIX)
        else:
            unread = cells.text(unread).str.replace_all(r"(:\d\d)(?:\s+\.|,)", "$1.")
            unread = unread.str.replace_all(r"\s+", " ").set(cells.is_blank(unread), None)
            tidied = True
    nothing = pl.repeat(None, len(text), dtype=pl.Int64)
    values = pl.select(pl.coalesce(nothing, *(pl.lit(form.values) for form in forms))).to_series()
    naive: bool | pl.Series = all(form.naive for form in forms)
    if not naive and (walls := [pl.lit(form.values) for form in forms if form.naive]):
        naive = pl.select(pl.coalesce(walls).is_not_null()).to_series()
    return Stamps(values, naive, all(form.dates_only for form in forms))


def _like(text: pl.Series, first: int, order: str | None) -> Stamps | None:
    """The cells that have the form of one of them, or None if that one is no time."""
    model = text[first]
    named = _NAMED_ZONE.search(model)
    form = _form(re.sub(r"\d", "1", model.removesuffix(named[0]) if named else model))
    if form is None:
        return None
    if "{}" in form:
        form = form.format(*_ORDERS[order or _date_order(text, first)])
    pattern = form + (named[0] if named else "")
    values = text.str.to_datetime(pattern, time_unit="us", strict=False).to_physical()
    if values[first] is None:
        return None
    if named:
        if named[1] in ("CST", "PST"):
            raise BadCellError(first, model, "write an offset: several zones have that name.")
        zone = clock.known_zone(_US_OFFSETS.get(named[1], named[1]))
        return Stamps(to_utc(Stamps(values, True), zone), False)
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


def _date_order(text: pl.Series, first: int) -> str:
    fields = text.str.extract_groups(_DAY_AND_MONTH).struct.unnest().cast(pl.Int8)
    left, right = fields.get_columns()
    if (left > 12).any():
        return "dmy"
    if (right > 12).any() or (left == right).all():
        return "mdy"
    fix = "day and month could be swapped; add --date-order dmy or --date-order mdy."
    raise BadCellError(first, text[first], fix)


def are_spelt_alike(times: pl.Series, order: str | None) -> bool:
    """Whether one reading of a column is sure to suit each of these, from different files."""
    spelt = times.cast(pl.String)
    in_doubt = order is None and spelt.str.contains(_DAY_AND_MONTH).any()
    return not in_doubt and spelt.str.replace_all(r"\d", "1").n_unique() == 1


def join_date_and_time(day: pl.Series, time: pl.Series) -> pl.Series:
    """One text column from two. Times without colons are HHMM, or HHMMSS if any is longer."""
    if time.dtype == pl.Duration:
        time = time.dt.total_nanoseconds().cast(pl.Time)
    time = cells.text(time)
    day = cells.text(day.dt.date() if day.dtype.is_temporal() else day)
    if not time.str.contains(":").any():
        time = time.str.zfill(6 if (time.str.len_bytes() > 4).any() else 4)
    return (day + " " + time).fill_null(day.zip_with(cells.is_blank(time), time))


def is_time_of_day(column: pl.Series) -> bool:
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return column.dtype in (pl.Time, pl.Duration)
    matches = cells.text(column.head(50)).str.contains(r"^(\d\d?:\d\d|\d{1,6}$)").drop_nulls()
    return matches.sum() * 2 > len(matches)
