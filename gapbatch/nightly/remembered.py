"""Evidence across runs: each file is read once, and each open-ended row's end is sought once."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapbatch.batch.inputs import Survey
from gapbatch.batch.loading import next_bars
from gapbatch.batch.planning import NAMES
from gapbatch.core.clock import NEVER
from gapbatch.core.spans import Array, Spans
from gapbatch.evidence.gather import ADAPTERS
from gapbatch.nightly.catalog import Catalog, file_key, file_version
from gapbatch.nightly.memory import Memory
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


def evidence_digests(
    survey: Survey, memory: Memory, folder: Path
) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    """Each flag's rows, and what to store of them. What a deleted file said is still known."""
    flags = [flag for flag in ADAPTERS if getattr(survey.settings, flag)]
    transaction, stored = memory.transaction, memory.of_files.get("evidence", {})
    before = {
        flag: {"files": {}, "key": None, "sources": None} | stored.get(flag, {})
        for flag in ADAPTERS
    }
    if memory.must_reread:
        before = {flag: known | {"files": {}} for flag, known in before.items()}
    changed = {
        flag: [
            one
            for one in survey.inputs[flag]
            if before[flag]["files"].get(file_key(one, folder)) != file_version(one)
        ]
        for flag in ADAPTERS
    }
    sources = {
        flag: [os.path.relpath(one, folder) for one in getattr(survey.settings, flag)]
        for flag in flags
    }
    fresh = survey.digest_evidence(changed)
    rows, kept = {}, {}
    for flag in flags:
        read = {file_key(one, folder): (one, fresh[flag][one.name]) for one in changed[flag]}
        frames = [digest.rows.with_columns(input=pl.lit(key)) for key, (_, digest) in read.items()]
        if before[flag]["key"]:
            earlier = transaction.base.frame(before[flag]["key"]).filter(
                ~pl.col("input").is_in(list(read))
            )
            present = [file_key(one, folder) for one in survey.inputs[flag]]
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
                key: "" if digest.withheld else file_version(one)
                for key, (one, digest) in read.items()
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

    def __init__(self, survey: Survey, bars: Catalog, earlier: pl.DataFrame | None) -> None:
        self._survey, self._bars = survey, bars
        self._earlier = _ANSWERS.to_frame() if earlier is None else earlier
        self._answers = _ANSWERS.to_frame()

    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> Array:
        asked = pl.concat(
            [rows.select("evidence_id", "start"), plan.series.select(NAMES)[rows["series"]]],
            how="horizontal",
        )
        known = asked.join(self._earlier, _ASKED, "left", maintain_order="left")["next_bar"]
        start, found = rows["start"].to_numpy(), known.fill_null(NEVER).to_numpy().copy()
        touched = self._bars.touched
        first_change = (
            np.append(touched.lo, NEVER)[np.searchsorted(touched.hi, start, "right")]
            - plan.layout.size
        )
        after = np.where(known.is_null().to_numpy(), start, np.maximum(start, first_change - 1))
        stale = np.flatnonzero((after < found) & (after < plan.as_of))
        if len(stale):
            self._survey.scan_bars(
                self._bars.overlapping(Spans(after[stale].min(keepdims=True), np.array([NEVER])))
            )
            found[stale] = next_bars(
                self._survey, plan, rows["series"].to_numpy()[stale], after[stale]
            )
        self._answers = pl.concat([self._answers, asked.with_columns(next_bar=pl.Series(found))])
        return found

    def stored(self) -> pl.DataFrame:
        return self._answers.unique(_ASKED)
