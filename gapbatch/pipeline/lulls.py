"""Lulls: stretches in which one series has next to no bars, and how it trades around them."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import changes, rows_where
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.totals import totals_between
from gapbatch.pipeline import usual
from gapbatch.pipeline.trading import Trading

# A stray bar does not part two absences that are each this many times as long.
STRAY_RATIO = 8
_LEAST_SLOTS = 4
# By the log10 chance that its session's other slots give it, a lull is worth a closer look, or is
# so glaring that it says nothing of usual trading. One at a session's edge may go on in the next.
_NOTABLE, _NOTABLE_AT_AN_EDGE, _GLARING = -6.0, -2.0, -12.0
_SLOTS, _ABSENT = pl.col("slots"), pl.col("absent")


def find_lulls(trading: Trading, grid: Grid) -> pl.DataFrame:
    """The tidy lulls that are worth judging: of their `slots`, so many are `absent`."""
    is_long = LENGTH >= min(_LEAST_SLOTS, usual.long_gap_slots(grid.spec.size))
    at_an_edge = pl.col("at_start") | pl.col("at_end")
    parts = trading.with_edges(trading.absences).filter(is_long | at_an_edge)
    lulls = trading.with_edges(_joined(trading.on_feeds(parts), trading.dark))
    day_slots, day_absent = map(pl.lit, trading.of_its_day(lulls, "slots", "absent"))
    others, rough = pl.col("others"), pl.col("rough")
    lulls = lulls.with_columns(others=day_slots - _SLOTS).with_columns(
        rough=_ABSENT * ((day_absent - _ABSENT + 1) / (others + 1)).log10()
    )
    is_the_only_gap = day_absent == _ABSENT
    lulls = lulls.filter(
        (rough < _NOTABLE)
        | ((rough < _NOTABLE_AT_AN_EDGE) & at_an_edge)
        | (_SLOTS >= others)
        | (is_the_only_gap & (_ABSENT >= usual.long_gap_slots(grid.spec.size)))
    )
    glaring = lulls.filter(rough < _GLARING, _SLOTS < others).select("series", "start", "end")
    left_out = intervals.intersect(glaring, parts, "series")
    return trading.with_sides(lulls.drop("others", "rough"), left_out)


def _joined(absences: pl.DataFrame, dark: pl.DataFrame) -> pl.DataFrame:
    between = absences.select("feed_id", start=pl.min_horizontal(END.shift(), START), end=START)
    apart = between["end"] - between["start"] - intervals.shared_length(between, dark, "feed_id")
    shorter = pl.min_horizontal(LENGTH, LENGTH.shift())
    opens = absences.select(changes("instrument_day") | (shorter < apart * STRAY_RATIO)).to_series()
    lengths = (absences["end"] - absences["start"]).cast(pl.Int64)
    bounds = rows_where(opens).extend_constant(absences.height, 1)
    return (
        absences["series", "instrument_day", "start"]
        .filter(opens)
        .with_columns(
            end=absences["end"][bounds[1:] - 1],
            absent=totals_between(lengths, bounds),
            slots=totals_between(lengths + apart * ~opens, bounds),
        )
    )
