"""Each series' slots as steps, within which nothing that the ladder looks at changes."""

from collections.abc import Mapping, Sequence

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import IS_OPEN, SESSION
from gapbatch.core import intervals
from gapbatch.core.frames import conform, picked
from gapbatch.core.intervals import START
from gapbatch.core.schemas import NUMBER, declare
from gapbatch.evidence.activity import SLOT_RUNS, Activity
from gapbatch.evidence.silence import broken_silences
from gapbatch.evidence.timeline import Timeline
from gapbatch.evidence.verdicts import stance
from gapbatch.pipeline.absences import candidates
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.presence import Presence

# What is true of a step. Beside these, it has a column for each source of activity, with that
# one's verdict.
FACTS = declare(
    {
        "session": SESSION,
        "compared": SESSION,
        # The timeline's step, where evidence rows speak.
        "step": NUMBER,
        "doubted": pl.Boolean,
        "traded_while_closed": pl.Boolean,
        "before_first_bar": pl.Boolean,
        # Before the input's first bar or after its last, where those set the window.
        "at_edge": pl.Boolean,
    }
)


def find_steps(
    plan: Plan,
    grid: Grid,
    days: pl.DataFrame,
    absences: pl.DataFrame,
    presence: Presence,
    timeline: Timeline,
    activities: Sequence[Activity],
    archived: Mapping[str, pl.DataFrame],
) -> pl.DataFrame:
    """The tidy steps that hold an absence, with their FACTS and how many slots are `absent`."""
    at_edge = (pl.col("closes") <= plan.edges[0]) | (pl.col("stamp") > plan.edges[1])
    runs = intervals.intersect(
        grid.slot_runs("day", "session", "compared", at_edge=at_edge, open=IS_OPEN),
        grid.stretches.select("start", "end", stretch=START),
    )
    steps = candidates(days.with_columns(timeline.audiences["audience"]), runs)
    steps = steps.drop("feed_id", "day", "listed", "open")
    steps = intervals.overlay(steps, timeline.steps, "audience").drop("audience")
    steps = intervals.overlay(steps, presence.doubted.with_columns(doubted=True), "series")
    closures = presence.traded_closures.with_columns(traded_while_closed=True)
    steps = intervals.overlay(steps, closures, "series")
    for activity in activities:
        broken = broken_silences(activity, _trading(plan, presence), grid)
        verdicts = _verdicts(activity, absences, broken)
        if (earlier := archived.get(activity.source)) is not None:
            kept = earlier.select(*SLOT_RUNS, pl.col("verdict").alias(activity.source))
            both = pl.concat([intervals.subtract(verdicts, kept, "series"), kept])
            verdicts = intervals.tidied(both, "series")
        steps = intervals.overlay(steps, verdicts, "series")
    # Nothing is known to have been due before an instrument's first bar.
    sources = pl.col([activity.source for activity in activities])
    return steps.with_columns(
        pl.when(~pl.col("before_first_bar")).then(sources),
        pl.col("doubted", "traded_while_closed").fill_null(False),
        absent=intervals.shared_length(steps, absences, "series"),
    ).filter(pl.col("absent") > 0)


def _trading(plan: Plan, presence: Presence) -> pl.DataFrame:
    """The slots whose bars have volume. In a series that never reports any, every bar counts."""
    bars = presence.slots
    shows = (bars["kind"] == "traded") | ~picked(plan.series["reports_volume"], bars["series"])
    return conform(bars, SLOT_RUNS).filter(shows)


def _verdicts(activity: Activity, absences: pl.DataFrame, broken: pl.DataFrame) -> pl.DataFrame:
    # Of the many slots with trades, only the few that lack a bar matter.
    lost = intervals.intersect(activity.traded, conform(absences, SLOT_RUNS), "series")
    traded = intervals.union(lost, "series")
    quiet = intervals.subtract(activity.seen, traded, "series")
    said = (
        ("exception", traded),
        ("blanket", intervals.subtract(quiet, broken, "series")),
        ("unknown", intervals.intersect(quiet, broken, "series")),
    )
    rows = pl.concat(runs.with_columns(stance(name).alias(activity.source)) for name, runs in said)
    return intervals.tidied(rows, "series")
