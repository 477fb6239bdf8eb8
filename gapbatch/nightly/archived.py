"""Sessions whose files were deleted keep their diagnoses, less the bars that have arrived since."""

from typing import NamedTuple

import polars as pl

from gapbatch.core import intervals
from gapbatch.core.schemas import SERIES_DAY
from gapbatch.core.symbols import folded
from gapbatch.core.vocabulary import CLASSES
from gapbatch.queries.changes import changed_runs, instrument_batches
from gapbatch.store import parts

Frames = dict[str, pl.LazyFrame]


class Deleted(NamedTuple):
    """The sessions and instruments (null for any) that lost files of bars, and of activity."""

    bars: pl.DataFrame
    activity: pl.DataFrame


def kept_instrument_days(old: pl.LazyFrame, new: pl.LazyFrame, deleted: Deleted) -> pl.DataFrame:
    """From two coverage tables: the instrument-days that a deleted file would harm or touch."""
    both = old.join(new, SERIES_DAY, suffix="_now")
    fewer_bars = pl.col("present_now") < pl.col("present")
    fewer_answers = (pl.col("unknown_now") > pl.col("unknown")) & (
        pl.col("present_now") <= pl.col("present")
    )
    theirs = (folded(pl.col("instrument")) == pl.col("key")).fill_null(True)
    harmed = pl.concat(
        both.filter(loses).join(gone.lazy(), "session_date").filter(theirs).select(SERIES_DAY)
        for loses, gone in ((fewer_bars, deleted.bars), (fewer_answers, deleted.activity))
    )
    # The others' hints would change only because these seem to be absent.
    alike = both.filter(*(pl.col(name) == pl.col(f"{name}_now") for name in CLASSES))
    touched = alike.join(harmed, "session_date", "semi").select(SERIES_DAY)
    return pl.concat([harmed, touched]).unique().collect()


def with_kept_rows(old: Frames, new: Frames, kept: pl.DataFrame) -> dict[str, list[bytes]]:
    def spliced(name: str, ours: pl.Expr, rows: pl.LazyFrame) -> bytes:
        others = new[name].filter(ours).join(kept.lazy(), SERIES_DAY, "anti")
        return parts.encode(pl.concat([others, rows]).collect())

    grid = pl.concat([new["grid"], old["grid"].join(kept.lazy(), "session_date", "semi")]).unique()
    encoded = {
        "grid": [parts.encode(grid.collect())],
        "diagnoses": [],
        "coverage": [],
        "anomalies": [],
    }
    for ours in instrument_batches(old["diagnoses"], new["diagnoses"]):
        before = {
            name: old[name].filter(ours).join(kept.lazy(), SERIES_DAY, "semi")
            for name in list(encoded)[1:]
        }
        before["diagnoses"] = _still_absent(
            before["diagnoses"].collect(), new["diagnoses"].filter(ours), kept.filter(ours)
        )
        before["coverage"] = _recounted(before["coverage"], before["diagnoses"])
        for name, rows in before.items():
            encoded[name].append(spliced(name, ours, rows))
    return encoded


def _still_absent(old: pl.DataFrame, new: pl.LazyFrame, days: pl.DataFrame) -> pl.LazyFrame:
    """The old runs, cut down to the slots that the new files do not fill either."""
    marked = new.select(
        *SERIES_DAY, "start", "end", "evidence_ids", classification=pl.lit("absent")
    )
    parts_absent = (
        changed_runs(marked.collect(), old, days).filter(before="absent").drop_nulls("row")
    )
    runs = intervals.join_adjoining(parts_absent, ["row"], slot_count=pl.sum("slot_count"))
    return old[runs["row"]].with_columns(runs.select("start", "end", "slot_count")).lazy()


def _recounted(coverage: pl.LazyFrame, diagnoses: pl.LazyFrame) -> pl.LazyFrame:
    slots, absent = pl.col("slot_count"), CLASSES[1:]
    counts = {name: slots.filter(pl.col("classification") == name).sum() for name in absent}
    now = diagnoses.group_by(SERIES_DAY).agg(missing=slots.filter("expected").sum(), **counts)
    total = coverage.with_columns(present=pl.sum_horizontal(CLASSES)).drop("missing", *absent)
    joined = total.join(now, SERIES_DAY, "left").with_columns(
        pl.col("missing", *absent).fill_null(0)
    )
    return joined.with_columns(pl.col("present") - pl.sum_horizontal(absent)).select(
        coverage.collect_schema().names()
    )
