"""Which series an outage of their feed hit, and what each lost by it."""

import polars as pl

from gapbatch.core.intervals import LENGTH
from gapbatch.pipeline import chance, usual
from gapbatch.pipeline.trading import Trading

# A series is named where it is at least this likely to have been hit.
_LIKELY = 0.8
# Of the series that an outage hits, the share that keeps some bars in it.
_KEEP_SOME = 0.2


def outage_losses(silent: pl.DataFrame, trading: Trading) -> pl.DataFrame:
    """`silent` has a row for each series with `unexcused` slots in a dark stretch, with that
    stretch's columns. `lost` is null where the rest of the session shows nothing of its trading."""
    absent, share_lost = pl.col("unexcused"), pl.col("share_lost")
    rows = trading.with_sides(silent).with_columns(slots=LENGTH.cast(pl.Int64), absent=absent)
    rows = rows.with_columns(fill=usual.likely_fill())
    fill, slots = pl.col("fill"), pl.col("slots")
    # Where only part of the feed went dark, a thin series may have been quiet by chance.
    by_chance = 10 ** chance.of_absences(absent, slots, fill * 0.999).fill_nan(0)
    if_hit = pl.when(pl.col("bars") == 0).then(1).otherwise(_KEEP_SOME / slots)
    was_hit = share_lost * if_hit / (share_lost * if_hit + (1 - share_lost) * by_chance)
    excused = slots - absent - pl.col("bars")
    lost = (fill * (slots - excused) - pl.col("bars")).clip(0, absent)
    hit = pl.col("was_hit")
    rated = rows.with_columns(was_hit=was_hit).with_columns(
        lost=lost * hit, was_hit=(hit >= _LIKELY).fill_null(True)
    )
    return rated.filter(hit | (pl.col("lost") > 0)).drop("fill", *usual.SIDE_COLUMNS)
