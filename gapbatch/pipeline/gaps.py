"""The ledger as first seen, before any history."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import schemas
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.frames import lookup
from gapbatch.core.intervals import LENGTH
from gapbatch.core.repeats import as_enums, once_each
from gapbatch.core.schemas import INSTANT
from gapbatch.ledger.rows import END_MS, START_MS, gap_id, with_bounds
from gapbatch.ledger.rules import FIRST_SEEN, Rules, utc_text, with_state
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tables import as_table, constant, with_series_columns
from gapbatch.pipeline.tally import longest

_STATE = ("hold", "reason", "status", "next_retry_at_ms", "next_retry_at_utc")
_IDS_AT_ONCE = 50_000


def gaps_table(plan: Plan, grid: Grid, gaps: pl.DataFrame) -> pl.DataFrame:
    """`gaps` are merged diagnoses."""
    settings = plan.settings
    rules = Rules(settings.finality_delay, settings.backoff, settings.confirmed)

    def stated(cases: pl.DataFrame) -> pl.DataFrame:
        rows = cases.select(pl.col("classification", "hint").cast(pl.String), END_MS, **FIRST_SEEN)
        state = with_state(rows, rules, plan.as_of // MILLISECOND).select(
            *_STATE, gap_end_close_time_utc=utc_text(pl.col(END_MS))
        )
        return as_enums(state)

    def spelt(starts: pl.DataFrame) -> pl.DataFrame:
        return as_enums(starts.select(gap_start_open_time_utc=utc_text(pl.col(START_MS))))

    runs = gaps.select("series", "day", "start", "end", "classification", "hint", generation=0)
    rows = with_bounds(runs, grid, plan.series_hashes)
    rows = once_each(once_each(rows, ["end", "classification", "hint"], stated), ["start"], spelt)
    # Spelt all at once, the ids' parts would take more memory than the rest of the table.
    ids = pl.concat(some.select(gap_id()) for some in rows[["id_hash"]].iter_slices(_IDS_AT_ONCE))
    rows = rows.with_columns(gap_id=ids.to_series(), parent_gap_id=constant(None), attempts=0)
    return as_table(with_series_columns(plan, rows), schemas.GAPS)


def largest_gaps(plan: Plan, grid: Grid, gaps: pl.DataFrame) -> pl.LazyFrame:
    """The gaps that may be among the largest, as a tally takes them."""
    rows = grid.slot_times(longest(gaps.with_columns(slots=LENGTH)))
    return rows.lazy().with_columns(
        pl.col("start", "end").cast(INSTANT),
        instrument=lookup(plan.series["instrument"], "series"),
        timezone=pl.lit(plan.spec.calendar.timezone),
    )
