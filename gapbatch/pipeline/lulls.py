"""Lulls: stretches in which one series has next to no bars, and how it trades around them."""

from dataclasses import dataclass

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import changes, picked, rows_where, totals_between
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.pipeline import usual

# A stray bar does not part two absences that are each this many times as long.
STRAY_RATIO = 8
_LEAST_SLOTS = 4
# By the log10 chance that its session's other slots give it, a lull is worth a closer look, or is
# so glaring that it says nothing of usual trading. One at a session's edge may go on in the next.
_NOTABLE, _NOTABLE_AT_AN_EDGE, _GLARING = -6.0, -2.0, -12.0
_SLOTS, _ABSENT = pl.col("slots"), pl.col("absent")


@dataclass(frozen=True)
class Trading:
    """A partition's slots that show how each series usually trades."""

    # Each instrument-day with the `start` and `end` of its judged slots, how many `slots` of
    # these its feed was not dark in, and how many of those are `absent`.
    days: pl.DataFrame
    # Tidy: those absent slots of each series, and the slots in which each feed was dark.
    absences: pl.DataFrame
    dark: pl.DataFrame

    def of_its_day(self, runs: pl.DataFrame, *columns: str) -> list[pl.Series]:
        return [picked(self.days[column], runs["instrument_day"]) for column in columns]

    def on_feeds(self, runs: pl.DataFrame) -> pl.DataFrame:
        return runs.with_columns(self.of_its_day(runs, "feed_id"))

    def within_hours(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Runs clipped to the judged slots. Those that lie outside them are left empty."""
        first, last = self.of_its_day(runs, "start", "end")
        return runs.with_columns(
            pl.max_horizontal(pl.min_horizontal(edge, last), first) for edge in (START, END)
        )

    def with_edges(self, runs: pl.DataFrame) -> pl.DataFrame:
        first, last = self.of_its_day(runs, "start", "end")
        return runs.with_columns(at_start=runs["start"] == first, at_end=runs["end"] == last)

    def with_sides(self, runs: pl.DataFrame, left_out: pl.DataFrame | None = None) -> pl.DataFrame:
        """Add the slots and bars of each run's SIDES, less any absences that are `left_out`."""
        feed, first, last = self.of_its_day(runs, "feed_id", "start", "end")
        start, end = self.within_hours(runs)["start", "end"]
        reach = runs.select(usual.side_slots(LENGTH)).to_series()
        spans = {
            "before": ((start - reach).clip(first), start),
            "after": (end, (end + reach).clip(None, last)),
            "earlier": (first, start),
            "later": (end, last),
        }
        windows = pl.concat(
            pl.DataFrame([runs["series"], feed, lo.alias("start"), hi.alias("end")])
            for lo, hi in spans.values()
        ).rechunk()
        lit = windows["end"] - windows["start"]
        lit -= intervals.shared_length(windows, self.dark, "feed_id")
        bars = lit - intervals.shared_length(windows, self.absences, "series")
        slots = (
            lit if left_out is None else lit - intervals.shared_length(windows, left_out, "series")
        )
        columns: dict[str, pl.Series] = {}
        for name, counts in (("slots", slots), ("bars", bars)):
            before, after, earlier, later = (
                counts.slice(n * runs.height, runs.height) for n in range(4)
            )
            columns |= {
                f"before_{name}": before,
                f"after_{name}": after,
                f"overall_{name}": earlier + later,
            }
        return runs.with_columns(**columns)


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
    return trading.with_sides(lulls, intervals.intersect(glaring, parts, "series")).drop(
        "others", "rough"
    )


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
