"""A record and its tables: what every query and view is asked of."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any

import polars as pl

from gapbatch.calendars.documents import from_document
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.symbols import fold

# From a table's name to its rows.
Tables = Callable[[str], pl.LazyFrame]


class Findings:
    def __init__(self, record: dict[str, Any], scan: Tables) -> None:
        self.record = record
        self.table = scan

    @property
    def diagnoses(self) -> pl.LazyFrame:
        """Every candidate slot that is not present, as runs with one decision state."""
        return self.table("diagnoses")

    @property
    def coverage(self) -> pl.LazyFrame:
        """One row for each instrument-day, with its slots by class."""
        return self.table("coverage")

    @property
    def anomalies(self) -> pl.LazyFrame:
        """Bars that exist but deserve suspicion."""
        return self.table("anomalies")

    @property
    def gaps(self) -> pl.LazyFrame:
        """The ledger, in the order of its key."""
        return self.table("gaps").sort("gap_start_open_time_ms", "gap_id")

    @property
    def evidence(self) -> pl.LazyFrame:
        """The evidence rows that counted, from every source."""
        return self.table("evidence")

    @cached_property
    def calendars(self) -> dict[str, Calendar]:
        """The calendars that were used, by `calendar_version`."""
        sources = self.record["sources"].items()
        documents = {name: source["calendar"] for name, source in sources if "calendar" in source}
        return {
            name.removeprefix("calendar:"): from_document(d, name) for name, d in documents.items()
        }

    def summary(self) -> dict[str, Any]:
        """The object that --json prints.

        >>> gapbatch.diagnose("bars.csv", calendar="XNYS").summary()["missing"]
        2
        """
        summary: dict[str, Any] = deepcopy(self.record["summary"])
        return summary

    def incidents(self) -> pl.DataFrame:
        """Gaps that ordinary trading cannot explain, merged and ranked.

        >>> gapbatch.demo_day().incidents()["classification"].to_list()
        ['feed_outage']
        """
        return self.table("incidents").collect()

    def changes(self) -> pl.LazyFrame | None:
        """For a store, the slots whose class changed in the last run.

        >>> gapbatch.demo_day().changes() is None
        True
        """
        return None


def bar_length(sizes: pl.Series) -> pl.Expr:
    """Each row's `bar_size` in microseconds, given the sizes that occur."""
    lengths = {text: clock.micros(clock.parse_duration(text)) for text in sizes.unique()}
    return pl.col("bar_size").replace_strict(lengths, default=None, return_dtype=pl.Int64)


def spelling_of(tables: Tables, instrument: str) -> str:
    """The result's own spelling of an instrument's name."""
    names = tables("coverage").select(pl.col("instrument").unique()).collect().to_series()
    for spelling in (instrument, fold(instrument), instrument.lower()):
        if spelling in names:
            return spelling
    raise InputError(
        f"{instrument!r} is not in this result.{did_you_mean(instrument, names)}",
        f"name one of {', '.join(names.sort()[:5])}." if len(names) else "widen its window.",
    )
