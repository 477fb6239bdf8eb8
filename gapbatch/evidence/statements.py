"""Evidence rows as claims on a market's series: who says what of whom, from when to when."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.bars.universe import folded
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import CLOSED, schedule
from gapbatch.core import clock
from gapbatch.core.spans import Array, equal_groups
from gapbatch.core.vocabulary import LAYERS
from gapbatch.evidence.table import KNOWN_AT

BLANKET, EXCEPTION, DOUBT, CONFLICT = range(4)
LAYER_INDEX = {layer.name: index for index, layer in enumerate(LAYERS)}
_STATUS_INDEX = {status: index for layer in LAYERS for index, status in enumerate(layer.statuses)}
# A closure this long is unheard of, so a session follows within it.
_LONGEST_CLOSURE_DAYS = 60


class Claims(NamedTuple):
    """A claim is on one series or, where `series` is -1, on a whole group of one venue and feed."""

    # The evidence row, among `labels`.
    row: Array
    layer: Array
    status: Array
    # Distinct for each layer, source and kind of independence.
    source: Array
    independent: Array
    named: Array
    series: Array
    group: Array
    start: Array
    end: Array

    def take(self, rows: Array) -> "Claims":
        return Claims(*(column[rows] for column in self))


# From open-ended rows (evidence_id, series, start) to the start of each one's next bar.
NextBars = Callable[[pl.DataFrame], Array]


def make_claims(
    evidence: pl.DataFrame, series: pl.DataFrame, calendar: Calendar, next_bars: NextBars
) -> Claims:
    """`series` has venue, feed, key and group, and its row numbers are the series' numbers."""
    if evidence.is_empty():
        return Claims(
            *(
                np.zeros(0, bool if name in ("independent", "named") else np.int64)
                for name in Claims._fields
            )
        )
    end, known_at = pl.col("end").to_physical(), KNOWN_AT.to_physical()
    status = pl.col("status").replace_strict(_STATUS_INDEX, return_dtype=pl.Int64)
    vouches_ahead = (status == BLANKET) & (pl.col("layer") != "session")
    rows = evidence.with_row_index("row").select(
        "row",
        "evidence_id",
        "independent",
        pl.col("start").to_physical(),
        pl.col("layer").replace_strict(LAYER_INDEX, return_dtype=pl.Int64),
        status,
        pl.when(vouches_ahead).then(pl.min_horizontal(end, known_at)).otherwise(end).alias("end"),
        source=(pl.col("source").rank("dense").cast(pl.Int64) * 2 + pl.col("independent"))
        * len(LAYERS)
        + pl.col("layer").replace_strict(LAYER_INDEX, return_dtype=pl.Int64),
        key=_with_one_separator(folded(pl.col("instrument"))),
        named=pl.col("instrument").is_not_null(),
        known_at=known_at,
        for_venue=pl.col("venue").str.to_uppercase(),
        for_feed=pl.col("feed").str.to_uppercase(),
    )
    rows = rows.filter((pl.col("status") != BLANKET) | (pl.col("end") > pl.col("start")))
    claims = _addressed(rows, series)
    if claims["end"].has_nulls():
        ended = _ended(claims.filter(pl.col("end").is_null()), calendar, next_bars)
        claims = pl.concat([claims.drop_nulls("end"), ended])
    return Claims(*(claims[name].to_numpy() for name in Claims._fields))


def _with_one_separator(name: pl.Expr) -> pl.Expr:
    """Exchanges write `BRK B` where vendors write `BRK.B` or `BRK-B`."""
    return name.str.replace_many([" ", "-", "/"], ["."])


def _addressed(rows: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Each row with each series or group that it speaks of."""
    members = series.select(
        "venue", "feed", _with_one_separator(pl.col("key")), "group", series=pl.int_range(pl.len())
    )
    groups = members.unique("group").with_columns(series=pl.lit(-1, pl.Int64)).drop("key")
    numbered = rows.lazy().with_row_index("claim")
    general = numbered.filter(~pl.col("named"))
    parts = [
        numbered.join(members.lazy(), "key"),
        general.drop_nulls("end").join(groups.lazy(), how="cross"),
        # Each instrument's own next bar ends an open-ended row.
        general.filter(pl.col("end").is_null()).join(members.lazy().drop("key"), how="cross"),
    ]
    fits = [
        (pl.col(f"for_{name}") == pl.col(name).str.to_uppercase()).fill_null(True)
        for name in ("venue", "feed")
    ]
    pairs = pl.concat(
        part.filter(fits).select("claim", "series", "group") for part in parts
    ).collect()
    return rows.drop("key", "for_venue", "for_feed")[pairs["claim"]].hstack(pairs.drop("claim"))


def _ended(claims: pl.DataFrame, calendar: Calendar, next_bars: NextBars) -> pl.DataFrame:
    """An open-ended row holds for a while and is then in doubt, until a bar shows it is over."""
    start = claims["start"].to_numpy()
    days = schedule(
        calendar,
        int(start.min()) // clock.DAY - 2,
        int(start.max()) // clock.DAY + _LONGEST_CLOSURE_DAYS,
    )
    trading = days.status != CLOSED
    closes = np.append(days.end[trading][equal_groups(days.day[trading]).hi - 1], clock.NEVER)
    first_close = pl.Series(closes[np.searchsorted(closes, start, "right")])
    bounded = claims.with_columns(
        held=pl.max_horizontal("known_at", first_close), over=pl.Series(next_bars(claims))
    )
    holding = bounded.with_columns(end=pl.min_horizontal("held", "over"))
    doubted = bounded.filter(pl.col("held") < pl.col("over")).with_columns(
        start="held", end="over", status=pl.lit(DOUBT, pl.Int64)
    )
    return pl.concat([holding, doubted]).select(claims.columns)
