"""Some series' suspects, and how each trades in the sessions around any day."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from gapbatch.core.frames import count_below, count_up_to, lookup
from gapbatch.core.schemas import CLASS, DAY_NUMBER, HINT
from gapbatch.incidents.suspects import COUNTS
from gapbatch.pipeline import usual
from gapbatch.pipeline.plan import Plan

# Series are judged so many instrument-days at a time.
BATCH_SESSIONS = 1_500_000
# One session's part of an event. Parts of one `event` of a series belong together.
PART = (
    *("series", "feed_id", "day", "start", "end", "at_start", "at_end", *COUNTS[:3]),
    *("classification", "hint", "chance", "lost"),
)
_SLOTS = pl.col("slots")
_COUNTED = ("slots", "bars")
# Orders rows by series and then by day.
_PLACE = pl.col("series").cast(pl.Int64) * 2**32 + pl.col("day")


@dataclass(frozen=True)
class Dossier:
    """Each frame is in order of series and time."""

    sessions: pl.DataFrame
    lulls: pl.DataFrame
    # The series' parts in outages that took a whole session.
    blackouts: pl.DataFrame

    @cached_property
    def _places(self) -> pl.Series:
        return self.sessions.select(_PLACE).to_series()

    @cached_property
    def _sums(self) -> pl.DataFrame:
        """The `slots` and `bars` of the sessions before each row, and of all."""
        counts = self.sessions.select("slots", bars=_SLOTS - pl.col("absent"))
        return counts.select(
            pl.lit(0, pl.Int64).append(pl.col(n).cum_sum()).alias(n) for n in counts.columns
        )

    def session_number(self) -> pl.Expr:
        """Of each row's `series` and `day`. A day on which its feed was wholly dark has none."""
        return count_below(self._places, _PLACE).cast(pl.Int64)

    def with_history(self, events: pl.DataFrame) -> pl.DataFrame:
        """Fill each event's SIDES up from the sessions around it, and add its series' `record`."""

        def row_of(day: pl.Expr | int) -> pl.Expr:
            return count_below(self._places, pl.col("series").cast(pl.Int64) * 2**32 + day)

        rows = events.with_columns(
            oldest=row_of(-(2**31)),
            first=row_of(pl.col("first_day")),
            after=row_of(pl.col("last_day") + 1),
            newest=row_of(2**31),
        )
        lacking = {
            side: (wanted(_SLOTS) - pl.col(f"{side}_slots")).clip(0)
            for side, wanted in zip(
                usual.SIDES, (usual.side_slots, usual.side_slots, usual.overall_slots), strict=True
            )
        }
        borrowed = {
            "before": [self._earlier(lacking["before"])],
            "after": [self._later(lacking["after"])],
            "overall": [self._earlier(lacking["overall"]), self._later(lacking["overall"])],
        }
        for side, spans in borrowed.items():
            there = {n: pl.sum_horizontal(self._sum(n, *span) for span in spans) for n in _COUNTED}
            slots, bars = (pl.col(f"{n}_there") for n in _COUNTED)
            taken = pl.min_horizontal(lacking[side], slots)
            rows = rows.with_columns(
                slots_there=there["slots"], bars_there=there["bars"]
            ).with_columns(
                pl.col(f"{side}_slots") + taken,
                pl.col(f"{side}_bars") + (taken * bars / slots).fill_nan(0),
            )
        oldest, newest = pl.col("oldest"), pl.col("newest")
        return rows.with_columns(
            record_sessions=(newest - oldest).cast(pl.Int64) - (pl.col("after") - pl.col("first")),
            record_slots=self._sum("slots", oldest, newest),
            record_bars=self._sum("bars", oldest, newest),
        ).drop("oldest", "first", "after", "newest", "slots_there", "bars_there")

    def _sum(self, count: str, first: pl.Expr, after: pl.Expr) -> pl.Expr:
        return lookup(self._sums[count], after) - lookup(self._sums[count], first)

    def _earlier(self, slots: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The rows of the fewest sessions before an event that hold so many slots."""
        sums, first = self._sums["slots"], pl.col("first")
        start = count_up_to(sums, lookup(sums, first) - slots).clip(1) - 1
        return start.clip(pl.col("oldest"), first), first

    def _later(self, slots: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        sums, after = self._sums["slots"], pl.col("after")
        return after, count_below(sums, lookup(sums, after) + slots).clip(after, pl.col("newest"))


def numbered(plan: Plan, suspects: pl.LazyFrame) -> pl.LazyFrame:
    """The suspects of a plan's series, in the pipeline's types."""
    numbers = plan.series.select("series", "feed_id", plan.series_hashes)
    return (
        suspects.join(numbers.lazy(), "series_hash")
        .cast({"classification": CLASS, "hint": HINT, "session_date": DAY_NUMBER})
        .rename({"session_date": "day"})
        .drop("series_hash")
    )


def dossiers(plan: Plan, suspects: pl.LazyFrame) -> Iterator[Dossier]:
    count = suspects.select(pl.len()).collect().item() // BATCH_SESSIONS + 1
    for number in range(count):
        rows = numbered(plan, suspects.filter(pl.col("series_hash") % count == number))
        sessions = rows.filter(kind="session").select(
            "series",
            "feed_id",
            "day",
            "start",
            "end",
            "slots",
            "absent",
            *COUNTS,
            "classification",
            "busy",
        )
        queries = (
            sessions,
            rows.filter(kind="lull"),
            rows.filter(pl.col("lost").is_null(), kind="outage"),
        )
        days, lulls, blackouts = (query.collect().sort(_PLACE, "start") for query in queries)
        yield Dossier(*_without_first_mornings(plan, days, lulls), blackouts)


def _without_first_mornings(
    plan: Plan, sessions: pl.DataFrame, lulls: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A new listing starts to trade hours after the open. Only evidence makes a loss of those."""
    if plan.lifetimes is None:
        late = plan.series.filter(pl.col("first_bar_day") > plan.window.first_day)
        debuts = late.select("series", day="first_bar_day")
    else:
        debuts = plan.lifetimes.select("series", day="first_day")
    unproven = pl.sum_horizontal("proven", "unusable", "feed_failed") == 0
    mornings = lulls.join(debuts, ["series", "day"], "semi").filter(
        "at_start", ~pl.col("at_end"), unproven
    )
    if mornings.is_empty():
        return sessions, lulls
    counts = ("slots", "absent", "unexcused")
    rest = sessions.join(
        mornings["series", "day", *counts], ["series", "day"], "left", maintain_order="left"
    ).with_columns(pl.col(name) - pl.col(f"{name}_right").fill_null(0) for name in counts)
    others = lulls.join(mornings, ["series", "start"], "anti", maintain_order="left")
    return rest[sessions.columns], others
