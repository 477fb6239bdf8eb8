"""The suspects of a plan's partitions, collected in bounded memory until they are judged."""

import polars as pl

from gapbatch.core.frames import lookup
from gapbatch.incidents.suspects import ALONE, HOLED, RECORDED, TOGETHER, TRACK_RECORD, Suspects
from gapbatch.pipeline.plan import Plan

# A series with this many holed sessions, and fewer full ones, just trades thinly.
_MOST_HOLED_SESSIONS = 20


class Dossier:
    """Its track records have a row for each of the plan's series, in order."""

    def __init__(self, plan: Plan, earlier: pl.DataFrame | None = None) -> None:
        """`earlier` is the track record from sessions that are not being diagnosed."""
        self.recent = plan.series.select("series", **dict.fromkeys(RECORDED, 0)).cast(TRACK_RECORD)
        self.whole = self.recent if earlier is None else earlier
        self._holed_sessions = self.recent.select("series", holed="judged")
        self._alone, self._together = [ALONE.to_frame()], [TOGETHER.to_frame()]
        self._holed = [HOLED.to_frame()]

    def add(self, suspects: Suspects) -> None:
        self.recent = added(self.recent, suspects.track_record)
        self.whole = added(self.whole, suspects.track_record)
        may_be_full = self._holed_sessions["holed"] <= (
            self.whole["full_sessions"] + _MOST_HOLED_SESSIONS
        )
        holed = suspects.holed.group_by("series").agg(holed=pl.len().cast(pl.Int64))
        self._holed_sessions = added(self._holed_sessions, holed)
        self._alone.append(suspects.alone)
        self._together.append(suspects.together)
        self._holed.append(suspects.holed.filter(lookup(may_be_full, "series")))

    @property
    def alone(self) -> pl.DataFrame:
        return pl.concat(self._alone)

    @property
    def holed(self) -> pl.DataFrame:
        return pl.concat(self._holed)

    @property
    def together(self) -> pl.DataFrame:
        """Each stretch once, though several shards may have seen it."""
        slots = pl.col("slots")
        return (
            pl.concat(self._together)
            .group_by("feed_id", "start", maintain_order=True)
            .agg(
                pl.col("series").explode(),
                slots.sum(),
                pl.exclude("series", "slots").get(slots.arg_max()),
            )
        )


def added(totals: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Counts for every series, plus those of some."""
    aligned = totals.select("series").join(more, "series", "left", maintain_order="left")
    return totals.with_columns(
        pl.col(counts.name) + counts.fill_null(0) for counts in aligned.drop("series")
    )
