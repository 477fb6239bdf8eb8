"""Which rows may be recovered now, and the fewest requests that ask for them."""

from datetime import timedelta

import numpy as np
import polars as pl

from gapbatch import clock
from gapbatch.clock import MILLISECOND
from gapbatch.config import Job
from gapbatch.ledger.rules import Rules, due_ms, is_leased
from gapbatch.schemas import INSTANT, SERIES
from gapbatch.spans import Array, equal_groups, expand, running_total

REQUESTS = pl.Schema(
    {
        "job": pl.String,
        **dict.fromkeys(SERIES, pl.String),
        "start": INSTANT,
        "end": INSTANT,
        "missing_bars": pl.Int64,
        "proven": pl.Boolean,
        "attempt": pl.Int64,
        "gap_ids": pl.List(pl.String),
    }
)
# Far enough apart that no request can join two series.
_SERIES_STRIDE = 1 << 40


def rules_of(job: Job) -> Rules:
    return Rules(job.finality_delay, job.backoff, job.confirmed, job.max_attempts, job.hold_hints)


def blocked_by(job: Job, now_ms: int) -> pl.Expr:
    """The first condition that keeps a row from being recovered, or null if none does."""
    oldest = job.oldest_date or clock.day_date(-(10**5))
    if isinstance(oldest, timedelta):
        oldest = (clock.instant(now_ms * MILLISECOND) - oldest).date()
    conditions = [
        (pl.col("resolved"), pl.lit("resolved: the bars arrived")),
        (pl.lit(not job.active), pl.lit("job: it is not active")),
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
    return pl.coalesce(pl.when(holds).then(why) for holds, why in conditions)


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


def plan_requests(rows: pl.DataFrame, grid: pl.DataFrame, most_bars: int) -> pl.DataFrame:
    """Requests for eligible rows of one job and calendar. Only a row too long for one is split."""
    rows = rows.sort(*SERIES, "gap_start_open_time_ms")
    ruler = _Ruler(grid, clock.micros(clock.parse_duration(rows[0, "bar_size"])))
    base = (
        rows.select(pl.struct(SERIES).rle_id()).to_series().to_numpy().astype(np.int64)
        * _SERIES_STRIDE
    )
    lo = base + ruler.position(rows["gap_start_open_time_ms"].to_numpy() * MILLISECOND)
    hi = lo + rows["missing_bars_count"].to_numpy()
    row, chunk = expand(np.zeros(len(lo), np.int64), -((lo - hi) // most_bars))
    base, lo, hi = (
        base[row],
        lo[row] + chunk * most_bars,
        np.minimum(hi[row], lo[row] + (chunk + 1) * most_bars),
    )

    # Taking as much as fits, from the left, needs the fewest requests. All series advance together.
    following = np.append(np.searchsorted(hi, lo + most_bars, "right"), len(lo))
    opens = np.zeros(len(lo) + 1, bool)
    opens[-1] = True
    at = equal_groups(base).lo
    while len(at):
        opens[at] = True
        at = following[at][~opens[following[at]]]
    pieces = rows[row].with_columns(
        request=pl.Series(np.cumsum(opens[:-1])),
        start=pl.Series(ruler.times(lo - base)[0]).cast(INSTANT),
        end=pl.Series(ruler.times(hi - base - 1)[1]).cast(INSTANT),
        bars=pl.Series(hi - lo),
    )
    return (
        pieces.group_by("request")
        .agg(
            pl.col("job", *SERIES, "start").first(),
            pl.col("end").last(),
            missing_bars=pl.col("bars").sum(),
            proven=(pl.col("classification") != "unknown").any(),
            attempt=pl.col("attempts").max() + 1,
            gap_ids="gap_id",
        )
        .select(*REQUESTS)
    )


def most_important(requests: pl.DataFrame) -> pl.DataFrame:
    """Bars that evidence shows to exist come first, then the most bars, then the oldest."""
    return requests.sort(~pl.col("proven"), -pl.col("missing_bars"), "start", "job", *SERIES)
