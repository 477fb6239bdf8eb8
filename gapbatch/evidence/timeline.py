"""What the evidence table says of each slot, as steps within which nothing changes.

On most days a series hears only what is said of its whole feed, so the feed's series are one
*audience* and share their steps. On a day that a statement names it, it is an audience of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.frames import changes, conform, narrowed, stretch_numbers
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import DAY_NUMBER, LAYER, NUMBER, declare
from gapbatch.core.vocabulary import LAYERS
from gapbatch.evidence.verdicts import MARKS, VOTES, votes, with_verdict

# For each instrument-day: the series' own number or, below zero, one for its feed.
AUDIENCES = declare({"series": NUMBER, "day": DAY_NUMBER, "audience": NUMBER})
STEPS = declare({"audience": NUMBER, "start": NUMBER, "end": NUMBER, "step": NUMBER})
# In order of step.
STEP_VOTES = declare({"step": NUMBER, "layer": LAYER, **dict.fromkeys(VOTES, pl.Boolean)})
# The rows of the evidence table that touch each step, in order.
LINEAGE = declare({"step": NUMBER, "row": NUMBER})

_STANCE, _IS_HALT = pl.col("stance"), pl.col("layer") == "halt"
_WHOLE_FEED = -1 - pl.col("feed_id")
# A halt that ends inside a slot leaves the rest to the blanket, so it helps to cover that.
_HELPS_BLANKET = (_STANCE == "blanket") | (_IS_HALT & (_STANCE == "exception"))
# The statements that leave each mark.
_COVERING = {
    "covers_blanket": _HELPS_BLANKET,
    "covers_by_name": _HELPS_BLANKET & _IS_HALT & pl.col("named"),
    "covers_exception": (_STANCE == "exception") & pl.col("layer").is_in(["session", "halt"]),
    "covers_conflict": _STANCE == "conflicting",
}
_TOUCHING = {
    "touches_exception": _STANCE == "exception",
    "touches_doubt": _STANCE.is_in(["unknown", "conflicting"]),
}
_SPEAKER = ("source", "layer", "independent", "shipped")


class Timeline(NamedTuple):
    audiences: pl.DataFrame
    steps: pl.DataFrame
    votes: pl.DataFrame
    lineage: pl.DataFrame

    def slots_where(self, holds: pl.Expr, grid: Grid) -> pl.DataFrame:
        """Each series' slots on which some layer's votes meet a condition."""
        steps = self.steps.join(self.votes.filter(holds), "step", "semi")
        by_day = intervals.intersect(steps, grid.days)
        return by_day.join(self.audiences, ["audience", "day"])["series", "start", "end"]


def build_timeline(statements: pl.DataFrame, grid: Grid, days: pl.DataFrame) -> Timeline:
    """`days` has the `series`, `feed_id` and `day` of each instrument-day."""
    if statements.is_empty():
        audiences = conform(days.with_columns(audience=_WHOLE_FEED), AUDIENCES)
        return Timeline(audiences, *(s.to_frame() for s in (STEPS, STEP_VOTES, LINEAGE)))
    daily = _by_day(statements, grid)
    named = daily.drop_nulls("series").select("feed_id", "day", audience="series").unique()
    audiences = days.join(
        named.with_columns(series="audience"), ["series", "day"], "left", maintain_order="left"
    ).select("series", "day", pl.col("audience").fill_null(_WHOLE_FEED))
    heard = _heard(daily, named)
    touched = grid.touching(heard)
    marks = _marks(heard, touched, grid)
    steps = intervals.split([touched, marks], "audience").with_columns(
        step=pl.int_range(pl.len(), dtype=NUMBER)
    )
    return Timeline(audiences, steps, _votes(marks, steps), _lineage(touched, steps))


def _by_day(statements: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """A statement for each `day` whose slots it touches, clipped to their time."""
    touched = grid.touching(statements.with_columns(since=START, until=END))
    times = grid.slot_times(intervals.intersect(touched, grid.days))
    return times.with_columns(START.clip("since"), END.clip(None, "until")).drop("since", "until")


def _heard(statements: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """Each statement with each audience that hears it."""
    general = statements.filter(pl.col("series").is_null()).drop("series")
    return pl.concat(
        [
            statements.drop_nulls("series").rename({"series": "audience"}),
            general.with_columns(audience=_WHOLE_FEED),
            general.join(named, ["feed_id", "day"]),
        ],
        how="diagonal",
    )


def _marks(heard: pl.DataFrame, touched: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """The slots that each source's statements cover, together if they adjoin, or touch."""

    def marked(rows: pl.DataFrame, rules: dict[str, pl.Expr]) -> pl.DataFrame:
        return pl.concat(
            rows.filter(counts).select(
                "audience", *_SPEAKER, "start", "end", mark=pl.lit(mark, pl.Enum(MARKS))
            )
            for mark, counts in rules.items()
        )

    # One number for each mark, source and audience.
    source, mark = pl.col("source").cast(pl.Int64), pl.col("mark").to_physical()
    together = (pl.col("audience") * (source.max() + 1) + source) * len(MARKS) + mark
    covered = intervals.union(marked(heard, _COVERING).with_columns(together=together), "together")
    return pl.concat([grid.inside(covered.drop("together")), marked(touched, _TOUCHING)])


def _lineage(touched: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    cited = intervals.intersect(touched["audience", "start", "end", "row"], steps, "audience")
    # One number for each step and row is far quicker to sort than two.
    pairs = (cited["step"].cast(pl.Int64) * 2**32 + cited["row"]).sort()
    pairs = pairs.filter(pairs.ne_missing(pairs.shift()))
    return pl.DataFrame({"step": narrowed(pairs // 2**32), "row": narrowed(pairs)})


def _votes(marks: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    marked = intervals.intersect(marks, steps, "audience")
    # One number for each step, layer and source.
    step_and_layer = pl.col("step").cast(pl.Int64) * len(LAYERS) + pl.col("layer").to_physical()
    ordered = marked.select("step", *_SPEAKER, "mark").sort(
        step_and_layer * (pl.max("source") + 1) + pl.col("source")
    )
    flags = ordered.with_columns(**{mark: pl.col("mark") == mark for mark in MARKS})
    by_source = with_verdict(_any_of_neighbours(flags, ["step", "source"], MARKS))
    said = by_source.select("step", "layer", **votes(shipped="shipped"))
    return _any_of_neighbours(said.filter(pl.any_horizontal(VOTES)), ["step", "layer"], VOTES)


def _any_of_neighbours(rows: pl.DataFrame, keys: list[str], flags: Sequence[str]) -> pl.DataFrame:
    """One row for each stretch of equal keys, with the flags that any of its rows has."""
    opens = rows.select(changes(*keys)).to_series()
    firsts, stretch = rows.filter(opens), stretch_numbers(opens)
    return firsts.with_columns(
        firsts[flag].scatter(stretch.filter(rows[flag] & ~opens), True) for flag in flags
    )
