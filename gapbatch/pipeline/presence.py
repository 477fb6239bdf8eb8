"""Which bins hold a valid bar, which are in doubt, and which rows deserve suspicion."""

from typing import NamedTuple

import polars as pl

from gapbatch.bars.copies import has_many_trades, shows_trading
from gapbatch.bars.duplicates import OVERLAPS
from gapbatch.bars.placing import place
from gapbatch.bars.refetched import LAST_RESORT
from gapbatch.bars.runs import SIGNS, STAMP
from gapbatch.bars.validity import KIND, is_kind
from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import MAY_TRADE
from gapbatch.core import intervals
from gapbatch.core.clock import ALWAYS, DAY
from gapbatch.core.frames import changes, conform, lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import ANOMALY, DAY_NUMBER, NUMBER, declare
from gapbatch.pipeline.closures import on_closed_days, traded_closures
from gapbatch.pipeline.hidden_gaps import repeated_bars, unfinished_bars, with_winners
from gapbatch.pipeline.plan import Partition, Plan

_RUN = {"series": NUMBER, "start": NUMBER, "end": NUMBER}
BARS = declare({**_RUN, "kind": KIND, "file": NUMBER})
# Suspect rows in some bins. A null `bar_count` means one in each.
FLAGGED = declare({**_RUN, "file": NUMBER, "anomaly": ANOMALY, "bar_count": pl.Int64})
_NONE_FLAGGED = FLAGGED.to_frame()
_BUSY_DAYS = declare({"series": NUMBER, "day": DAY_NUMBER, "busy": pl.Boolean})


class Presence(NamedTuple):
    # Tidy BARS: the valid ones by their bins, and those of them in slots by their slots.
    bins: pl.DataFrame
    slots: pl.DataFrame
    # Tidy slots whose rows are invalid or disagree.
    doubted: pl.DataFrame
    flagged: list[pl.DataFrame]
    # Single rows between the grid's stamps, each with its `day` and `anomaly`.
    misplaced: pl.DataFrame
    # Tidy slots of the closed days through which a series traded.
    traded_closures: pl.DataFrame
    # Where a bar is a whole session: whether that of each `series` and `day` is `busy`.
    busy_days: pl.DataFrame


class Overlapping(NamedTuple):
    """Rows share slots. Their values must be read before the partition can be diagnosed."""

    overlaps: pl.DataFrame


def flagged(rows: pl.DataFrame, anomaly: str, bar_count: pl.Expr | None = None) -> pl.DataFrame:
    if rows.is_empty():
        return _NONE_FLAGGED
    return conform(rows.with_columns(anomaly=pl.lit(anomaly), bar_count=bar_count), FLAGGED)


def find_presence(plan: Plan, partition: Partition, grid: Grid) -> Presence | Overlapping:
    placed = place(partition.bars, grid)
    signs = {name: kind for name, kind in SIGNS.items() if name in placed.runs}
    rows = conform(placed.runs, declare({**BARS, **signs}))
    archived = rows.clear()
    if rows["file"].has_nulls():
        archived, rows = rows.filter(pl.col("file").is_null()), rows.drop_nulls("file")
    flags = [
        flagged(rows.filter(_is_filler(plan, rows)), "suspected_filler"),
        flagged(rows.filter(is_kind("invalid")), "invalid"),
    ]
    rows = intervals.tidied(_counted(plan, rows), "series")
    shared = intervals.covered_twice(rows, "series")
    unsettled = shared
    if shared.height:
        if partition.twins is None:
            return Overlapping(_overlaps(rows, shared, grid))
        winners, duplicates = _settled(plan, partition.twins, shared, grid)
        rows = with_winners(rows, shared, winners)
        unsettled = intervals.subtract(shared, winners, "series")
        flags += duplicates
    doubted = pl.concat([unsettled, rows.filter(is_kind("invalid")).select(*_RUN)])
    flags += [
        flagged(repeated_bars(rows, grid, plan.series["moves"]), "repeated_bar"),
        flagged(unfinished_bars(rows, grid), "unfinished_bar"),
    ]
    traits = (lookup(plan.series[name], "series") for name in ("reports_volume", "moves"))
    trading = on_closed_days(rows, grid).filter(shows_trading(rows, *traits)).select(*_RUN)
    valid = rows.select(*BARS).filter(~is_kind("invalid"))
    if shared.height:
        valid = intervals.join_adjoining(valid, ["series", "kind", "file"])
    if archived.height:
        valid, doubted = _with_archived(archived.select(*BARS), valid, doubted)
        sound = archived.filter(~is_kind("invalid")).select(*_RUN)
        trading = intervals.union(pl.concat([trading, sound]), "series")
    closures = traded_closures(trading, grid)
    if partition.quiet_closures is not None:
        closures = intervals.subtract(closures, partition.quiet_closures, "series")
    return Presence(
        valid,
        grid.bins_to_slots(valid),
        intervals.union(grid.bins_to_slots(doubted), "series"),
        flags,
        _misplaced(placed.misplaced, grid),
        closures,
        _busy_days(rows, grid),
    )


def _busy_days(rows: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    if grid.spec.size < DAY or "detail" not in rows:
        return _BUSY_DAYS.to_frame()
    bars = rows.filter(~is_kind("invalid"))
    return bars.select("series", day=lookup(grid.bins["day"], START), busy=has_many_trades())


def _with_archived(
    archived: pl.DataFrame, valid: pl.DataFrame, doubted: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A valid row settles its slot, whether it is in a file or in the archive."""
    sound = intervals.union(archived.filter(~is_kind("invalid")), "series")
    valid = pl.concat([valid, intervals.subtract(sound, valid, "series")])
    valid = intervals.tidied(valid, "series")
    doubted = pl.concat([doubted, archived.filter(is_kind("invalid")).select(*_RUN)])
    return valid, intervals.subtract(doubted, valid, "series")


def _is_filler(plan: Plan, rows: pl.DataFrame) -> pl.Expr:
    if not (rows["kind"] == "filler").any():
        return pl.lit(False)
    return is_kind("filler") & lookup(plan.series["reports_volume"], "series")


def _counted(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(~_is_filler(plan, rows)) if plan.settings.fillers == "absent" else rows


def _overlaps(rows: pl.DataFrame, shared: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    edges = grid.bins["edge"].extend_constant(grid.end, 1)
    parts = intervals.intersect(rows, shared, "series")
    return conform(parts.with_columns(start=lookup(edges, START), end=lookup(edges, END)), OVERLAPS)


def _settled(
    plan: Plan, twins: pl.DataFrame, shared: pl.DataFrame, grid: Grid
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """The row that counts in each shared bin where one does, and the duplicates."""
    rows = _counted(plan, place(twins, grid).runs.filter(~is_kind("invalid")))
    rows = rows.filter(intervals.touches(rows, shared, "series"))
    # The last to become available wins, and of those the last to be read.
    rows = rows.with_columns(pl.col("available").fill_null(ALWAYS))
    for rank in ("order", "available"):
        rows = rows if rows[rank].is_sorted() else rows.sort(rank, maintain_order=True)
    rows = intervals.tidied(rows, "series").with_columns(first=changes("series", "start"))
    wins = pl.col("first").shift(-1, fill_value=True)

    def is_as_the_winner(column: str) -> pl.Expr:
        return pl.when(wins).then(column).backward_fill() == pl.col(column)

    disagrees = is_as_the_winner("available") & ~is_as_the_winner("digest")
    # A vendor may have revised a bar between two refetches.
    disagrees &= pl.col("available") != LAST_RESORT
    bins = (
        rows.with_columns(conflict=disagrees & (plan.settings.duplicates == "agree"))
        .group_by(pl.col("first").cum_sum().set_sorted(), maintain_order=True)
        .agg(pl.col(*BARS, *SIGNS).last(), pl.col("conflict").any(), surplus=pl.len() - 1)
    )
    agreed, surplus = bins.filter(~pl.col("conflict")), pl.col("surplus")
    return agreed, [
        flagged(agreed.filter(surplus > 0), "duplicate", surplus),
        flagged(bins.filter("conflict"), "conflicting_duplicate", surplus),
    ]


def _misplaced(rows: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Each distinct stamp once: off the grid within trading hours, else outside the session."""
    if rows.is_empty():
        return rows.with_columns(anomaly=pl.lit(None, ANOMALY), day=pl.lit(None, DAY_NUMBER))
    rows = rows.sort("series", "stamp", "kind", maintain_order=True)
    rows = rows.filter(changes("series", "stamp"))
    trading = grid.slots.filter(MAY_TRADE).select(start="opens", end="closes")
    in_hours = intervals.touches(rows.select(start=STAMP, end=STAMP + 1), trading)
    anomaly = (
        pl.when(is_kind("invalid")).then(pl.lit("invalid"))
        .when(in_hours).then(pl.lit("off_grid"))
        .otherwise(pl.lit("outside_session"))
    )  # fmt: skip
    day = lookup(grid.bins["day"], grid.bin_at(STAMP))
    return rows.with_columns(anomaly=anomaly.cast(ANOMALY), day=day)
