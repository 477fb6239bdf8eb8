"""A result: its tables, and the questions that can be asked of them."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gapbatch.calendars.documents import from_document
from gapbatch.calendars.model import Calendar

if TYPE_CHECKING:
    import altair

    from gapbatch.queries.explain import Explanation


class Result:
    """What `diagnose` returns, and what `gapbatch.open` reads back.

    Tables are polars LazyFrames.
    """

    def __init__(self, record: dict[str, Any], scan: Callable[[str], pl.LazyFrame]) -> None:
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
        """The object that --json prints."""
        summary: dict[str, Any] = deepcopy(self.record["summary"])
        return summary

    def incidents(self) -> pl.DataFrame:
        """Gaps that ordinary trading cannot explain, merged and ranked."""
        return self.table("incidents").collect()

    def changes(self) -> pl.LazyFrame | None:
        """For a store, the slots whose class changed in the last run."""
        return None

    def export(self, out: str | Path, format: str = "parquet") -> Path:
        """Write the tables in --out's layout, as CSV files, or the ledger as a SQLite table."""
        from gapbatch.store.export import export

        return export(self.record | {"summary": self.summary()}, self.table, out, format)

    def slots(self, instrument: str | Iterable[str] | None = None) -> pl.LazyFrame:
        """One row for each candidate slot, `present` too, of all instruments or of some."""
        from gapbatch.queries.slots import slots

        return slots(self.table, [instrument] if isinstance(instrument, str) else instrument)

    def explain(
        self, instrument: str, when: str | date, feed: str | None = None, venue: str | None = None
    ) -> "Explanation":
        """The ladder for one slot, rung by rung. A time without a zone is in the venue's."""
        from gapbatch.queries.explain import explain

        return explain(
            self.record,
            self.table,
            self.calendars,
            instrument,
            when,
            {"feed": feed, "venue": venue},
        )

    def mask(
        self,
        frame: Any,
        padding: str | timedelta = "0",
        reasons: Iterable[str] | None = None,
        instrument: str | None = None,
    ) -> Any:
        """The frame with `trusted` and `mask_reason` columns, from gaps and suspect bars.

        `padding` widens each untrusted period on both sides. `reasons` are the classes and anomaly
        kinds that count. `instrument` names the rows of a frame that has no symbol column.
        """
        from gapbatch.queries.mask import mask

        return mask(self.record, self.table, self.calendars, frame, padding, reasons, instrument)

    def plot(
        self, instrument: str | None = None, session: str | date | None = None
    ) -> "altair.TopLevelMixin":
        """A heat map of instruments by session or, given an instrument, the timeline of one day."""
        from gapbatch.views.charts import plot

        return plot(self, instrument, session)

    def report(self, out: str | Path) -> Path:
        """Write one HTML file that works offline."""
        from gapbatch.views.report import write_report

        return write_report(self, out)

    def __repr__(self) -> str:
        from gapbatch.views.terminal import summary_text

        return summary_text(self.record["summary"])

    def _repr_html_(self) -> str:
        from gapbatch.views.report import summary_html

        return summary_html(self)
