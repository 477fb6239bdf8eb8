"""The report's tables: a bounded number of rows each, however large the result.

`series` is always what `instruments.series_totals` gives.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.schemas import INSTANT, SERIES
from gapbatch.core.vocabulary import GAP_STATUSES, HARMLESS_ANOMALIES, HELD
from gapbatch.ledger.rows import END_MS, START_MS
from gapbatch.ledger.worth import lost_bars
from gapbatch.queries.changes import instrument_batches
from gapbatch.queries.findings import Findings
from gapbatch.views.instruments import rounded

MOST_ROWS = 200
MOST_INCIDENTS = 500
MOST_PERIODS = 1_200
MOST_NAMES = 130_000
FIRST_NAMES = 5
Rows = list[dict[str, Any]]
_CLASS = pl.col("classification")


class Listing(NamedTuple):
    """Totals by group, the rows that matter most, and the count of all rows."""

    totals: Rows
    largest: Rows
    row_count: int


def _collected(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.collect(engine="streaming")


def _largest(rows: pl.LazyFrame, *sizes: str) -> pl.DataFrame:
    """The largest rows, then the earliest."""
    order = [*(-pl.col(size) for size in sizes), *map(pl.col, ("start", "instrument", "feed"))]
    return _collected(rows.bottom_k(MOST_ROWS, by=order)).sort(order)


def _placed(rows: pl.DataFrame, series: pl.DataFrame) -> Rows:
    """Each row with the `timezone` of its venue and the `detail` of its series."""
    known = series.select(*SERIES, "timezone", "detail")
    rows = rows.join(known, SERIES, "left", maintain_order="left")
    return as_json_rows(rows.with_columns(pl.col("timezone").fill_null("UTC")))


def _totals(rows: pl.LazyFrame, keys: list[str], size: str) -> pl.DataFrame:
    totals = _collected(rows.group_by(keys).agg(rows=pl.len(), size=pl.col(size).sum()))
    return totals.sort(-pl.col("size"), *keys)


def _listing(totals: pl.DataFrame, largest: Rows) -> Listing:
    return Listing(totals.to_dicts(), largest, int(totals["rows"].sum()))


def _with_names_that_fit(rows: pl.DataFrame) -> Rows:
    names = pl.col("instruments")
    fits = names.list.len().cum_sum() <= MOST_NAMES
    return as_json_rows(
        rows.with_columns(pl.when(fits).then(names).otherwise(names.list.head(FIRST_NAMES)))
    )


def classes(result: Findings, summary: Mapping[str, Any]) -> Rows:
    """Each class's slots in which a bar was `expected`, and its `other` ones."""
    absent = _totals(result.diagnoses.filter("expected"), ["classification"], "slot_count")
    due = dict(absent["classification", "size"].rows())
    due["present"] = summary["expected"] - summary["missing"]
    return [
        {"name": name, "expected": due.get(name, 0), "other": count - due.get(name, 0)}
        for name, count in summary["slots"].items()
        if count
    ]


def series_hit(incidents: pl.DataFrame) -> int:
    """The instruments that some incident names, counted once for each feed."""
    return incidents.select("feed", "instruments").explode("instruments").drop_nulls().n_unique()


def incidents(found: pl.DataFrame, known: pl.DataFrame | None) -> Rows:
    """`known` has the `status` and `note` that a store keeps for each."""
    rows = found.head(MOST_INCIDENTS)
    if known is None:
        return _with_names_that_fit(rows.with_columns(status=None, note=None))
    marks = known.select("incident_id", "status", "note").unique("incident_id")
    return _with_names_that_fit(rows.join(marks, "incident_id", "left", maintain_order="left"))


def explained(result: Findings, series: pl.DataFrame) -> Listing:
    """The periods that evidence excuses, each with its instruments. Halts come first."""
    period = ["venue", "start", "end", "classification"]
    rows = result.diagnoses.filter("expected", _CLASS.is_in(["expected_halt", "inactive"]))
    periods = _collected(rows.group_by(period).agg(pl.sum("slot_count")))
    order = [_CLASS, pl.col("start") - pl.col("end"), pl.col("start"), pl.col("venue")]
    top = periods.bottom_k(MOST_PERIODS, by=order)
    cited = pl.col("evidence_ids").explode().drop_nulls().unique().sort()
    # Unlike the join, a filter spares the scan the other rows' lists of ids.
    rows = rows.filter(pl.col(name).is_in(top[name].unique().implode()) for name in period)
    rows = rows.filter(
        (pl.col("end") - pl.col("start")).is_in((top["end"] - top["start"]).implode())
    )
    described = (
        _collected(
            rows.join(top.lazy(), period, "semi").select(*period, *SERIES[1:], "evidence_ids")
        )
        .join(series.select(*SERIES, "timezone"), SERIES)
        .group_by(period)
        .agg(
            pl.first("timezone"),
            instruments=pl.col("instrument").unique().sort(),
            instrument_count=pl.col("instrument").n_unique(),
            evidence_ids=cited.filter(~cited.str.contains("^(input:bars|calendar:)")),
        )
    )
    largest = _with_names_that_fit(
        top.join(described, period).sort(_CLASS, "start", "venue", "end")
    )
    return _listing(_totals(periods.lazy(), ["classification"], "slot_count"), largest)


def anomalies(result: Findings, series: pl.DataFrame) -> Listing:
    """The harmless kinds come last."""
    is_harmless = pl.col("kind").is_in(HARMLESS_ANOMALIES)
    rows = result.anomalies.with_columns(harm=(~is_harmless).cast(pl.Int8))
    totals = _totals(rows, ["kind"], "bar_count")
    return _listing(
        totals.sort(is_harmless, maintain_order=True),
        _placed(_largest(rows, "harm", "bar_count"), series),
    )


def ledger(result: Findings, series: pl.DataFrame, only_losses: bool) -> Listing:
    """`largest` has the rows that lost most, and none that is resolved or on hold."""
    gaps, size = result.table("gaps"), "missing_bars_count"
    is_held = (pl.col("status") == "open") & pl.col("hold").is_not_null()
    status = pl.when(is_held).then(pl.lit(HELD)).otherwise("status").alias("status")
    totals = _totals(
        gaps.with_columns(status), ["status", "hold", "reason", "classification"], size
    )
    totals = totals.sort(pl.col("status").cast(pl.Enum([*GAP_STATUSES, HELD])), maintain_order=True)

    def instant(column: str) -> pl.Expr:
        return (pl.col(column) * 1000).cast(INSTANT)

    live = gaps.filter(pl.col("hold").is_null(), pl.col("status") != "resolved").select(
        *(*SERIES, "classification", "status", "attempts", size, START_MS, END_MS),
        start=instant(START_MS),
        end=instant(END_MS),
        next_retry=instant("next_retry_at_ms"),
    )

    def worst(some: pl.Expr) -> pl.DataFrame:
        rows = _collected(live.filter(some))
        rows = rows.with_columns(lost_bars(rows, _collected(result.losses.filter(some))))
        wanted = (pl.col("lost_bars") > 0) | (not only_losses)
        return _largest(rows.lazy().filter(wanted), "lost_bars", size)

    top = _largest(pl.concat(map(worst, instrument_batches(live))).lazy(), "lost_bars", size)
    return _listing(totals, _placed(top.with_columns(lost=rounded(pl.col("lost_bars"))), series))


def changes(rows: pl.LazyFrame, series: pl.DataFrame) -> Listing:
    """Slots whose class changed in a store."""
    totals = _totals(rows, ["before", "after"], "slot_count")
    return _listing(totals, _placed(_largest(rows, "slot_count"), series))
