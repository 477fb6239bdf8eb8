"""Which trades can make a bar. A minute with only the others rightly has none."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.core import arrays
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings
from gapbatch.core.spans import Array
from gapbatch.sources import cells
from gapbatch.sources.cells import Place
from gapbatch.sources.pieces import Chunk, Column


class TradeRules(NamedTuple):
    excluded: tuple[str, ...] = ()
    # Excluded unless the trade is on tape C, where the code means something else.
    excluded_off_tape_c: tuple[str, ...] = ()


# Polygon's 12 (Form T) is absent: it prices extended-hours minutes.
_POLYGON = (2, 7, 13, 15, 16, 20, 21, 37, 52, 53, 5, 10, 22, 29, 33)
PRESETS = {
    "alpaca": TradeRules(tuple("CGHIMNPQRUVWZ479"), ("B",)),
    "polygon": TradeRules(tuple(map(str, _POLYGON))),
    "lean": TradeRules(),
    "none": TradeRules(),
}


CODED_ROLES = ("conditions", "tape", "suspicious", "action")


def _spelt(column: Column) -> tuple[Array, list[str]]:
    """A code for each cell and the text of each code, whether cells are lists or not."""
    if (
        isinstance(column.dtype, pl.List)
        if isinstance(column, pl.Series)
        else column.type.num_fields
    ):
        column = arrays.to_series(column).cast(pl.List(pl.String)).list.join(",")
    return cells.names(column)


def _where(column: Column, holds: Callable[[str], bool]) -> Array:
    codes, texts = _spelt(column)
    return np.array(list(map(holds, texts))).take(codes)


def _preset(conditions: list[str], layout: str, settings: Settings, file: str) -> str:
    """Polygon numbers its conditions; Alpaca passes on the tapes' one-character codes."""
    text = "".join(conditions)
    fitting = (
        "lean"
        if layout.startswith("lean")
        else "none"
        if re.search(r"[a-z]", text)
        else "alpaca"
        if re.search(r"[A-Z@]", text)
        else "polygon"
    )
    chosen = settings.trade_rules or fitting
    unread = (
        fitting == "none" and not settings.exclude_conditions and settings.trade_rules != "none"
    )
    if unread or (chosen in ("alpaca", "polygon") and fitting not in (chosen, "polygon")):
        raise InputError(
            f"{file}: no rules of gapbatch's fit the conditions, such as {max(conditions)!r}.",
            "list those that make no bar with --exclude-conditions, and add --trade-rules none.",
        )
    return chosen


def eligible(
    chunk: Chunk, rows: int, layout: str, settings: Settings, place: Place
) -> tuple[Array, str]:
    """Whether each trade can make a bar, and the name of the rules that said so."""
    able = np.ones(rows, bool)
    coded = settings.exclude_conditions or settings.trade_rules in ("alpaca", "polygon")
    for role, needed in (("size", settings.min_trade_size), ("conditions", coded)):
        if needed and role not in chunk:
            raise InputError(
                f"{place.file} has no {role!r} column to judge its trades by.",
                "rename the column that holds it, or drop the flag.",
            )
    if "size" in chunk:
        size = cells.numbers(chunk["size"], "size", place)
        able &= (size > 0) & (size >= settings.min_trade_size)
    if "suspicious" in chunk:
        able &= _where(chunk["suspicious"], lambda text: text.lower() in ("", "0", "false"))
    if "action" in chunk and layout == "databento":
        able &= _where(chunk["action"], lambda text: text == "T")
    if "conditions" not in chunk:
        return able, "none"
    index, conditions = _spelt(chunk["conditions"])
    preset = _preset(conditions, layout, settings, place.file)
    rules, code = (
        PRESETS[preset],
        r"[A-Za-z0-9@]" if preset == "alpaca" else r"[\w@]+(?: [a-z]\w*)*",
    )

    def free_of(*excluded: str) -> Array:
        free = [set(excluded).isdisjoint(re.findall(code, text)) for text in conditions]
        return np.array(free).take(index)

    able &= free_of(*rules.excluded, *settings.exclude_conditions)
    if rules.excluded_off_tape_c:
        on_c = "tape" in chunk and _where(chunk["tape"], lambda text: text in ("C", "3"))
        able &= on_c | free_of(*rules.excluded_off_tape_c)
    return able, preset
