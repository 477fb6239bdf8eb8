"""Each instrument-day's slots, counted by class."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.totals import totals_by
from gapbatch.core.vocabulary import CLASSES
from gapbatch.pipeline.plan import BARS_ARE_DUE
from gapbatch.pipeline.presence import Presence


def count_slots(
    days: pl.DataFrame, steps: pl.DataFrame, states: pl.DataFrame, presence: Presence, grid: Grid
) -> pl.DataFrame:
    """The instrument-days that have a slot or a bar, with the counts of the coverage table."""
    absent, kind = steps["absent"], states["classification"][steps["state"]]
    counts = {name: absent * (kind == name) for name in states["classification"].unique()}
    counts["missing"] = absent * steps["expected"]
    by_class = totals_by(pl.DataFrame(counts), steps["instrument_day"], days.height)
    by_day = grid.day_bins.join(grid.open_hours["day", "slot_count"], "day", "left")
    rows = days.hstack(by_class).join(by_day, "day", maintain_order="left")
    # Bars count as present wherever they lie, unless between the stamps of a session.
    outside = presence.misplaced.filter(anomaly="outside_session").group_by("series", "day").len()
    return (
        rows.with_columns(present=intervals.shared_length(rows, presence.bins, "series"))
        .join(outside, ["series", "day"], "left", maintain_order="left")
        .with_columns(
            **{name: 0 for name in CLASSES[1:] if name not in counts},
            present=pl.col("present") + pl.col("len").fill_null(0),
            expected=pl.col("slot_count").fill_null(0) * BARS_ARE_DUE,
        )
        .filter(pl.sum_horizontal(CLASSES) > 0)
    )
