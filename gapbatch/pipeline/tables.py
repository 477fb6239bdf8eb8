"""The pipeline's frames as the documented tables. Text stays encoded until it is read back."""

from functools import cache

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import IS_OPEN
from gapbatch.core import schemas
from gapbatch.core.frames import lookup, picked
from gapbatch.core.intervals import LENGTH
from gapbatch.core.repeats import as_enums
from gapbatch.core.schemas import SERIES, Columns
from gapbatch.ladder.rungs import CLASSIFIER_VERSION
from gapbatch.pipeline.plan import Plan


def as_table(rows: pl.DataFrame, schema: Columns) -> pl.DataFrame:
    is_text = (pl.String, pl.List(pl.String))
    return pl.DataFrame([rows[n] if k in is_text else rows[n].cast(k) for n, k in schema.items()])


@cache
def constant(text: str | None) -> pl.Expr:
    return pl.lit(text, pl.Enum([text or ""]))


def repeated(values: pl.DataFrame, rows: pl.Series) -> list[pl.Series]:
    """Each column of a small frame, at some row numbers."""
    return [picked(column, rows) for column in values]


def with_series_columns(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the columns that every table starts with."""
    # An enum's words are all written, which pays only if there are more rows than words.
    names = plan.series_words if rows.height > plan.series.height else plan.series.select(SERIES)
    return rows.with_columns(*repeated(names, rows["series"]), session_date="day")


def diagnoses_table(
    plan: Plan, grid: Grid, diagnoses: pl.DataFrame, states: pl.DataFrame
) -> pl.DataFrame:
    decided = (name for name in schemas.DIAGNOSES if name in states and name not in diagnoses)
    rows = grid.slot_times(diagnoses.with_columns(slot_count=LENGTH)).with_columns(
        *repeated(as_enums(states.select(decided)), diagnoses["state"]),
        calendar_version=constant(plan.spec.calendar.version),
        classifier_version=constant(CLASSIFIER_VERSION),
        knowledge_time=pl.lit(plan.as_of),
    )
    return as_table(with_series_columns(plan, rows), schemas.DIAGNOSES)


def coverage_table(plan: Plan, counts: pl.DataFrame) -> pl.DataFrame:
    rows = counts.with_columns(calendar_version=constant(plan.spec.calendar.version))
    return as_table(with_series_columns(plan, rows), schemas.COVERAGE)


def anomalies_table(plan: Plan, suspect_bars: pl.DataFrame, files: pl.Series) -> pl.DataFrame:
    rows = suspect_bars.with_columns(file=lookup(files, "file"), kind="anomaly")
    return as_table(with_series_columns(plan, rows), schemas.ANOMALIES)


def grid_table(grid: Grid) -> pl.DataFrame:
    rows = grid.slot_times(grid.stretches.with_columns(slot_count=LENGTH)).with_columns(
        calendar_version=pl.lit(grid.spec.calendar.version), session_date="day", expected=IS_OPEN
    )
    return as_table(rows, schemas.GRID)
