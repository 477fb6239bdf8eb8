"""What each lane of a timeline says of each slot: the bar, the evidence and any anomaly."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from gapbatch.core.vocabulary import CONFLICTING, LAYERS, UNKNOWN, Layer
from gapbatch.evidence.addressing import speaks_of
from gapbatch.queries.findings import Findings
from gapbatch.views.palette import CLASS_COLOURS

_USUAL, _EXCEPTION, _SUSPECT = "nothing unusual", "closed, halted, lost, gap or trades", "suspect"
# Later tones win where slots are pooled or sources overlap.
LAYER_COLOURS = {
    _USUAL: "#C9D6E3",
    "no evidence": "#F5EC92",
    _EXCEPTION: "#0072B2",
    "sources conflict": CLASS_COLOURS["conflicting_evidence"],
    _SUSPECT: "#CC79A7",
}


def slot_lanes(
    result: Findings, series: Mapping[str, Any], every: pl.DataFrame, anomalies: pl.DataFrame
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each lane's `slot`, `tone`, `status` and `detail`; a slot may have several rows, or none."""
    yield (
        "bars",
        every.select("slot", tone="classification", status="classification", detail="reason"),
    )
    said = _evidence_about(result, series, every)
    for layer in LAYERS:
        yield layer.name, _layer_lane(layer, every, said.filter(pl.col("layer") == layer.name))
    if anomalies.height:
        suspect = anomalies.select(
            "start", "end", tone=pl.lit(_SUSPECT), status="kind", detail=pl.lit("a suspect bar")
        )
        yield "anomalies", _over_slots(suspect, every)


def _evidence_about(
    result: Findings, series: Mapping[str, Any], every: pl.DataFrame
) -> pl.DataFrame:
    start, end = every["start"].min(), every["end"].max()
    rows = result.evidence.filter(
        speaks_of(series),
        pl.col("start") < end,
        pl.coalesce("end", "start") >= start,
    )
    return rows.collect()


def _layer_lane(layer: Layer, every: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
    """Where a bar is missing, the verdict that the ladder used; elsewhere, the rows as given."""
    is_session = layer.name == "session"
    # Silence is worth showing only where it leaves a slot unexplained.
    matters = (pl.col(layer.field) != UNKNOWN) | (pl.col("classification") == UNKNOWN)
    detail = pl.lit("the venue's hours" if is_session else "the verdict on a missing bar")
    verdicts = (
        every.drop_nulls(layer.field)
        .filter(matters)
        .select("slot", status=layer.field, detail=detail)
    )
    rows = said.select("start", "end", "status", detail=pl.format("from {}", "source"))
    others = [_over_slots(rows, every)]
    if is_session:
        status = pl.when("expected").then(pl.lit(layer.blanket)).otherwise(pl.lit(layer.exception))
        others.append(every.select("slot", status=status, detail=detail))
    statuses = (layer.blanket, UNKNOWN, layer.exception, CONFLICTING)
    tone = pl.col("status").replace_strict(dict(zip(statuses, LAYER_COLOURS, strict=False)))
    elsewhere = pl.concat(others).join(verdicts, "slot", "anti")
    return pl.concat([verdicts, elsewhere]).with_columns(tone=tone.cast(pl.String))


def _over_slots(rows: pl.DataFrame, every: pl.DataFrame) -> pl.DataFrame:
    """A copy of each row for each slot that it touches. An instant touches one."""
    instant = pl.col("start") + pl.duration(microseconds=1)
    ends = rows.select(pl.max_horizontal("end", instant)).to_series()
    first = every["end"].search_sorted(rows["start"], "right")
    after = every["start"].search_sorted(ends, "left")
    touched = rows.with_columns(slot=pl.int_ranges(first, after, dtype=pl.UInt32))
    return (
        touched.explode("slot")
        .drop_nulls("slot")
        .select("slot", pl.exclude("slot", "start", "end"))
    )
