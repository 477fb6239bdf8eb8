"""Absences, cut wherever their decision state changes."""

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.frames import conform, picked
from gapbatch.core.schemas import CLASS, DAY_NUMBER, HINT, declare
from gapbatch.pipeline.absences import ABSENCES
from gapbatch.pipeline.hints import hint

# Tidy. `state` is a row of the states.
DIAGNOSED = declare(
    {
        **ABSENCES,
        "day": DAY_NUMBER,
        "state": pl.UInt32,
        "classification": CLASS,
        "hint": HINT,
        # Whether another source shows trading, and whether the slots have rows that cannot be used.
        "proven": pl.Boolean,
        "unusable": pl.Boolean,
    }
)


def diagnose_absences(
    absences: pl.DataFrame, steps: pl.DataFrame, states: pl.DataFrame, days: pl.DataFrame
) -> pl.DataFrame:
    runs = intervals.intersect(
        steps["series", "start", "end", "state"], absences[[*ABSENCES, "hint"]], "series"
    )
    facts = states.select(
        "classification",
        "before_first_bar",
        "at_edge",
        # Any source's word proves that a bar was due, independent or not.
        proven=pl.col("activity_status").is_in(["trades", "conflicting"]) & ~pl.col("doubted"),
        unusable="doubted",
    )
    described = runs.hstack([picked(fact, runs["state"]) for fact in facts])
    # A row that is there but invalid says nothing about how the instrument trades.
    hints = (
        pl.when("before_first_bar").then(hint("before_first_bar"))
        .when(~pl.col("expected") | pl.col("unusable")).then(hint(None))
        .when("at_edge").then(hint("input_edge"))
        .when(pl.col("proven") & (pl.col("hint") == "thinly_traded")).then(hint(None))
        .otherwise("hint")
    )  # fmt: skip
    day = picked(days["day"], runs["instrument_day"])
    return conform(described.with_columns(day, hint=hints), DIAGNOSED)
