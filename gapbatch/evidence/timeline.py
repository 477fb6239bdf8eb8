"""What the evidence table says of each slot, as steps within which nothing changes.

Most series hear only what is said of their whole feed, so they are one *audience* and share their
steps. A series that a statement names is an audience of its own.
"""

from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.core import intervals
from gapbatch.core.schemas import LAYER, NUMBER, declare
from gapbatch.evidence.verdicts import MARKS, VOTES, votes, with_verdict

# A series' own number or, below zero, one for its feed.
AUDIENCES = declare({"series": NUMBER, "audience": NUMBER})
STEPS = declare({"audience": NUMBER, "start": NUMBER, "end": NUMBER, "step": NUMBER})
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
_SPEAKER = ("source", "layer", "independent")


class Timeline(NamedTuple):
    audiences: pl.DataFrame
    steps: pl.DataFrame
    votes: pl.DataFrame
    lineage: pl.DataFrame

    def slots_where(self, holds: pl.Expr) -> pl.DataFrame:
        """Each series' slots on which some layer's votes meet a condition."""
        steps = self.steps.join(self.votes.filter(holds), "step", "semi")
        return steps.join(self.audiences, "audience").select("series", "start", "end")


def build_timeline(statements: pl.DataFrame, grid: Grid, series: pl.DataFrame) -> Timeline:
    """`series` has the number and the `feed_id` of each series that the statements may be on."""
    own = pl.col("series").is_in(statements["series"].drop_nulls().implode())
    audiences = series.select("series", audience=pl.when(own).then("series").otherwise(_WHOLE_FEED))
    if statements.is_empty():
        return Timeline(audiences, *(s.to_frame() for s in (STEPS, STEP_VOTES, LINEAGE)))
    heard = _heard(statements, series.filter(own))
    touched = grid.touching(heard)
    marks = _marks(heard, touched, grid)
    steps = intervals.split([touched, marks], "audience").with_columns(
        step=pl.int_range(pl.len(), dtype=NUMBER)
    )
    cited = intervals.intersect(
        touched.select("audience", "start", "end", "row"), steps, "audience"
    )
    lineage = cited.select(*LINEAGE).unique().sort(*LINEAGE)
    return _joined(Timeline(audiences, steps, _votes(marks, steps), lineage))


def _heard(statements: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """Each statement with each audience that hears it."""
    general = statements.filter(pl.col("series").is_null()).drop("series")
    return pl.concat(
        [
            statements.drop_nulls("series").rename({"series": "audience"}),
            general.with_columns(audience=_WHOLE_FEED),
            general.join(named.select("feed_id", audience="series"), "feed_id"),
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


def _votes(marks: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    flags = {mark: pl.col("mark") == mark for mark in MARKS}
    marked = intervals.intersect(marks, steps, "audience").select("step", *_SPEAKER, **flags)
    by_source = with_verdict(marked.group_by("step", *_SPEAKER).agg(pl.col(MARKS).any()))
    by_layer = by_source.select("step", "layer", **votes()).group_by("step", "layer")
    return by_layer.agg(pl.col(VOTES).any()).filter(pl.any_horizontal(VOTES))


def _joined(timeline: Timeline) -> Timeline:
    """Join neighbouring steps that have the same votes and the same lineage."""
    said = pl.concat(
        rows.select("step", said=pl.struct(pl.exclude("step")).hash())
        for rows in (timeline.votes, timeline.lineage)
    )
    digested = timeline.steps.join(said.group_by("step").sum(), "step", maintain_order="left")
    steps = intervals.join_adjoining(digested, ["audience", "said"]).drop("said")
    kept = pl.col("step").is_in(steps["step"].implode())
    return Timeline(
        timeline.audiences, steps, timeline.votes.filter(kept), timeline.lineage.filter(kept)
    )
