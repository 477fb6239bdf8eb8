"""From a chunk to queries of its rows: each one's series, instant and kind."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from gapbatch.bars.columns import Columns, find_columns
from gapbatch.bars.conventions import Convention, as_stamped, find_label, find_layout, naive_zone
from gapbatch.bars.eligibility import CODED_ROLES
from gapbatch.bars.headers import VALUES
from gapbatch.bars.members import Naming, find_naming, require_one_publisher
from gapbatch.bars.night_dates import with_nights_redated
from gapbatch.bars.reading import Reading
from gapbatch.bars.row_values import row_kinds, signs_of_hidden_gaps, with_values
from gapbatch.bars.symbol_column import require_one_series
from gapbatch.bars.times import WRITTEN, instants, time_role
from gapbatch.bars.tolerance import snapped_as_set
from gapbatch.bars.utc_days import is_an_evening_alone
from gapbatch.bars.validity import kind
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.clock import DAY, SECOND
from gapbatch.core.frames import ceil_div
from gapbatch.core.schemas import MICROS, NAMES, WORD
from gapbatch.sources.sheets import Sheet, sheet_of
from gapbatch.sources.source import Chunk, readable


class Rows(NamedTuple):
    """The selected rows on one calendar.

    Beside their roles' columns, the sheet's rows have `stamp`, `kind` and `available`. Bars
    with prices also have `fingerprint` and `detail`, and those with a time of saving `saved_at`.
    """

    sheet: Sheet
    naming: Naming
    calendar: Calendar
    convention: Convention
    # The names of the series whose rows were left out.
    unselected: pl.DataFrame | None


def read_rows(chunk: Chunk, reading: Reading) -> Iterator[Rows]:
    if not chunk.headers:
        return
    tables = find_columns(chunk, reading)
    wanted = {header: role for table in tables for role, header in table.roles.items()}
    numbers = [header for header, role in wanted.items() if role in (*VALUES, "size")]
    with readable(chunk.origins[0].file):
        scan = chunk.scan(list(wanted), numbers, tables[0].roles.get("timestamp", ""))
        # A wide table is read once for all its tickers.
        scan = scan.collect().lazy() if tables[1:] else scan
    for table in tables:
        sheet = sheet_of(scan, table.roles, chunk, None)
        yield from _table_rows(sheet.without_empty_rows(time_role(sheet)), chunk, table, reading)


def _table_rows(sheet: Sheet, chunk: Chunk, table: Columns, reading: Reading) -> Iterator[Rows]:
    words = [r for r in (*NAMES, *CODED_ROLES) if sheet.has(r) and sheet.types[r] == pl.String]
    sheet = sheet.with_rows(sheet.rows.with_columns(pl.col(words).cast(WORD)))
    layout = find_layout(sheet, chunk, reading)
    stamped = as_stamped(sheet, layout, reading)
    if not table.instrument:
        require_one_series(stamped.sheet, chunk, reading)
    stamped = with_values(stamped, layout, reading)
    naming = find_naming(sheet, reading, table.instrument, lambda: _year(stamped.sheet))
    require_one_publisher(sheet, naming)
    label = find_label(stamped, layout, reading)
    for calendar, selected, unselected in _by_calendar(stamped.sheet, naming, reading):
        ours = with_nights_redated(stamped._replace(sheet=selected), naming.keys, calendar)
        zone = (
            naive_zone(stamped, layout, reading) or calendar.timezone if stamped.any_naive else None
        )
        kinds, rules = row_kinds(stamped, layout, calendar, reading)
        stamp = instants(stamped._replace(sheet=ours), zone or "UTC", calendar.timezone)
        if reading.purpose == "bars":
            stamp = snapped_as_set(
                stamp, reading.settings.tolerance, reading.settings.bar_size, calendar
            )
        if label == "close":
            stamp = ceil_div(stamp, SECOND) * SECOND - 1
        rows = ours.rows.with_columns(stamp=stamp).with_columns(kind=kinds)
        if layout.utc_days and reading.purpose != "trades":
            evening = is_an_evening_alone(ours, calendar)
            rows = rows.with_columns(kind=pl.when(evening).then(kind("void")).otherwise("kind"))
        rows = rows.with_columns(_kind_at_cutoff(reading, label))
        if reading.purpose == "bars":
            rows = rows.with_columns(**signs_of_hidden_gaps(stamped.sheet, label))
        says_when_saved = "saved_at" in stamped.sheet.types
        convention = Convention(
            layout.name, zone, label, naming.by_path, rules, says_when_saved,
            table.described(chunk), layout.naive_epochs, reading.is_refetched,
        )  # fmt: skip
        yield Rows(ours.with_rows(rows), naming, calendar, convention, unselected)


def _year(sheet: Sheet) -> int:
    middle = sheet.collect(sheet.rows.select(WRITTEN.median().cast(MICROS))).item()
    return clock.instant(middle or 0).year


def _by_calendar(
    sheet: Sheet, naming: Naming, reading: Reading
) -> Iterator[tuple[Calendar, Sheet, pl.DataFrame | None]]:
    """The rows of the selected instruments on each calendar, and the names of the others."""
    if reading.selected is None or (reading.keeps_all and reading.calendars == [reading.calendar]):
        yield reading.calendar, sheet, None
        return
    keys = sheet.collect(sheet.rows.select(naming.keys).unique(maintain_order=True))
    names = naming.named(keys)
    # A row without a name is kept, to be refused with the others' faults.
    calendars = [
        reading.calendar_of(name) if name else reading.calendar for name in names["instrument"]
    ]
    unselected = names.filter(pl.Series([one is None for one in calendars], dtype=pl.Boolean))
    for calendar in dict.fromkeys(filter(None, calendars)) or [reading.calendar]:
        ours = keys.filter(pl.Series([one is calendar for one in calendars], dtype=pl.Boolean))
        rows = sheet.rows.join(
            ours.lazy(), naming.keys, "semi", nulls_equal=True, maintain_order="left"
        )
        yield calendar, sheet if ours.height == keys.height else sheet.with_rows(rows), unselected


def _kind_at_cutoff(reading: Reading, label: str) -> pl.Expr:
    # A bar is stamped before it ends; a trade at the cutoff itself is knowable. A date is
    # stamped at noon, which a half day can end before: the plan drops unfinished sessions.
    latest = reading.as_of + (reading.purpose == "trades") + DAY * (label == "date")
    later = pl.col("stamp").is_between(latest, reading.far_future, "left")
    withheld = later | (pl.col("available") > reading.as_of)
    return pl.when(withheld).then(kind("withheld")).otherwise("kind").alias("kind")
