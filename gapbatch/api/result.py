"""A result: its tables, and the questions that can be asked of them."""

from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gapbatch.queries.findings import Findings, choose_series, spellings_of
from gapbatch.store.damage import names_damage

if TYPE_CHECKING:
    import altair

    from gapbatch.api.explanation import Explanation, PeriodExplanation


class Result(Findings):
    """What `diagnose` returns, and what `gapbatch.open` reads back.

    Tables are polars LazyFrames.
    """

    @names_damage
    def export(self, out: str | Path, format: str = "parquet") -> Path:
        """Write the tables in --out's layout, as CSV files, or the ledger as a SQLite table.

        >>> (gapbatch.demo_day().export("tables", "csv") / "gaps.csv").exists()
        True
        """
        from gapbatch.store.export import export

        return export(self.record | {"summary": self.summary()}, self.table, out, format)

    @names_damage
    def slots(self, instrument: str | Iterable[str] | None = None) -> pl.LazyFrame:
        """One row for each candidate slot, `present` too, of all instruments or of some.

        >>> result = gapbatch.diagnose("bars.csv", calendar="XNYS")
        >>> result.slots("ACME").collect().height
        78
        """
        from gapbatch.queries.slot_stream import slot_stream

        names = [instrument] if isinstance(instrument, str) else instrument
        spellings = None if names is None else spellings_of(self.table, names)
        return pl.concat(slot_stream(job.table, spellings) for job in self.by_job())

    @names_damage
    def explain(
        self,
        instrument: str,
        when: str | date | None = None,
        feed: str | None = None,
        venue: str | None = None,
    ) -> "Explanation | PeriodExplanation":
        """The ladder for one slot, rung by rung. A time without a zone is in the venue's.

        Given a day, a month such as `2024-03`, a year or no time, it says whether the instrument
        can be trusted then.

        >>> result = gapbatch.diagnose("bars.csv", calendar="XNYS")
        >>> result.explain("ACME", "2024-03-05 10:05").reason
        'No evidence says whether trading was halted.'
        """
        from gapbatch.api.explanation import Explanation, PeriodExplanation
        from gapbatch.queries.explain import explain

        fields = explain(choose_series(self, instrument, {"feed": feed, "venue": venue}), when)
        return Explanation(**fields) if "rungs" in fields else PeriodExplanation(**fields)

    @names_damage
    def mask(
        self,
        frame: Any,
        padding: str | timedelta = "0",
        reasons: Iterable[str] | None = None,
        instrument: str | None = None,
        *,
        width: str | timedelta | None = None,
        label: str | None = None,
    ) -> Any:
        """The frame with `trusted` and `mask_reason` columns, from gaps and suspect bars.

        `padding` widens each untrusted period on both sides. `reasons` are the classes and anomaly
        kinds that count. `instrument` names the rows of a frame that has no symbol column.
        `width` is the time that a row stands for, such as `5m`, `2d`, `1w` or `1mo`, and `label`
        says whether its stamp is its `open` or its `close`. Both default to what the stamps show.
        A frame with a column for each ticker comes back as booleans in its own shape.

        >>> result = gapbatch.diagnose("bars.csv", calendar="XNYS")
        >>> result.mask(pl.read_csv("bars.csv"), padding="5m")["trusted"].not_().sum()
        2
        """
        from gapbatch.queries.mask import mask, parse_question

        return mask(self, frame, parse_question(padding, reasons, width, label), instrument)

    @names_damage
    def plot(
        self, instrument: str | Iterable[str] | None = None, session: str | date | None = None
    ) -> "altair.TopLevelMixin":
        """A heat map of instruments by session or, given instruments, one day of each.

        >>> gapbatch.demo_day().plot().save("missing.html")
        """
        from gapbatch.views.charts import plot

        return plot(self, instrument, session)

    @names_damage
    def report(self, out: str | Path) -> Path:
        """Write one HTML file that works offline.

        >>> gapbatch.demo_day().report("report.html").name
        'report.html'
        """
        from gapbatch.views.report import write_report

        return write_report(self, out)

    def __repr__(self) -> str:
        from gapbatch.views.terminal import summary_text

        return summary_text(self.summary())

    def _repr_html_(self) -> str:
        from gapbatch.views.report import summary_html

        return summary_html(self)
