"""Which series an evidence row speaks of. An empty instrument, venue or feed means all."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gapbatch.core.symbols import folded


def instrument_key(name: pl.Expr) -> pl.Expr:
    """Exchanges write `BRK B` where vendors write `BRK.B` or `BRK-B`."""
    return folded(name).str.replace_many([" ", "-", "/"], ["."])


def is_for_feed(venue: pl.Expr, feed: pl.Expr) -> pl.Expr:
    """Whether each evidence row applies to this venue and feed, in any letter case."""
    return pl.all_horizontal(
        (pl.col(name).str.to_uppercase() == value.str.to_uppercase()).fill_null(True)
        for name, value in (("venue", venue), ("feed", feed))
    )


def speaks_of(series: Mapping[str, Any]) -> pl.Expr:
    """Whether each evidence row applies to one series."""
    named = instrument_key(pl.col("instrument")) == instrument_key(pl.lit(series["instrument"]))
    return named.fill_null(True) & is_for_feed(pl.lit(series["venue"]), pl.lit(series["feed"]))
