"""Evidence across runs: each file is read once, and each open-ended row's end is sought once."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.batch.inputs import Inputs
from gapbatch.batch.loading import next_bars
from gapbatch.batch.scans import Scans
from gapbatch.core.clock import NEVER
from gapbatch.core.frames import count_up_to, lookup
from gapbatch.core.intervals import START
from gapbatch.core.schemas import NAMES
from gapbatch.evidence.gather import ADAPTERS
from gapbatch.nightly.carryover import Carryover
from gapbatch.nightly.catalog import Catalog, file_key, file_version
from gapbatch.pipeline.plan import Plan

_ASKED = ["evidence_id", "start", *NAMES]
_ANSWERS = pl.Schema(
    {
        "evidence_id": pl.String,
        "start": pl.Int64,
        **dict.fromkeys(NAMES, pl.String),
        "next_bar": pl.Int64,
    }
)


def evidence_extracts(
    inputs: Inputs, scans: Scans, carried: Carryover, folder: Path
) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    """Each flag's rows, and what to store of them. What a deleted file said is still known."""
    flags = [flag for flag in ADAPTERS if getattr(inputs.settings, flag)]
    transaction, stored = carried.transaction, carried.of_files.get("evidence", {})
    before = {
        flag: {"files": {}, "key": None, "sources": None} | stored.get(flag, {})
        for flag in ADAPTERS
    }
    if carried.must_reread:
        before = {flag: known | {"files": {}} for flag, known in before.items()}
    changed = {
        flag: [
            one
            for one in inputs.sources[flag]
            if before[flag]["files"].get(file_key(one, folder)) != file_version(one)
        ]
        for flag in ADAPTERS
    }
    sources = {
        flag: [os.path.relpath(one, folder) for one in getattr(inputs.settings, flag)]
        for flag in flags
    }
    fresh = scans.read_evidence(changed)
    rows, kept = {}, {}
    for flag in flags:
        read = {file_key(one, folder): (one, fresh[flag][one.name]) for one in changed[flag]}
        frames = [
            extract.rows.with_columns(input=pl.lit(key)) for key, (_, extract) in read.items()
        ]
        if before[flag]["key"]:
            earlier = transaction.base.frame(before[flag]["key"]).filter(
                ~pl.col("input").is_in(list(read))
            )
            present = [file_key(one, folder) for one in inputs.sources[flag]]
            earlier = _without_withdrawn(
                earlier, present, frames, before[flag]["sources"] == sources[flag]
            )
            before[flag]["files"] = {
                k: v
                for k, v in before[flag]["files"].items()
                if k in present or k in earlier["input"]
            }
            frames.insert(0, earlier)
        if frames:
            whole = pl.concat(frames)
            versions = {
                key: "" if extract.withheld else file_version(one)
                for key, (one, extract) in read.items()
            }
            key = (
                transaction.put("memory", whole)
                if read or before[flag]["sources"] != sources[flag]
                else before[flag]["key"]
            )
            rows[flag], kept[flag] = (
                whole.drop("input"),
                {"files": before[flag]["files"] | versions, "key": key, "sources": sources[flag]},
            )
    return rows, kept


def _without_withdrawn(
    earlier: pl.DataFrame, present: list[str], fresh: list[pl.DataFrame], same_sources: bool
) -> pl.DataFrame:
    """A file that is gone was archived, unless it was unlisted or its rows came in another."""
    gone = ~pl.col("input").is_in(present)
    if not same_sources:
        return earlier.filter(~gone)
    if not fresh:
        return earlier
    said = (
        ["evidence_id"]
        if "evidence_id" in earlier.columns
        else earlier.drop("file", "input").columns
    )
    restated = earlier.filter(gone).join(pl.concat(fresh), said, "semi", nulls_equal=True)
    return earlier.join(restated, [*said, "input"], "anti", nulls_equal=True)


class Resumptions:
    """The bar that ends each open-ended row.

    Only bars that changed since can give another answer.
    """

    def __init__(
        self, inputs: Inputs, scans: Scans, bars: Catalog, earlier: pl.DataFrame | None
    ) -> None:
        self._inputs, self._scans, self._bars = inputs, scans, bars
        self._earlier = _ANSWERS.to_frame() if earlier is None else earlier
        self._answers = _ANSWERS.to_frame()

    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> pl.Series:
        known, touched = pl.col("next_bar"), self._bars.touched
        following = count_up_to(touched["end"], START)
        first_change = lookup(touched["start"].extend_constant(NEVER, 1), following)
        unchanged_until = pl.when(known.is_not_null()).then(first_change - plan.spec.size - 1)
        asked = (
            rows.select("evidence_id", "start", "series")
            .with_columns(lookup(plan.series[name], "series") for name in NAMES)
            .join(self._earlier, _ASKED, "left", maintain_order="left")
            .with_columns(known.fill_null(NEVER), after=pl.max_horizontal(START, unchanged_until))
        )
        found = asked["next_bar"]
        stale = asked.with_row_index().filter(pl.col("after") < known.clip(None, plan.as_of))
        if stale.height:
            since = stale.select(start=pl.min("after"), end=pl.lit(NEVER))
            bars = self._scans.read("bars", self._bars.overlapping(since))
            found = found.scatter(stale["index"], next_bars(self._inputs, bars, plan, stale))
        self._answers = pl.concat([self._answers, asked.select(_ASKED).with_columns(found)])
        return found

    def stored(self) -> pl.DataFrame:
        return self._answers.unique(_ASKED)
