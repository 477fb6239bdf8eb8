"""Times written as text, in any usual way or in the user's own."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import product

import polars as pl

from gapbatch.core import clock
from gapbatch.sources import cells
from gapbatch.sources.cells import BadCellError
from gapbatch.sources.date_words import tidied
from gapbatch.sources.wall_clock import Stamps, to_utc

FIX = (
    "write a time such as 2024-03-05T14:30:00Z, or remove the row if it is not data. "
    "For bars in another form, add --time-format, such as '%d/%m/%Y %H:%M'."
)
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y", "%Y-%b-%d"),
    *("%d %b %y", "%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d/%b/%y", "%d/%b/%Y", "%d%b%y", "%d%b%Y"),
    *("%b %d, %y", "%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%d %b, %Y", "%d %B %Y", "%B %d, %Y"),
)
_EITHER_ORDER = ("{}/{}/%y", "{}/{}/%Y", "{}-{}-%y", "{}-{}-%Y")
_ORDERS = {"dmy": ("%d", "%m"), "mdy": ("%m", "%d")}
_TIMES = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H%M", "%H%M%S", "%I:%M:%S %p", "%I:%M %p")
_THREE_PAIRS = r"^(\d\d)([-/.]?)(\d\d)[-/.]?(\d\d)(?:[ T]|$)"
# Two-digit years stand for 1950 to 2049.
_CENTURY_ENDS = 2050
_DAY_AND_MONTH = r"^(\d\d?)[/-](\d\d?)[/-]"
_NAMED_ZONE = re.compile(r" ([A-Za-z]+/[A-Za-z_/]+|(?:UTC|GMT)(?:[+-]\d\d?)?|[ECMP][SD]T)$")
_US_OFFSETS = {"EST": "-5", "EDT": "-4", "CDT": "-5", "MST": "-7", "MDT": "-6", "PDT": "-7"}


def by_pattern(text: pl.Series, pattern: str) -> Stamps:
    """Times in a strftime pattern. Without a day they are on the first, and without minutes :00."""
    if "." not in pattern:
        # A column of numbers with a blank in it is saved as floats.
        text = text.str.replace(r"^(\d+)\.0+$", "$1")
    has_time, padded, form = bool(re.search("%-?[HIklTRXcs]", pattern)), text, pattern
    if not re.search("%-?[dejFDxcs]", pattern):
        padded, form = padded + " 01", form + " %d"
    if has_time and not re.search("%-?[MTRXcs]", pattern):
        padded, form = padded + " 00", form + " %M"
    fix = f"give a --time-format that fits it, which {pattern!r} does not."
    try:
        values = _read(padded, form.replace(".%f", "%.f").replace("%z", "%#z"))
    except pl.exceptions.PolarsError:
        raise BadCellError(0, text.first(), fix) from None
    cells.require(values.is_not_null() | cells.is_blank(text), text, fix)
    return Stamps(values, not re.search("%:?z|%s", pattern), not has_time)


def _read(text: pl.Series, form: str) -> pl.Series:
    times = text.str.to_datetime(form, time_unit="us", strict=False)
    if "%y" in form:
        late = (times.dt.year() >= _CENTURY_ENDS).fill_null(False)
        times = times.dt.offset_by("-100y").zip_with(late, times)
    return times.to_physical()


def spelt(text: pl.Series, order: str | None) -> Stamps:
    """Parse by the form of the first cell, then the rest by theirs, since files mix forms."""
    forms: list[Stamps] = []
    unread, is_tidy = text, False
    while unread.null_count() < len(unread):
        first = unread.is_not_null().arg_max() or 0
        if parsed := _like(unread, first, order):
            if not forms and parsed.values.null_count() == unread.null_count():
                return parsed
            forms.append(parsed)
            unread = unread.set(parsed.values.is_not_null(), None)
        elif is_tidy:
            raise BadCellError(first, text[first], FIX)
        else:
            unread = tidied(cells.text(unread))
            unread, is_tidy = unread.set(cells.is_blank(unread), None), True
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
    shape = re.sub(r"\d", "1", model.removesuffix(named[0]) if named else model)
    date = _of_three_pairs(text, first, order) if re.match(_THREE_PAIRS, model) else None
    form = _form(shape, (date,) if date else (*_EITHER_ORDER, *_DATES))
    if form is None:
        return None
    if "{}" in form:
        form = form.format(*_ORDERS[order or _date_order(text, first)])
    values = _read(text, form + (named[0] if named else ""))
    if values[first] is None:
        return None
    if named:
        if named[1] in ("CST", "PST"):
            raise BadCellError(first, model, "write an offset: several zones have that name.")
        zone = clock.known_zone(_US_OFFSETS.get(named[1], named[1]))
        return Stamps(to_utc(Stamps(values, True), zone), False)
    return Stamps(values, not form.endswith(("z", "Z")), "%M" not in form)


def _of_three_pairs(text: pl.Series, first: int, order: str | None) -> str | None:
    """The form of dates such as 24/03/05 and 240305, if it is not a usual one.

    The day is the pair that changes most often from row to row.
    """
    pairs = text.str.extract_groups(_THREE_PAIRS).struct.unnest()
    mark: str = pairs.item(first, "2")
    if order:
        return None if mark else "".join(_ORDERS[order]) + "%y"
    dates = pairs.drop("2").drop_nulls().unique(maintain_order=True)
    left, middle, right = dates.select(pl.all().rle_id().max()).row(0)
    if right > max(left, middle):
        return mark.join(("%y", "%m", "%d"))
    if mark in ("/", ".") or (mark and max(left, middle) > right):
        return None
    if left > max(middle, right):
        return "%d%m%y"
    fields = iter(("%H", "%M", "%S"))
    time = re.sub(r"\d\d", lambda _: next(fields), text[first][6 + 2 * len(mark) :], count=3)
    likely = f"%y{mark}%m{mark}%d" + time
    fix = f"the year could come first or last; add --time-format, such as {likely!r}."
    raise BadCellError(first, text[first], fix)


@lru_cache(maxsize=256)
def _form(shape: str, dates: tuple[str, ...]) -> str | None:
    """The polars format for text of this shape, in which every digit is a 1."""
    parts = re.fullmatch(r"(.*?)((?:Z|(?: ?(?:GMT|UTC)?)[+-]11(?::?11)?)?)", shape)
    assert parts
    body, zone = (parts[1], parts[2]) if re.search(r"1:1|1{6}$", parts[1]) else (shape, "")
    body = re.sub(r"(:11\.1{1,6})1*", r"\1", body)
    times = ("", *(joint + time for time in _TIMES for joint in (" ", "T", ", ", "-")))
    for time, day in product(times, dates):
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
    # Monthly bars are on the first of each month, and not on the first days of each January.
    if text.str.extract(rf"({_DAY_AND_MONTH}\d+)").n_unique() > 12:
        for order, days in (("dmy", left), ("mdy", right)):
            if (days == 1).all():
                return order
    fix = "day and month could be swapped; add --date-order dmy or --date-order mdy."
    raise BadCellError(first, text[first], fix)


def are_spelt_alike(times: pl.Series, order: str | None) -> bool:
    """Whether one reading of a column is sure to suit each of these, from different files."""
    text = times.cast(pl.String)
    in_doubt = order is None and text.str.contains(f"{_DAY_AND_MONTH}|{_THREE_PAIRS}").any()
    return not in_doubt and text.str.replace_all(r"\d", "1").n_unique() == 1
