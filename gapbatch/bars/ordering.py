"""Bringing each series' rows together, in order of time."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from gapbatch.core.schemas import WORD

# A table of instruments by stamps is worth filling if it has no more cells than this for each row.
_CELLS_PER_ROW = 4
_EMPTY = pl.Series([2**32 - 1], dtype=pl.UInt32)


def by_series(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """`keys` tell the series apart. Rows that tie keep their order."""
    order = _transposed(rows, keys)
    if order is None:
        row = pl.col("row")
        by_stamp = row if rows["stamp"].is_sorted() else row.sort_by("stamp", maintain_order=True)
        series = rows[[*keys, "stamp"]].with_row_index("row").group_by(keys).agg(by_stamp)
        order = series.sort(keys)["row"].explode()
    return rows[order]


def _transposed(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series | None:
    """Rows in time order, put in a table and read out by instrument: thrice as quick as grouping.

    None where they do not fill such a table, a row to a cell.
    """
    names, stamps = rows[keys[-1]], rows["stamp"]
    if len(keys) != 2 or names.dtype != WORD or names.has_nulls() or not stamps.is_sorted():
        return None
    words, moments = WORD.categories.to_series(), stamps.rle_id()
    width = cast(int, moments.last() or 0) + 1
    if len(words) * width > _CELLS_PER_ROW * rows.height:
        return None
    # The words' own codes depend on which thread met them first.
    ranks = words.rank("ordinal") - 1
    cells = ranks[names.to_physical()] * width + moments
    numbers = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
    table = _EMPTY.new_from_index(0, len(words) * width).scatter(cells, numbers)
    order = table.filter(table != _EMPTY)
    return order if len(order) == rows.height else None
