"""Columns as times: typed, counted from the epoch, or spelt in any usual way."""

import re
from datetime import datetime

import polars as pl

from gapbatch.core import clock
from gapbatch.core.clock import DAY, MINUTE, SECOND
from gapbatch.sources import cells
from gapbatch.sources.cells import BadCellError
from gapbatch.sources.wall_clock import Stamps
from gapbatch.sources.written_times import FIX, by_pattern, spelt

EARLIEST, LATEST = (clock.micros(clock.as_utc(datetime(y, 1, 3))) for y in (1, 9999))
_RECENT = [clock.micros(clock.as_utc(datetime(year, 1, 1))) for year in (1980, 2050)]
_SPREADSHEET_EPOCH_DAYS = 25_569
_TIME_OF_DAY = r"(?i)^\d\d?:\d\d[\d:.]*( ?[ap]m)?$"
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE]\+?\d+)?")
# A date's digits in a row, with or without those of a time.
_COMPACT = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(|[0-2]\d(?:[0-5]\d){1,2})(?:000)??$"
_DATE_AND_HOUR = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])$"


def parse(
    column: pl.Series,
    order: str | None = None,
    pattern: str | None = None,
    naive_epochs: bool = False,
) -> Stamps:
    """`order` is "dmy" or "mdy", and `pattern` is for strftime. Impossible times are refused."""
    parsed = _parsed(column, order, pattern, naive_epochs)
    values = parsed.values
    if not values.is_between(EARLIEST, LATEST).all():
        # Tables write 9999-12-31 for "no end", which no later arithmetic could hold.
        values = values.set(values.is_between(LATEST, LATEST + 366 * DAY), LATEST)
        cells.require(values.is_between(EARLIEST, LATEST).fill_null(True), values, FIX)
    return parsed._replace(values=values)


def _parsed(column: pl.Series, order: str | None, pattern: str | None, naive: bool) -> Stamps:
    if isinstance(column.dtype, pl.Datetime) or column.dtype == pl.Date:
        zoned = getattr(column.dtype, "time_zone", None)
        return Stamps(column.dt.epoch("us"), not zoned, column.dtype == pl.Date)
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Extension):
        raise BadCellError(0, column.first(), FIX)
    if pattern:
        return by_pattern(cells.text(column), pattern)
    numbers = column if column.dtype.is_numeric() else _as_numbers(column.cast(pl.String))
    if numbers is None:
        return spelt(column.cast(pl.String), order)
    return _from_numbers(numbers, order, naive)


def _from_numbers(column: pl.Series, order: str | None, naive_epochs: bool) -> Stamps:
    whole = column.cast(pl.Int64, strict=False)
    given = whole.drop_nulls()
    sample = given.gather_every(len(given) // 99 + 1)
    middle = sample.abs().sort()[len(sample) // 2] if len(given) else 10**9
    if _mostly_match(sample, _COMPACT) or 10**5 <= middle < 10**6:
        parted = whole.cast(pl.String).str.replace(r"^(\d{8})(\d{4}|\d{6})(000)?$", "$1 $2")
        return spelt(parted.str.zfill(6), order)
    # Whole minutes since 1970 will look so too. Dates of 2020 in %y%m%d%H%M do already.
    if _mostly_match(sample, _DATE_AND_HOUR) and (sample % 60 != 0).any():
        fix = "add --time-format '%Y%m%d%H' if that is a date and an hour, or '%s' for Unix time."
        raise BadCellError(0, column[0], fix)
    if 20_000 <= middle <= 80_000:
        seconds = ((column.cast(pl.Float64) - _SPREADSHEET_EPOCH_DAYS) * 86_400).round()
        values = seconds.cast(pl.Int64, strict=False) * SECOND
        return Stamps(values, True, bool((values % DAY == 0).all()))
    if middle < 10**7 and len(given) > 2:
        raise BadCellError(0, column[0], "name the real time column with --column timestamp=NAME.")
    counts = column.cast(pl.Float64) if column.dtype.is_float() else whole
    return Stamps(_from_epochs(counts), naive_epochs)


def _mostly_match(numbers: pl.Series, form: str) -> bool:
    return numbers.cast(pl.String).str.contains(form).sum() > 0.8 * len(numbers)


def _from_epochs(counts: pl.Series) -> pl.Series:
    """Each value's magnitude gives its unit, s, ms, us or ns, since files mix them."""
    size, count = counts.abs(), pl.col("count")
    limits = [10**11, 10**14, 10**17]
    # Near 1970 any unit has small values. Those that a coarser one would put centuries ahead
    # show that the column has none so coarse.
    for index in reversed(range(len(limits))):
        if size.filter(size.is_between(limits[index] // 20, limits[index])).n_unique() > 2:
            limits[: index + 1] = [0] * (index + 1)
            break
    micros = (
        pl.when(count.abs() < limits[0]).then(count * SECOND)
        .when(count.abs() < limits[1]).then(count * 1000)
        .when(count.abs() < limits[2]).then(count)
        .otherwise(count // 1000)
    )  # fmt: skip
    return counts.to_frame("count").select(micros.round().cast(pl.Int64, strict=False)).to_series()


def _as_numbers(text: pl.Series) -> pl.Series | None:
    """None for times that are spelt, which six digits are: 050104 is a date."""
    sample = cells.text(text.head(5)).drop_nulls().to_list()
    six_digits = all(len(cell) == 6 and cell.isdigit() for cell in sample)
    if six_digits or not all(map(_NUMBER.fullmatch, sample)):
        return None
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    text = cells.text(text).str.replace(",", ".")
    rounded = text.str.contains(r"^\d(\.\d{1,6})?[eE]").fill_null(False)
    fix = (
        "export the column again as whole numbers, since a spreadsheet has rounded these, "
        "or name another with --column timestamp=NAME."
    )
    cells.require(~rounded, text, fix)
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() != text.null_count():
        numbers = text.cast(pl.Float64, strict=False)
    cells.require(numbers.is_not_null() | cells.is_blank(text), text, FIX)
    return numbers


def holds_times(column: pl.Series, pattern: str | None = None) -> bool:
    """Whether the values leave no doubt that a column is of times."""
    given = column.drop_nulls() if column.dtype.is_temporal() else cells.text(column).drop_nulls()
    if given.is_empty() or given.dtype in (pl.Time, pl.Duration):
        return False
    try:
        values = parse(given, None, pattern).values
    except BadCellError as doubt:
        return "--date-order" in doubt.fix
    if given.dtype.is_temporal() or pattern or not _NUMBER.fullmatch(given[0]):
        return True
    # Prices and turnover reach such sizes too, but are not whole minutes.
    is_long = given.str.contains(r"^\d{8,}(\.0*)?$").all()
    is_recent = values.is_between(_RECENT[0], _RECENT[1]).all()
    is_regular = (values % MINUTE == 0).all() or (values.n_unique() > 9 and values.is_sorted())
    return bool(is_long and is_recent and is_regular)


def holds_times_of_day(column: pl.Series) -> bool:
    if column.dtype.is_temporal():
        return column.dtype == pl.Time
    given = cells.text(column).drop_nulls()
    return given.n_unique() > 1 and bool(given.str.contains(_TIME_OF_DAY).all())


def holds_dates(column: pl.Series) -> bool:
    """Whether a column of times has no time of day."""
    if column.dtype.is_temporal():
        return column.dtype == pl.Date
    return not cells.text(column).str.contains(r":|\d{9}|\d{8}\D\d|(?i:[ap]m)").any()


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
