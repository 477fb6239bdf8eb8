"""The few gaps of a partition that may be part of an incident, and each session's totals.

Incidents are judged from this table alone, so a store finds the same ones as a single batch.
"""

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.frames import lookup
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.schemas import MICROS, Columns
from gapbatch.core.totals import bounds_of, totals_by
from gapbatch.incidents.outages import outage_losses
from gapbatch.ledger.rows import UNEXPLAINED
from gapbatch.pipeline import usual
from gapbatch.pipeline.hints import Shapes
from gapbatch.pipeline.partition import Outcome
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tables import as_table
from gapbatch.pipeline.trading import Trading

# A store keeps the table, and diagnoses its sessions again when this changes.
SUSPECTS_VERSION = 2
SUSPECTS: Columns = {
    "series_hash": pl.UInt64,
    "session_date": pl.Date,
    # A series' `lull`, its part in an `outage` of its feed, or its whole `session`.
    "kind": pl.String,
    "start": MICROS,
    "end": MICROS,
    "at_start": pl.Boolean,
    "at_end": pl.Boolean,
    # Its slots that are judged, and those of them without a bar.
    "slots": pl.Int64,
    "absent": pl.Int64,
    # The absent slots that no evidence excuses. Of these, those in which another source shows
    # trading, those whose rows cannot be used, and those in which the feed is known to have failed.
    **dict.fromkeys(("unexcused", "proven", "unusable", "feed_failed"), pl.Int64),
    "classification": pl.String,
    "hint": pl.String,
    **dict.fromkeys(usual.SIDE_COLUMNS, pl.Int64),
    # Of an outage: its log10 chance, the share of the feed's bars that it took, whether the series
    # is likely to have been hit, and its lost bars where the session shows them.
    "chance": pl.Float64,
    "share_lost": pl.Float64,
    "was_hit": pl.Boolean,
    "lost": pl.Float64,
    # Of a session that is one bar: whether that shows many trades.
    "busy": pl.Boolean,
}
COUNTS = ("unexcused", "proven", "unusable", "feed_failed")
# So many unusable rows in one lull are an incident.
MANY_UNUSABLE = 5
WITHIN_THE_INPUT = pl.col("hint").ne_missing("input_edge")
_OF_OUTAGES = ("chance", "share_lost", "was_hit", "lost")
_FEED_FAILED = pl.col("classification") == "feed_outage"


def find_suspects(outcome: Outcome) -> pl.DataFrame:
    """A partition's suspects, each with its `series` and `day`."""
    shapes, trading = outcome.shapes, outcome.shapes.trading
    gaps = outcome.unexplained.filter(WITHIN_THE_INPUT)
    found = {}
    if trading.dark.height:
        # No whole market falls silent by chance, whatever a second source makes of it.
        silent = UNEXPLAINED | (pl.col("expected") & (pl.col("classification") == "inactive"))
        first, last = trading.dark.select(START.min(), END.max()).row(0)
        near = outcome.diagnoses.filter(START < last, END > first)
        hit = trading.on_feeds(near.filter(silent, WITHIN_THE_INPUT))
        found["outage"] = _outages(hit, shapes)
        gaps = intervals.subtract(trading.on_feeds(gaps), trading.dark, "feed_id")
    sessions = _sessions(gaps, trading).join(
        outcome.presence.busy_days, ["series", "day"], "left", maintain_order="left"
    )
    found |= {"lull": _lulls(gaps, shapes), "session": sessions}
    kinds = pl.Enum(list(found))
    rows = pl.concat(
        (rows.with_columns(kind=pl.lit(kind, kinds)) for kind, rows in found.items()),
        how="diagonal_relaxed",
    )
    return outcome.grid.slot_times(rows).with_columns(
        *(pl.lit(None, SUSPECTS[name]).alias(name) for name in _OF_OUTAGES if name not in rows),
        *trading.of_its_day(rows, "day"),
    )


def suspects_table(plan: Plan, suspects: pl.DataFrame) -> pl.DataFrame:
    hashes = lookup(plan.series_hashes, "series")
    return as_table(suspects.with_columns(series_hash=hashes, session_date="day"), SUSPECTS)


def _counts() -> dict[str, pl.Expr]:
    length = LENGTH.cast(pl.Int64)
    shares = (pl.lit(True), pl.col("proven"), pl.col("unusable"), _FEED_FAILED)
    return {
        name: pl.when(share).then(length).otherwise(0)
        for name, share in zip(COUNTS, shares, strict=True)
    }


def _described(gaps: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The COUNTS of some gaps, with the class and the hint of their longest."""
    return (
        gaps.with_columns(**_counts())
        .sort("unexcused", maintain_order=True)
        .group_by(keys)
        .agg(START.min(), END.max(), pl.sum(*COUNTS), pl.col("classification", "hint").last())
    )


def _outages(gaps: pl.DataFrame, shapes: Shapes) -> pl.DataFrame:
    trading = shapes.trading
    stretches = trading.dark.with_row_index("stretch")
    within = intervals.intersect(
        gaps, stretches.select("feed_id", "start", "end", "stretch"), "feed_id"
    )
    hit = _described(within, "stretch", "series", "instrument_day").drop("start", "end")
    silent = hit.join(stretches.drop("hint"), "stretch")
    bars = LENGTH - intervals.shared_length(silent, shapes.absences, "series")
    return outage_losses(silent.with_columns(bars=bars), trading)


def _lulls(gaps: pl.DataFrame, shapes: Shapes) -> pl.DataFrame:
    """The lulls that hold a gap. A known failure or unusable rows need no lull to be suspect."""
    trading, lulls = shapes.trading, shapes.lulls
    certain = intervals.union(gaps.filter(_FEED_FAILED | pl.col("unusable")), "instrument_day")
    if certain.height:
        runs = certain.select("series", "instrument_day", "start", "end")
        runs = runs.filter(~intervals.touches(runs, lulls, "series"))
        more = trading.with_sides(
            trading.with_edges(runs).with_columns(absent=LENGTH, slots=LENGTH)
        )
        lulls = intervals.tidied(pl.concat([lulls, more], how="diagonal_relaxed"), "series")
    numbered = lulls.with_row_index("lull")
    within = intervals.intersect(numbered.select("series", "start", "end", "lull"), gaps, "series")
    return numbered.drop("start", "end").join(_described(within, "lull"), "lull")


def _sessions(gaps: pl.DataFrame, trading: Trading) -> pl.DataFrame:
    """`start`, `end` and `classification` are those of the day's gaps, where it has any."""
    day, days = gaps["instrument_day"], trading.days.drop("start", "end")
    counts = trading.within_hours(gaps).select(**_counts())
    bounds = bounds_of(day, days.height)
    first, after = bounds[:-1], bounds[1:]

    def of_row(column: str, row: pl.Series) -> pl.Series:
        return gaps[column].gather(row.set(first == after, None))

    rows = days.hstack(totals_by(counts, day, days.height)).with_columns(
        of_row("start", first),
        of_row("end", after - 1),
        of_row("classification", (first + after) // 2),
    )
    return rows.filter(pl.col("slots") > 0)
