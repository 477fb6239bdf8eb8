"""The distinct decision states of a partition's steps, and the ladder's answer to each.

Millions of absences share a few states, so statuses, lineage and text are worked out once for each.
"""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.frames import lookup
from gapbatch.core.repeats import as_enums, distinct
from gapbatch.core.schemas import CLASS, LAYER, STANCE
from gapbatch.core.vocabulary import ASSUMPTIONS, BAR_STATES, LAYERS
from gapbatch.evidence.timeline import Timeline
from gapbatch.evidence.verdicts import (
    VOTES,
    is_independent,
    layer_stance,
    stance,
    votes,
    with_venue_halts,
)
from gapbatch.ladder.rungs import LADDER, deciding_rung
from gapbatch.pipeline.closures import TRADED_ID
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.pipeline.steps import FACTS

BARS_ID = "input:bars"
_PARTLY_HALTED = "Trading was halted for part of the slot."
_TRADED_WHILE_CLOSED = "The bars show trading on this closed day. If it was open, give --overrides."
_RUNGS = pl.DataFrame(
    [(rung.classification, rung.layer, rung.reason, rung.warning) for rung in LADDER],
    ["classification", "decisive_layer", "reason", "warning"],
    orient="row",
    infer_schema_length=None,
).cast({"classification": CLASS})


def decide_states(
    plan: Plan, steps: pl.DataFrame, timeline: Timeline, partition: Partition
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The steps, each with its row of the states; and those, with the diagnoses' columns."""
    sources = [activity.source for activity in partition.activity]
    facts, state = distinct(steps, [*FACTS, *sources])
    facts = facts.with_row_index("state").with_columns(
        pl.col("before_first_bar") & (pl.col("session") == "open")
    )
    facts = _with_stances(plan, facts, timeline, sources)
    states, same = _states_of(plan, facts, timeline, partition)
    steps = steps.drop(*FACTS, *sources).with_columns(state=same[state])
    alike = ["series", "stretch", "state"]
    return intervals.join_adjoining(steps, alike, absent=pl.col("absent").sum()), states


def _states_of(
    plan: Plan, facts: pl.DataFrame, timeline: Timeline, partition: Partition
) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct states, and the one that each row of facts comes to.

    A *case* is a state apart from the evidence rows that it cites, so there are fewer still.
    """
    cases, case = distinct(facts, facts.drop("state", "step").columns)
    cases = _with_statuses(plan, cases)
    cases = cases.with_columns(_RUNGS[cases.select(deciding_rung()).to_series()])
    cases = _with_grounds(plan, cases, [activity.source for activity in partition.activity])
    cited = _cited(facts["step"], timeline, partition.evidence).with_columns(case=case)
    _, state = distinct(cited, ["case", "lineage"])
    states = cited[state.arg_unique()].select(
        "feed_session",
        *(lookup(column, "case") for column in as_enums(cases.drop("grounds"))),
        evidence_ids=pl.concat_list(lookup(cases["grounds"], "case"), "cited"),
    )
    return states, state


def _all_votes(
    plan: Plan, facts: pl.DataFrame, timeline: Timeline, sources: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The votes on each state: of the evidence rows, the calendars, and the sources of activity."""
    yield facts.select("state", "step").join(timeline.votes, "step").drop("step")
    by_the_bars = pl.when("traded_while_closed").then(pl.lit("open"))
    for calendar in (pl.col("session"), pl.col("compared"), by_the_bars):
        verdict = (
            pl.when(calendar == "open").then(stance("blanket"))
            .when(calendar == "closed").then(stance("exception"))
        )  # fmt: skip
        yield facts.select("state", layer=pl.lit("session", LAYER), **votes(verdict, False, False))
    for source in map(pl.col, sources):
        said = votes(source, plan.settings.independent, False)
        yield facts.select("state", layer=pl.lit("activity", LAYER), **said)


def _with_stances(
    plan: Plan, facts: pl.DataFrame, timeline: Timeline, sources: Sequence[str]
) -> pl.DataFrame:
    """Add a column for each layer, null where no source speaks."""
    said = (
        pl.concat(_all_votes(plan, facts, timeline, sources))
        .group_by("state", "layer")
        .agg(pl.col(VOTES).any())
        .with_columns(stance=with_venue_halts(layer_stance()))
        .with_columns(independent=is_independent(pl.col("stance")))
    )
    extras = {"halt": ["partly_halted"], "activity": ["independent"]}
    for layer in LAYERS:
        columns = said.filter(layer=layer.name).select(
            "state", pl.col("stance").alias(f"{layer.name}_stance"), *extras.get(layer.name, [])
        )
        facts = facts.join(columns, "state", "left", maintain_order="left")
    return facts


def _with_statuses(plan: Plan, states: pl.DataFrame) -> pl.DataFrame:
    """The seven fields that the ladder looks at. An assumption fills in only for silence."""
    assumed = {layer for name in plan.settings.assume for layer in ASSUMPTIONS[name]}
    fields = {}
    for layer in LAYERS:
        said = pl.col(f"{layer.name}_stance")
        said = said.fill_null(stance("blanket" if layer.name in assumed else "unknown"))
        if layer.name == "session":
            said = pl.when("before_first_bar").then(stance("unknown")).otherwise(said)
        statuses = pl.Series(layer.statuses, dtype=pl.Enum(layer.statuses))
        fields[layer.field] = lookup(statuses, said.cast(STANCE).to_physical())
    bar_state = pl.when("doubted").then(pl.lit("unknown")).otherwise(pl.lit("absent"))
    return states.with_columns(
        bar_state=bar_state.cast(pl.Enum(BAR_STATES)),
        activity_independent=pl.col("independent").fill_null(False),
        **fields,
    )


def _cited(steps: pl.Series, timeline: Timeline, evidence: pl.DataFrame) -> pl.DataFrame:
    """For each step: the ids of its rows, a hash of those, and the latest `feed_session`."""
    rows = (
        timeline.lineage.filter(pl.col("step").is_in(steps.implode()))
        .join(evidence, "row", maintain_order="left")
        .with_columns(pl.col("step").set_sorted(), pl.col("row").hash())
        .group_by("step")
        .agg(
            pl.col("feed_session").last(ignore_nulls=True),
            cited="evidence_id",
            lineage=pl.sum("row"),
        )
    )
    found = steps.to_frame().join(rows, "step", "left", maintain_order="left")
    return found.with_columns(pl.col("cited").fill_null([]))


def _with_grounds(plan: Plan, cases: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """Add `warnings`, and as `grounds` the ids of the inputs, calendars and assumptions used."""
    cited = {BARS_ID: pl.lit(True), plan.spec.calendar.evidence_id: pl.lit(True)}
    if plan.spec.compared:
        cited.setdefault(plan.spec.compared.evidence_id, pl.col("compared") != "unknown")
    cited |= {f"input:{source}": pl.col(source).is_not_null() for source in sources}
    cited[TRADED_ID] = pl.col("traded_while_closed")
    warned = {_TRADED_WHILE_CLOSED: pl.col("traded_while_closed")}
    for name in plan.settings.assume:
        used = pl.any_horizontal(pl.col(f"{layer}_stance").is_null() for layer in ASSUMPTIONS[name])
        cited[f"assume:{name}"] = warned[f"Assumed, not observed: {name}."] = used
    warned[_PARTLY_HALTED] = pl.col("partly_halted") & (pl.col("halt_status") == "inactive")
    for source in sources:
        silent = f"The {source.replace('_', ' ')} are silent while the bars show trading."
        warned[silent] = pl.col(source) == "unknown"
    return cases.with_columns(grounds=_listed(cited), warnings=_listed(warned, pl.col("warning")))


def _listed(words: Mapping[str, pl.Expr], *more: pl.Expr) -> pl.Expr:
    """The words whose condition holds, and then some more."""
    chosen = (pl.when(holds).then(pl.lit(word)) for word, holds in words.items())
    return pl.concat_list(*chosen, *more).list.drop_nulls()
