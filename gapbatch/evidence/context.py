"""What the adapters of raw sources know about the run."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.schemas import INSTANT
from gapbatch.core.settings import Settings
from gapbatch.evidence.declared import declared_spans
from gapbatch.sources.sheets import Sheet


@dataclass(frozen=True)
class Context:
    settings: Settings
    calendar: Calendar
    as_of: int

    @cached_property
    def declared(self) -> dict[str, tuple[int, int]]:
        """The spans of --coverage, which never reach past the cutoff."""
        spans = declared_spans(self.settings, self.calendar)
        return {
            name: (lo, min(hi, self.as_of)) for name, (lo, hi) in spans.items() if lo < self.as_of
        }

    @property
    def zone(self) -> str:
        return self.settings.reference_timezone or self.settings.timezone or self.calendar.timezone

    def times(self, sheet: Sheet) -> pl.Series:
        """A log's times in microseconds, from one column or from a date and a time."""
        times = sheet.instants("timestamp", self.zone, sheet.time_column("timestamp"))
        sheet.require(times.is_not_null(), "timestamp", "give every row its time.")
        return times.to_physical()


def time_text(micros: pl.Expr) -> pl.Expr:
    return micros.cast(INSTANT).dt.to_string(clock.ISO_FORMAT)


def row_id(*parts: str | pl.Expr) -> pl.Expr:
    """An id from what a row says, so that it does not depend on the file or the cutoff."""
    cells = [pl.lit(part) if isinstance(part, str) else part for part in parts]
    return pl.concat_str(cells, separator=":", ignore_nulls=True)
