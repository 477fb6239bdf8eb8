"""The fewest requests that ask for some ledger rows, most important first."""

import polars as pl

from gapbatch.core import clock
from gapbatch.core.config import Job
from gapbatch.core.frames import changes, conform, lookup
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.repeats import distinct
from gapbatch.core.schemas import INSTANT, SERIES, WORD, Columns
from gapbatch.ledger.rows import END_MS, START_MS
from gapbatch.ledger.ruler import Ruler, in_parts
from gapbatch.ledger.worth import lost_bars

_COLUMNS: Columns = {
    "job": pl.String,
    **dict.fromkeys(SERIES, pl.String),
    "start": INSTANT,
    "end": INSTANT,
    "missing_bars": pl.Int64,
    "lost_bars": pl.Float64,
    "usual_fill": pl.Float64,
    "proven": pl.Boolean,
    "attempt": pl.Int64,
    "gap_ids": pl.List(pl.String),
    # When a request that should let others go first last failed, and otherwise 0.
    "failed_at": pl.Int64,
}
REQUESTS = pl.Schema(_COLUMNS)
# Far enough apart that no request can join two series.
_SERIES_STRIDE = 1 << 40


def plan_requests(
    eligible: pl.LazyFrame, grid: pl.DataFrame, losses: pl.DataFrame, fills: pl.DataFrame, job: Job
) -> pl.DataFrame:
    """The most important requests for rows of one job and calendar. Only a long row is split.

    `fills` has each series' `usual_fill`.
    """
    rows = eligible.select(
        pl.col("job", *SERIES).cast(WORD),
        *("gap_id", START_MS, END_MS, "missing_bars_count", "attempts", "failed_at"),
        proven=pl.col("classification") != "unknown",
    ).collect(engine="streaming")
    if rows.is_empty():
        return REQUESTS.to_frame()
    usual = fills.with_columns(pl.col(SERIES).cast(WORD))
    rows = rows.with_columns(lost_share=lost_bars(rows, losses) / pl.col("missing_bars_count"))
    ruler = Ruler(grid, rows[0, "bar_size"])
    parts = _parts(rows, ruler, job.bars_per_request)
    parts = parts.with_columns(request=_opens_request(parts, job.bars_per_request).cum_sum())
    requests = (
        parts.set_sorted("request")
        .group_by("request", maintain_order=True)
        .agg(
            start=START.first(),
            end=END.last(),
            missing_bars=LENGTH.sum(),
            lost_bars=(LENGTH * pl.col("lost_share")).sum().round(1),
            proven=pl.col("proven").any(),
            attempt=pl.col("attempts").max() + 1,
            first_row=pl.col("row").first(),
            failed_at=pl.col("failed_at").max(),
        )
        .with_columns(
            *(lookup(rows[name], "first_row") for name in ("job", *SERIES)),
            start=ruler.times(START % _SERIES_STRIDE)[0],
            end=ruler.times((END - 1) % _SERIES_STRIDE)[1],
        )
        .join(usual, SERIES, "left", maintain_order="left")
    )
    chosen = most_important(requests).head(job.requests_per_run)
    ids = (
        parts.join(chosen, "request", "semi", maintain_order="left")
        .with_columns(gap_ids=lookup(rows["gap_id"], "row"))
        .group_by("request")
        .agg("gap_ids")
    )
    return conform(chosen.join(ids, "request", maintain_order="left"), REQUESTS)


def _parts(rows: pl.DataFrame, ruler: Ruler, most: int) -> pl.DataFrame:
    """The rows' slots in order on one line, in parts that each fit in a request."""
    series = pl.lit(distinct(rows, SERIES)[1]).cast(pl.Int64)
    start = series * _SERIES_STRIDE + ruler.number(pl.col(START_MS) * clock.MILLISECOND)
    kept = ("row", "proven", "lost_share", "attempts", "failed_at", "missing_bars_count")
    return in_parts(rows.with_row_index("row").select(*kept, start=start).sort("start"), most)


def _opens_request(parts: pl.DataFrame, most: int) -> pl.Series:
    """Taking as much as fits, from the left, needs the fewest. All series advance together."""
    chain = parts.select(
        following=END.search_sorted(START + most, "right"), series=START // _SERIES_STRIDE
    )
    starts_series = chain.select(changes("series")).to_series()
    opening = [starts_series.arg_true()]
    while len(opening[-1]):
        following = chain["following"].gather(opening[-1])
        following = following.filter(following < parts.height)
        opening.append(following.filter(~starts_series.gather(following)))
    return pl.repeat(False, parts.height, eager=True).scatter(pl.concat(opening), True)


def most_important(requests: pl.DataFrame) -> pl.DataFrame:
    """The most lost bars first. Where none is likely, the series that most rarely lacks a bar."""
    worth = (-pl.col("lost_bars"), ~pl.col("proven"), -pl.col("usual_fill").fill_null(0))
    return requests.sort("failed_at", *worth, -pl.col("missing_bars"), "start", "job", *SERIES)
