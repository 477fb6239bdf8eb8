"""Which rows may be recovered now, and the fewest requests that ask for them."""

from datetime import timedelta

import numpy as np
import polars as pl

from gapbatch.core import clock
from gapbatch.core.clock import MILLISECOND
from gapbatch.core.config import Job
from gapbatch.core.schemas import INSTANT, SERIES, Columns
from gapbatch.core.spans import Array, Spans, between, equal_groups, expand, running_total
from gapbatch.ledger.rules import Rules, due_ms, is_leased

_COLUMNS: Columns = {
    "job": pl.String,
    **dict.fromkeys(SERIES, pl.String),
    "start": INSTANT,
    "end": INSTANT,
    "missing_bars": pl.Int64,
    "proven": pl.Boolean,
    "attempt": pl.Int64,
    "gap_ids": pl.List(pl.String),
}
REQUESTS = pl.Schema(_COLUMNS)
# Far enough apart that no request can join two series.
_SERIES_STRIDE = 1 << 40


def rules_of(job: Job) -> Rules:
    return Rules(job.finality_delay, job.backoff, job.confirmed, job.max_attempts, job.hold_hints)


def blocked_by(job: Job, now_ms: int) -> pl.Expr:
    """The first condition that keeps a row from being recovered, or null if none does."""
    return pl.coalesce(pl.when(holds).then(why) for holds, why in _obstacles(job, now_ms))


def is_eligible(job: Job, now_ms: int) -> pl.Expr:
    return ~pl.any_horizontal(holds.fill_null(False) for holds, _ in _obstacles(job, now_ms))


def _obstacles(job: Job, now_ms: int) -> list[tuple[pl.Expr, pl.Expr]]:
    assert job.start
    start = clock.as_utc(job.start).date()
    oldest = job.oldest_date or clock.day_date(-(10**5))
    if isinstance(oldest, timedelta):
        oldest = (clock.instant(now_ms * MILLISECOND) - oldest).date()
    return [
        (pl.col("resolved"), pl.lit("resolved: the bars arrived")),
        (pl.lit(not job.active), pl.lit("job: it is not active")),
        (pl.col("session_date") < start, pl.lit(f"job: it starts on {start}")),
        (pl.col("status") == "exhausted", pl.format("attempts: all {} are used", "attempts")),
        (pl.col("hold").is_not_null(), pl.format("hold: {}", "hold")),
        (is_leased(now_ms), pl.format("lease: claimed until {}", "next_retry_at_utc")),
        (
            ~pl.col("classification").is_in(job.eligible_classes),
            pl.format("policy: the class {} is not eligible", "classification"),
        ),
        (
            ~pl.col("reason").is_in(job.eligible_reasons),
            pl.format("policy: the reason {} is not eligible", "reason"),
        ),
        (
            pl.col("session_date") < oldest,
            pl.lit(f"policy: the provider serves nothing before {oldest}"),
        ),
        (
            pl.col("next_retry_at_ms") > now_ms,
            pl.format("time: not due until {}", "next_retry_at_utc"),
        ),
        (due_ms(rules_of(job)) > now_ms, pl.lit("time: the bars are not final yet")),
    ]


class _Ruler:
    """Counts the expected slots of one calendar, as a provider counts the bars of a request."""

    def __init__(self, grid: pl.DataFrame, size: int) -> None:
        stretches = grid.filter("expected").unique("start").sort("start")
        self._start, self._end = (
            stretches[name].to_physical().to_numpy() for name in ("start", "end")
        )
        self._before, self._size = running_total(stretches["slot_count"].to_numpy()), size

    def position(self, starts: Array) -> Array:
        stretch = np.searchsorted(self._start, starts, "right") - 1
        positions: Array = self._before[stretch] + (starts - self._start[stretch]) // self._size
        return positions

    def times(self, positions: Array) -> tuple[Array, Array]:
        stretch = np.searchsorted(self._before, positions, "right") - 1
        start = self._start[stretch] + (positions - self._before[stretch]) * self._size
        return start, np.minimum(start + self._size, self._end[stretch])


def plan_requests(eligible: pl.LazyFrame, grid: pl.DataFrame, job: Job) -> pl.DataFrame:
    """The most important requests for rows of one job and calendar.

    Only an overlong row is split.
    """
    names = pl.col("job", *SERIES).cast(pl.Categorical)
    numbers = ("gap_start_open_time_ms", "missing_bars_count", "attempts")
    rows = eligible.select(
        names, "gap_id", *numbers, proven=pl.col("classification") != "unknown"
    ).collect(engine="streaming")
    if rows.is_empty():
        return REQUESTS.to_frame()
    ruler, most = (
        _Ruler(grid, clock.micros(clock.parse_duration(rows[0, "bar_size"]))),
        job.bars_per_request,
    )
    series = rows.select(pl.struct(SERIES).rank("dense")).to_series().to_numpy().astype(np.int64)
    lo = series * _SERIES_STRIDE + ruler.position(rows[numbers[0]].to_numpy() * MILLISECOND)
    order = np.argsort(lo)
    lo, hi = lo[order], (lo + rows["missing_bars_count"].to_numpy())[order]
    row, chunk = expand(np.zeros(len(lo), np.int64), -((lo - hi) // most))
    lo, hi, row = (
        lo[row] + chunk * most,
        np.minimum(hi[row], lo[row] + (chunk + 1) * most),
        order[row],
    )

    first, after = _packed(Spans(lo, hi), most)
    requests = pl.DataFrame(
        {
            "start": pl.Series(ruler.times(lo[first] % _SERIES_STRIDE)[0]).cast(INSTANT),
            "end": pl.Series(ruler.times((hi[after - 1] - 1) % _SERIES_STRIDE)[1]).cast(INSTANT),
            "missing_bars": np.add.reduceat(hi - lo, first),
            "proven": np.logical_or.reduceat(rows["proven"].to_numpy()[row], first),
            "attempt": np.maximum.reduceat(rows["attempts"].to_numpy()[row], first) + 1,
            # Requests that share a row are made together or not at all.
            "batch": np.cumsum(np.append(True, row[first[1:]] != row[after[:-1] - 1])),
            "first": first,
            "count": after - first,
        }
    ).hstack(rows.select("job", *SERIES)[row[first]])
    ranked = (
        most_important(requests).with_row_index().sort(pl.col("index").min().over("batch"), "start")
    )
    whole_rows = ranked.with_columns(place=pl.int_range(1, pl.len() + 1)).filter(
        pl.col("place").max().over("batch") <= job.requests_per_run
    )
    chosen = whole_rows if whole_rows.height else ranked.head(job.requests_per_run)
    request, piece = expand(chosen["first"].to_numpy(), chosen["count"].to_numpy())
    ids = pl.DataFrame({"request": request, "gap_ids": rows["gap_id"].gather(row[piece])})
    listed = ids.group_by("request", maintain_order=True).agg("gap_ids")["gap_ids"]
    return chosen.with_columns(listed).select(*REQUESTS).cast(REQUESTS)


def _packed(slots: Spans, most: int) -> Spans:
    """Ranges of spans.

    Taking as much as fits, from the left, needs the fewest; all series advance together.
    """
    following = np.append(np.searchsorted(slots.hi, slots.lo + most, "right"), len(slots.lo))
    opens = np.zeros(len(following), bool)
    opens[-1] = True
    at = equal_groups(slots.lo // _SERIES_STRIDE).lo
    while len(at):
        opens[at] = True
        at = following[at][~opens[following[at]]]
    return between(np.flatnonzero(opens))


def most_important(requests: pl.DataFrame) -> pl.DataFrame:
    """Bars that evidence shows to exist come first, then the most bars, then the oldest."""
    return requests.sort(~pl.col("proven"), -pl.col("missing_bars"), "start", "job", *SERIES)
