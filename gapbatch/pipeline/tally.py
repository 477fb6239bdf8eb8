"""The counts that a summary is made of: taken from tables, and added up across partitions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any

import polars as pl

from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.vocabulary import CLASSES, LAYERS
from gapbatch.ledger.rows import UNEXPLAINED
from gapbatch.pipeline.closures import TRADED_ID
from gapbatch.pipeline.suspect_bars import (
    bars_by_kind,
    distinct_bars,
    increase,
    worst_first,
    worst_of,
)

_LARGEST_GAPS = 5
_GAP_COLUMNS = ("instrument", "start", "end", "slots", "classification", "hint", "timezone")


@dataclass
class Tally:
    # `expected`, `missing`, `misdated`, `suspect_bars`, `harmless_bars`, `sunday_bars` and
    # `friday_gaps`.
    totals: Counter[str] = field(default_factory=Counter)
    slots: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str] = field(default_factory=Counter)
    anomalies: Counter[str] = field(default_factory=Counter)
    hints: Counter[str] = field(default_factory=Counter)
    # Expected slots that are unknown, by each layer that is silent on them.
    unsettled: Counter[str] = field(default_factory=Counter)
    # The days on which a calendar, by name, has an expected slot.
    sessions: set[tuple[str, date]] = field(default_factory=set)
    # The closed days on which trading leaves some slots in doubt.
    traded_closures: set[date] = field(default_factory=set)
    largest: list[dict[str, Any]] = field(default_factory=list)
    worst_anomalies: list[dict[str, Any]] = field(default_factory=list)
    # For trades and reference bars: the first and last instant that they cover.
    covered: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Instruments whose bars are wider than the others, and how many slots wide.
    coarse: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        for counts in fields(self):
            if isinstance(ours := getattr(self, counts.name), Counter | set):
                ours.update(getattr(other, counts.name))
        ranked = sorted(
            self.largest + other.largest,
            key=lambda gap: (-gap["slots"], gap["start"], gap["instrument"]),
        )
        self.largest = ranked[:_LARGEST_GAPS]
        self.worst_anomalies = worst_first(self.worst_anomalies + other.worst_anomalies)
        self.coarse |= other.coarse
        for source, span in other.covered.items():
            self._widen(source, *span)

    def cover(self, source: str, spans: pl.DataFrame) -> None:
        if spans.height:
            self._widen(source, *spans.select(pl.min("start"), pl.max("end")).row(0))

    def _widen(self, source: str, start: int, end: int) -> None:
        known = self.covered.get(source, (start, end))
        self.covered[source] = (min(start, known[0]), max(end, known[1]))

    def count_anomalies(self, rows: pl.DataFrame, earlier: pl.DataFrame | None = None) -> None:
        """Add the anomalies of whole series-days, or what they have beyond an `earlier` version."""
        if rows.is_empty():
            return
        by_kind, bars = bars_by_kind(rows), distinct_bars(rows)
        if earlier is not None and earlier.height:
            by_kind = increase(by_kind, bars_by_kind(earlier))
            bars = increase(bars, distinct_bars(earlier))
        self.anomalies.update(_counter(by_kind.group_by("kind").agg(pl.sum("bar_count"))))
        self.totals.update(bars.select(pl.sum("suspect_bars", "harmless_bars")).row(0, named=True))
        self.worst_anomalies = worst_first(self.worst_anomalies + worst_of(by_kind, bars))

    def count_misdated(self, rows: pl.DataFrame) -> None:
        self.count_anomalies(rows)
        self.totals["misdated"] += int(rows["bar_count"].sum())

    @property
    def outside_hours(self) -> int:
        """Misdated bars are outside every session too, but say nothing of the hours."""
        return self.anomalies["outside_session"] - self.totals["misdated"]


def longest(gaps: pl.DataFrame) -> pl.DataFrame:
    """The rows with no fewer `slots` than the last of the largest gaps."""
    return gaps.filter(pl.col("slots") >= pl.col("slots").top_k(_LARGEST_GAPS).min())


def tally_of(tables: Mapping[str, pl.LazyFrame], gaps: pl.LazyFrame) -> Tally:
    """From the diagnoses, coverage, anomalies and grid; and gaps with the summary's columns."""
    slots, kind = pl.col("slot_count"), pl.col("classification")
    absent = pl.col("bar_state") == "absent"
    silent = {layer.name: absent & (pl.col(layer.field) == "unknown") for layer in LAYERS}
    has_activity = pl.col("activity_status").is_in(["trades", "no_trades"])
    silent |= {"independence": absent & has_activity & ~pl.col("activity_independent")}
    silent |= {"bar": ~absent}
    unexplained = tables["diagnoses"].filter(UNEXPLAINED)
    calendar = pl.col("calendar_version").str.replace("@[^@]*$", "")
    weekday = pl.col("session_date").dt.weekday()
    order = [-pl.col("slots"), pl.col("start"), pl.col("instrument")]
    in_doubt = tables["diagnoses"].filter(~pl.col("expected"), session_status="conflicting")
    cites_trading = pl.col("evidence_ids").cast(pl.List(pl.String)).list.contains(TRADED_ID)
    totals, by_class, by_hint, unsettled, anomalies, sessions, closures, largest = pl.collect_all(
        [
            tables["coverage"].select(
                pl.sum("expected", "missing", "present"),
                sunday_bars=pl.col("present").filter(weekday == 7, pl.col("expected") == 0).sum(),
                friday_gaps=pl.col("missing").filter(weekday == 5).sum(),
            ),
            tables["diagnoses"].select(
                **{name: slots.filter(kind == name).sum() for name in CLASSES}
            ),
            unexplained.group_by("hint").agg(slots.sum()),
            unexplained.filter(kind == "unknown").select(
                **{name: slots.filter(holds).sum() for name, holds in silent.items()}
            ),
            tables["anomalies"].drop("file"),
            tables["grid"].filter("expected").select(calendar, "session_date").unique(),
            in_doubt.filter(cites_trading).select("session_date").unique(),
            gaps.select(_GAP_COLUMNS).bottom_k(_LARGEST_GAPS, by=order).sort(order),
        ]
    )
    tally = Tally(
        totals=Counter(totals.drop("present").row(0, named=True)),
        slots=Counter(by_class.row(0, named=True)) + Counter(present=totals.item(0, "present")),
        hints=_counter(by_hint),
        unsettled=Counter(unsettled.row(0, named=True)),
        sessions=set(sessions.iter_rows()),
        traded_closures=set(closures["session_date"]),
        largest=as_json_rows(largest),
    )
    tally.count_anomalies(anomalies)
    return tally


def _counter(counts: pl.DataFrame) -> Counter[str]:
    return +Counter(dict(counts.drop_nulls().iter_rows()))
