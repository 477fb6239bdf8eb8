"""What each series lost in each session, and so which of them a picture shows first."""

import polars as pl

from gapbatch.core.schemas import LOSSES, SERIES, SERIES_DAY
from gapbatch.core.vocabulary import CLASSES, LEDGER_CLASSES, to_follow_up
from gapbatch.queries.findings import Findings
from gapbatch.queries.versions import StoreRecord

COUNTS = ("expected", "missing", *CLASSES[1:])
TO_FOLLOW_UP: pl.Expr = to_follow_up({name: pl.col(name) for name in COUNTS})
# An estimate of less than half a bar is told as none.
WHOLE_BARS_LOST = pl.col("lost").round(3).round().cast(pl.Int64)
# Keeps one missing bar of an otherwise perfect series from outranking real trouble.
_LEAST_VARIANCE = 0.001


def is_judged(result: Findings) -> bool:
    """Results of format version 1 do not tell loss from thin trading."""
    if isinstance(result.record, StoreRecord):
        # Its summary would read every table.
        return result.record.is_judged
    return result.record["summary"].get("loss") is not None


def losses_of(result: Findings) -> pl.LazyFrame:
    return result.losses if is_judged(result) else pl.LazyFrame(schema=LOSSES)


def days_with_loss(result: Findings) -> pl.LazyFrame:
    """The coverage, with each day's `lost` bars and whether they are `estimated` and `judged`.

    Where loss was not judged, every bar that no evidence excuses stands in for it.
    """

    def of_job(job: Findings) -> pl.LazyFrame:
        totals = (
            losses_of(job)
            .group_by(SERIES_DAY)
            .agg(lost=pl.sum("lost_bars"), estimated=(pl.col("kind") == "estimated").any())
        )
        return job.coverage.join(totals, SERIES_DAY, "left", nulls_equal=True).with_columns(
            pl.col("lost").fill_null(0 if is_judged(job) else TO_FOLLOW_UP),
            pl.col("estimated").fill_null(False),
            judged=is_judged(job),
        )

    return pl.concat(map(of_job, result.by_job() or [result]))


def ranked_series(days: pl.LazyFrame) -> pl.DataFrame:
    """Each series of `days_with_loss` with its `label`, `missing` and `lost`, the worst first.

    Equal losses go by how far the worst session is from the series' norm, since ranking by bars
    missing would fill the page with instruments that hardly ever trade.
    """
    totals = days.group_by(SERIES).agg(
        pl.col("expected", "missing").sum(),
        lost=(pl.col("lost") * pl.col("judged")).sum(),
        worst=(TO_FOLLOW_UP / pl.col("expected").clip(1)).max(),
        unexcused=TO_FOLLOW_UP.sum(),
    )
    norm = pl.col("unexcused") / pl.col("expected").clip(1)
    # In units of the day-to-day scatter, which is widest for instruments that lack half their bars.
    excess = ((pl.col("worst") - norm) / (norm * (1 - norm) + _LEAST_VARIANCE).sqrt()).round(9)
    vanished = (pl.col("unexcused") == pl.col("expected")) & (pl.col("expected") > 0)
    series = totals.collect(engine="streaming").sort(
        -WHOLE_BARS_LOST,
        -pl.when(vanished).then(float("inf")).otherwise(excess),
        -pl.col("unexcused"),
        -pl.col("missing"),
        "instrument",
        *SERIES,
    )
    shared = series.filter(pl.col("instrument").is_duplicated())
    differing = [name for name in SERIES if name != "instrument" and shared[name].n_unique() > 1]
    label = pl.concat_str("instrument", *differing, separator=" / ", ignore_nulls=True)
    return series.select(*SERIES, "missing", lost=WHOLE_BARS_LOST, label=label)


def worst_sessions(days: pl.LazyFrame, series: pl.DataFrame) -> pl.DataFrame:
    """`series` with the `session_date` in which each lost most, or else lacks most.

    The latest of equals is taken.
    """
    undecided = pl.sum_horizontal(LEDGER_CLASSES)
    order = [WHOLE_BARS_LOST, TO_FOLLOW_UP, pl.col("missing"), pl.col("expected") > 0, undecided]
    worst = (
        days.join(series.lazy(), SERIES, "semi", nulls_equal=True)
        .group_by(SERIES)
        .agg(pl.col("session_date").sort_by(*order, "session_date").last())
        .collect(engine="streaming")
    )
    return series.join(worst, SERIES, nulls_equal=True, maintain_order="left")


def loss_text(lost: int, estimated: bool) -> str:
    return f"{'about ' * estimated}{lost:,} lost"
