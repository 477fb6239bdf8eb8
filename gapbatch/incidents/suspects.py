"""The few gaps of a partition that may be, or be part of, an incident."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import conform, lookup
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.schemas import CLASS, DAY_NUMBER, HINT, MICROS, NUMBER, Columns, declare
from gapbatch.pipeline import chance
from gapbatch.pipeline.hints import Shapes, judged_slots
from gapbatch.pipeline.partition import Outcome

_LOSS: Columns = {"day": DAY_NUMBER, "start": MICROS, "end": MICROS, "slots": pl.Int64}
_LOSS |= {"classification": CLASS}
_SHAPE = {"hint": HINT, "chance": pl.Float64, "at_start": pl.Boolean, "at_end": pl.Boolean}
# One absence of one series. `judged` are its slots that count towards its chance, and `proven`
# says that evidence shows an outage.
ALONE = declare({"series": NUMBER, **_LOSS, **_SHAPE, "judged": pl.Int64, "proven": pl.Boolean})
# A stretch in which a feed went dark, with the series that were hit.
TOGETHER = declare({"feed_id": NUMBER, "series": pl.List(NUMBER), **_LOSS, **_SHAPE})
# An instrument-day with many unexplained slots, however scattered, out of `judged`.
HOLED = declare({"series": NUMBER, **_LOSS, "judged": pl.Int64})
# The slots that chances are judged on, those without a bar, the sessions, and those all but full.
RECORDED = ("judged", "missing", "sessions", "full_sessions")
TRACK_RECORD = declare({"series": NUMBER, **dict.fromkeys(RECORDED, pl.Int64)})

# An absence at a session's edge may go on in the next, so a milder one is kept.
_MILD = -3.0
_FULL, _HOLED = 0.02, 0.1
_SLOTS, _JUDGED = pl.col("slots"), pl.col("judged")
_IS_OUTAGE = pl.col("classification") == "feed_outage"
_WITHIN_THE_INPUT = pl.col("hint").ne_missing("input_edge")


class Suspects(NamedTuple):
    alone: pl.DataFrame
    together: pl.DataFrame
    holed: pl.DataFrame
    track_record: pl.DataFrame

    def without_days(self, days: Collection[int]) -> "Suspects":
        alone, together, holed = (rows.filter(~pl.col("day").is_in(days)) for rows in self[:3])
        return Suspects(alone, together, holed, self.track_record)


def find_suspects(outcome: Outcome) -> Suspects:
    grid, shapes, gaps = outcome.grid, outcome.shapes, outcome.unexplained
    if grid.spec.calendar.never_pauses:
        # A download from a market that never pauses starts and stops wherever it likes.
        gaps = gaps.filter(_WITHIN_THE_INPUT)
    gaps = gaps.with_columns(
        feed_id=lookup(shapes.days["feed_id"], "instrument_day"), judged=judged_slots(grid)
    )
    dark = shapes.dark.filter("reported")
    is_session = _JUDGED > 0
    record = shapes.days.select(
        "series",
        "judged",
        "missing",
        sessions=is_session,
        full_sessions=is_session & (pl.col("missing") <= _FULL * _JUDGED),
    )
    return Suspects(
        _timed(_alone(gaps, dark, shapes), grid, ALONE),
        _timed(_together(gaps, dark), grid, TOGETHER),
        _timed(_holed(gaps, shapes), grid, HOLED),
        conform(record, TRACK_RECORD).set_sorted("series").group_by("series").sum(),
    )


def _timed(rows: pl.DataFrame, grid: Grid, schema: pl.Schema) -> pl.DataFrame:
    return conform(grid.slot_times(rows), schema)


def _commonest_class(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    totals = rows.group_by(key, "classification").agg(_SLOTS.sum())
    return totals.sort(-_SLOTS, "classification").unique(key, keep="first").drop("slots")


def _alone(gaps: pl.DataFrame, dark: pl.DataFrame, shapes: Shapes) -> pl.DataFrame:
    """What is left of each unusual absence once the slots that its whole feed lost are out."""
    likelihood, at_start, at_end = pl.col("chance"), pl.col("at_start"), pl.col("at_end")
    unusual = shapes.absences.select(
        (likelihood < chance.INCIDENT)
        | ((at_start | at_end) & (likelihood < _MILD))
        | (at_start & at_end)
    ).to_series()
    rows = gaps.filter(lookup(unusual, "absence") | _IS_OUTAGE)
    shared = intervals.shared_length(rows, dark, "feed_id")
    own = rows.with_columns(slots=LENGTH - shared, judged=(_JUDGED - shared).clip(0))
    own = own.filter(_SLOTS > 0)
    missing, judged = (lookup(shapes.days[n], "instrument_day") for n in ("missing", "judged"))
    return (
        own.group_by("absence", maintain_order=True)
        .agg(
            pl.col("series", "instrument_day", "day", "start", "hint").first(),
            END.last(),
            pl.col("slots", "judged").sum(),
            proven=_IS_OUTAGE.any(),
        )
        .join(_commonest_class(own, "absence"), "absence", maintain_order="left")
        .with_columns(
            *(lookup(shapes.absences[edge], "absence") for edge in ("at_start", "at_end")),
            chance=chance.of_run(_JUDGED, missing, judged, in_one_day=True),
        )
    )


def _together(gaps: pl.DataFrame, dark: pl.DataFrame) -> pl.DataFrame:
    stretches = dark.with_row_index("stretch")
    hit = intervals.intersect(
        gaps.select("feed_id", "series", "start", "end", "classification", "hint"),
        stretches.select("feed_id", "start", "end", "stretch"),
        "feed_id",
    ).with_columns(slots=LENGTH)
    losses = hit.group_by("stretch").agg(
        pl.col("series").unique(maintain_order=True), _SLOTS.sum(), pl.col("hint").last()
    )
    described = losses.join(_commonest_class(hit, "stretch"), "stretch")
    return stretches.drop("hint").join(described, "stretch", maintain_order="left")


def _holed(gaps: pl.DataFrame, shapes: Shapes) -> pl.DataFrame:
    days = (
        gaps.with_columns(slots=_JUDGED * _WITHIN_THE_INPUT, row=pl.int_range(pl.len()))
        .set_sorted("instrument_day")
        .group_by("instrument_day", maintain_order=True)
        .agg(
            pl.col("series", "day").first(),
            START.first(),
            END.last(),
            _SLOTS.sum(),
            middle=pl.col("row").first() + pl.len() // 2,
        )
    )
    return days.with_columns(
        judged=lookup(shapes.days["judged"], "instrument_day"),
        classification=lookup(gaps["classification"], "middle"),
    ).filter(_SLOTS > 0, _SLOTS >= _HOLED * _JUDGED)
