"""A job's incidents across runs, and which of them are new."""

from collections.abc import Collection

import polars as pl

from gapbatch.core.schemas import NAMES
from gapbatch.incidents import judging
from gapbatch.incidents.dossier import added
from gapbatch.incidents.suspects import RECORDED
from gapbatch.pipeline.plan import Plan

# Each series' track record, so that one night has a past to compare with.
_TOTALS = pl.Schema({**dict.fromkeys(NAMES, pl.String), **dict.fromkeys(RECORDED, pl.Int64)})


class Alarms:
    def __init__(
        self, earlier: pl.DataFrame | None, totals: pl.DataFrame | None, afresh: bool
    ) -> None:
        """Even a run that starts `afresh` does not raise the earlier incidents again."""
        self._earlier = judging.SCHEMA.to_frame() if earlier is None else earlier
        self._kept = self._earlier.clear() if afresh else self._earlier
        self.totals = _TOTALS.to_frame() if totals is None else totals
        self._found: list[pl.DataFrame] = []

    @staticmethod
    def _is_of(plan: Plan) -> pl.Expr:
        return pl.col("instruments").list.first().is_in(plan.series["instrument"].implode())

    def whole_incidents(self, plan: Plan, stale: set[int]) -> set[int]:
        """An incident is judged whole, so one stale day makes all of its days stale."""
        first, last = (pl.col(end).to_physical() for end in ("first_session", "last_session"))
        spans = self._kept.filter(self._is_of(plan), first < last).select(
            first.clip(plan.window.first_day), last.clip(None, plan.window.last_day) + 1
        )
        ranges = [range(*span) for span in spans.unique().iter_rows()]
        while more := {d for days in ranges if not stale.isdisjoint(days) for d in days} - stale:
            stale = stale | more
        return stale

    def track_record(self, plan: Plan) -> pl.DataFrame:
        """A row for each of the plan's series."""
        known = plan.series.join(self.totals, NAMES, "left", maintain_order="left")
        return known.select("series", pl.col(RECORDED).fill_null(0))

    def add_to_track_record(self, plan: Plan, sessions: pl.DataFrame) -> None:
        """Count sessions that are seen for the first time."""
        counts = added(self.track_record(plan), sessions).drop("series")
        others = self.totals.join(plan.series, NAMES, "anti")
        self.totals = pl.concat([others, plan.series.select(NAMES).hstack(counts)])

    def replace(self, plan: Plan, days: Collection[int], found: pl.DataFrame) -> None:
        """Put what was found in place of these days' incidents."""
        replaced = self._is_of(plan) & pl.col("first_session").to_physical().is_in(days)
        self._kept = self._kept.filter(~replaced)
        self._found.append(found)

    def current(self) -> pl.DataFrame:
        return judging.ranked([self._kept, *self._found])

    def new(self) -> pl.DataFrame:
        """Those with an instrument and a time that no earlier incident had."""
        found = judging.ranked(self._found)
        if found.is_empty() or self._earlier.is_empty():
            return found
        near = self._earlier.filter(
            pl.col("end") >= found["start"].min(), pl.col("start") <= found["end"].max()
        )
        mine, known = (
            rows.select("rank", "feed", "instruments", "start", "end").explode("instruments")
            for rows in (found, near)
        )
        pairs = mine.join(known, ["feed", "instruments"], suffix="_known")
        # Incidents of consecutive nights cover a longer one together.
        reach = (
            pairs.filter(
                pl.col("start_known") < pl.col("end"), pl.col("end_known") > pl.col("start")
            )
            .group_by("rank", "instruments")
            .agg(
                covered=(pl.col("start_known") <= pl.col("start")).any()
                & (pl.col("end_known") >= pl.col("end")).any()
            )
        )
        unseen = mine.join(reach.filter("covered"), ["rank", "instruments"], "anti")
        return judging.ranked([found.join(unseen, "rank", "semi")])
