"""The `daily` table: each whole session's volume, beside that of its daily bar."""

import polars as pl

from gapbatch.calendars.grid import Grid, build_grid
from gapbatch.core.frames import lookup
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.schemas import DAILY, NAMES
from gapbatch.pipeline.partition import Outcome
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.pipeline.tables import as_table, with_series_columns

_INSTRUMENT_DAY = ["series", "day"]
# The last digits of a sum depend on the order of its terms, which must not make a new version.
_DIGITS = 11


def daily_table(
    plan: Plan, partition: Partition, outcome: Outcome, coverage: pl.DataFrame
) -> pl.DataFrame:
    assert partition.volumes is not None
    present = coverage.select(
        pl.col(NAMES).cast(pl.String), day=pl.col("session_date").to_physical(), bar_count="present"
    )
    bar_counts = present.join(plan.series.select(*NAMES, "series"), NAMES).drop(NAMES)
    missing = outcome.unexplained.group_by(_INSTRUMENT_DAY).agg(missing=LENGTH.sum())
    rows = plan.instrument_days(partition.series, *partition.days).filter("listed")
    rows = rows.join(_whole_sessions(plan, outcome.grid), "day", maintain_order="left")
    for more in (bar_counts, missing, partition.volumes):
        rows = rows.join(more, _INSTRUMENT_DAY, "left", maintain_order="left")
    rows = rows.with_columns(pl.col("bar_count", "missing", "volume", "row_count").fill_null(0))
    has_volume = lookup(plan.series["reports_volume"], "series") | (pl.col("bar_count") == 0)
    volume = pl.when(has_volume).then(_volume().round_sig_figs(_DIGITS))
    return as_table(with_series_columns(plan, rows.with_columns(volume=volume)), DAILY)


def _whole_sessions(plan: Plan, grid: Grid) -> pl.DataFrame:
    """The `day`, `start` and `end` of the sessions that neither the window nor the input cuts."""
    uncut = build_grid(plan.spec, grid.first_day, grid.last_day)
    whole = uncut.open_hours.join(grid.open_hours, ["day", "slot_count"], "semi")
    first_stamp, last_stamp = plan.edges
    reached = whole.filter(
        lookup(uncut.slots["closes"], START) > first_stamp,
        lookup(uncut.slots["stamp"], END - 1) <= last_stamp,
    )
    return uncut.slot_times(reached).select("day", "start", "end")


def _volume() -> pl.Expr:
    """Archived bars keep their volume. Those that have come since add their files' mean."""
    volume, rows, bars = pl.col("volume"), pl.col("row_count"), pl.col("bar_count")
    kept, kept_bars = pl.col("archived_volume"), pl.col("archived_bars")
    return (
        pl.when(kept_bars.is_null() | (rows >= bars)).then(volume)
        .when(bars > kept_bars).then(kept + volume * (bars - kept_bars) / rows.clip(1))
        .otherwise(kept * (bars / kept_bars))
    )  # fmt: skip
