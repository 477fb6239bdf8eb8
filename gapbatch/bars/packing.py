"""Runs in few bytes, since fresh memory and disk pages cost more than the arithmetic."""

from typing import Any, NamedTuple, cast

import polars as pl

_WIDTHS = ((2**8, pl.UInt8), (2**16, pl.UInt16), (2**32, pl.UInt32))
_PACKED = ("series", "stamp", "count", "file", "kind", "spacing", "close_label")


class Recipe(NamedTuple):
    """How to restore packed runs."""

    names: list[str]
    # One row, of the columns in which all the runs agree.
    shared: pl.DataFrame
    # For the columns that are kept as steps from their least value: that, the step, and the type.
    scales: dict[str, tuple[int, int, Any]]


def packed(runs: pl.DataFrame, spacing: int) -> tuple[pl.DataFrame, Recipe]:
    """Runs that are not empty. Their stamps are mostly a whole number of spacings apart."""
    kept, shared, scales = [], [], {}
    for column in runs:
        if column.name not in _PACKED or column.has_nulls():
            kept.append(column)
            continue
        numbers = column.to_physical()
        least, most = cast(int, numbers.min()), cast(int, numbers.max())
        if least == most:
            shared.append(column.new_from_index(0, 1))
        elif column.dtype.is_integer():
            steps, step = _in_steps(column - least, spacing if column.name == "stamp" else 1)
            kind = next((k for limit, k in _WIDTHS if (most - least) // step < limit), steps.dtype)
            kept.append(steps.cast(kind, wrap_numerical=True))
            scales[column.name] = (least, step, column.dtype)
        else:
            kept.append(column)
    return pl.DataFrame(kept), Recipe(runs.columns, pl.DataFrame(shared), scales)


def _in_steps(offsets: pl.Series, step: int) -> tuple[pl.Series, int]:
    steps = offsets // step if step > 1 else offsets
    return (steps, step) if (steps * step == offsets).all() else (offsets, 1)


def unpacked(kept: pl.DataFrame, recipe: Recipe, row: int, length: int) -> pl.DataFrame:
    """So many of the runs, from one row on."""

    def restored(name: str) -> pl.Series:
        if name in recipe.shared:
            return recipe.shared[name].new_from_index(0, length)
        column = kept[name].slice(row, length)
        if name not in recipe.scales:
            return column
        least, step, kind = recipe.scales[name]
        return column.cast(kind, wrap_numerical=True) * step + least

    return pl.DataFrame(list(map(restored, recipe.names)))
