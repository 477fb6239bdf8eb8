"""The slots that show how each series usually trades, and what lies on the sides of a run."""

from dataclasses import dataclass

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.frames import picked
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.pipeline import usual


@dataclass(frozen=True)
class Trading:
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
