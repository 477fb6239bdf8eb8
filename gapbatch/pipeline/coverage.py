"""Each instrument-day's slots, counted by class."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import lookup
from gapbatch.core.vocabulary import CLASSES
from gapbatch.pipeline.plan import BARS_ARE_DUE
from gapbatch.pipeline.presence import Presence


def count_slots(
    days: pl.DataFrame, steps: pl.DataFrame, states: pl.DataFrame, presence: Presence, grid: Grid
) -> pl.DataFrame:
    """The instrument-days that have a slot or a bar, with the counts of the coverage table."""
    absent, kind = pl.col("absent"), pl.col("classification")
    counts = {name: absent * (kind == name) for name in CLASSES[1:]}
    by_class = (
        steps.with_columns(classification=lookup(states["classification"], "state"))
        .select("instrument_day", missing=absent * pl.col("expected"), **counts)
        .set_sorted("instrument_day")
        .group_by("instrument_day")
        .sum()
    )
    # Bars count as present wherever they lie, unless between the stamps of a session.
    outside = presence.misplaced.filter(anomaly="outside_session").group_by("series", "day").len()
    bins = days.join(grid.bin_runs("day"), "day", maintain_order="left")
    return (
        bins.with_columns(present=intervals.shared_length(bins, presence.bins, "series"))
        .join(outside, ["series", "day"], "left", maintain_order="left")
        .join(grid.open_hours.select("day", "slot_count"), "day", "left", maintain_order="left")
        .join(by_class, "instrument_day", "left", maintain_order="left")
        .with_columns(
            pl.col("missing", *counts).fill_null(0),
            present=pl.col("present") + pl.col("len").fill_null(0),
            expected=pl.col("slot_count").fill_null(0) * BARS_ARE_DUE,
        )
        .filter(pl.sum_horizontal(CLASSES) > 0)
    )
