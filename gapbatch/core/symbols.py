"""How instruments' names are matched across inputs."""

import polars as pl


def fold(name: str) -> str:
    """The key by which an instrument is matched.

    Paths often spell tickers in lower case. Mixed case stays: `TpC` is not `TPC`.
    """
    return name.upper() if name.islower() else name


def folded(name: pl.Expr) -> pl.Expr:
    """`fold` for a column."""
    return pl.when(name == name.str.to_lowercase()).then(name.str.to_uppercase()).otherwise(name)
