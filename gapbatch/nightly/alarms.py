"""A job's incidents across runs, and which of them are new."""

from collections.abc import Collection

import numpy as np
import polars as pl

from gapbatch.batch.planning import NAMES
from gapbatch.core.spans import Array, Spans, expand, intersect, true_spans
from gapbatch.incidents import judging as incidents
from gapbatch.incidents.dossier import Watch
from gapbatch.incidents.suspects import TRACK_RECORD
from gapbatch.pipeline.plan import Plan

# Each series' track record, so that one night has a past to compare with.
_TOTALS = pl.Schema({**dict.fromkeys(NAMES, pl.String), **dict.fromkeys(TRACK_RECORD, pl.Int64)})


class Alarms:
    def __init__(
        self, earlier: pl.DataFrame | None, totals: pl.DataFrame | None, afresh: bool
    ) -> None:
        """Even a run that starts `afresh` does not raise the earlier incidents again."""
        self._earlier = incidents.SCHEMA.to_frame() if earlier is None else earlier
        self._kept = self._earlier.clear() if afresh else self._earlier
        self.totals = _TOTALS.to_frame() if totals is None else totals
        self._found: list[pl.DataFrame] = []

    def _of(self, plan: Plan) -> tuple[Array, Spans]:
        """Which kept incidents are of this plan, and their days, counted from its first."""
        ours = (
            self._kept["instruments"]
            .list.first()
            .is_in(plan.series["instrument"].implode())
            .to_numpy()
        )
        first, last = (
            self._kept[end].to_physical().to_numpy() - plan.window.first_day
            for end in ("first_session", "last_session")
        )
        return ours, Spans(first, last + 1)

    def whole_incidents(self, plan: Plan, stale: Array) -> Array:
        """An incident is judged whole, so one stale day makes all of its days stale."""
        ours, days = self._of(plan)
        days = days.take(ours)
        while True:
            touched = days.take(np.unique(intersect(days, true_spans(stale))[1]))
            spanned = expand(touched.lo, touched.lengths)[1]
            spanned = spanned[(spanned >= 0) & (spanned < len(stale))]
            if stale[spanned].all():
                return stale
            stale[spanned] = True

    def _track_record(self, plan: Plan) -> pl.DataFrame:
        return (
            plan.series.select(NAMES)
            .join(self.totals, NAMES, "left", maintain_order="left")
            .fill_null(0)
        )

    def watch(self, plan: Plan) -> Watch:
        return Watch(plan.series.height, self._track_record(plan).select(TRACK_RECORD).to_numpy().T)

    def replace(
        self, plan: Plan, days: Collection[int], watch: Watch, first_seen: Watch
    ) -> pl.DataFrame:
        """Put what was found in place of these days' incidents, and return it."""
        ours, spans = self._of(plan)
        self._kept = self._kept.filter(
            pl.Series(~(ours & np.isin(spans.lo + plan.window.first_day, list(days))))
        )
        self._found.append(incidents.find_incidents(plan, watch))
        before = self._track_record(plan)
        added = (
            pl.col(name) + pl.Series(line)
            for name, line in zip(TRACK_RECORD, first_seen.recent, strict=True)
        )
        self.totals = pl.concat(
            [self.totals.join(before, NAMES, "anti"), before.with_columns(added)]
        )
        return self._found[-1]

    def current(self) -> pl.DataFrame:
        return incidents.ranked([self._kept, *self._found])

    def new(self) -> pl.DataFrame:
        """Those with an instrument and a time that no earlier incident had."""
        found = incidents.ranked(self._found)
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
        return incidents.ranked([found.join(unseen, "rank", "semi")])
