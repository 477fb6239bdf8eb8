"""Which trades can make a bar. A minute with only the others rightly has none."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch import arrays
from gapbatch.files import cells
from gapbatch.files.cells import Place
from gapbatch.files.pieces import Chunk
from gapbatch.settings import Settings
from gapbatch.spans import Array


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


def _codes(column: pl.Series) -> pl.Series:
    """Each trade's condition codes as one text, whether they came as a list or not."""
    if isinstance(column.dtype, pl.List):
        return column.cast(pl.List(pl.String)).list.join(",")
    return cells.text(column)


def _preset(codes: pl.Series, layout: str) -> str:
    """Polygon numbers its conditions; Alpaca passes on the tapes' one-character codes."""
    if layout.startswith("lean"):
        return "lean"
    lettered = codes.str.contains(r"[A-Z@]").any()
    return "alpaca" if lettered else "polygon"


def eligible(
    chunk: Chunk, rows: int, layout: str, settings: Settings, place: Place
) -> tuple[Array, str]:
    """Whether each trade can make a bar, and the name of the rules that said so."""
    able = np.ones(rows, bool)
    if "size" in chunk:
        size = cells.numbers(chunk["size"], "size", place)
        able &= (size > 0) & (size >= settings.min_trade_size)
    if "suspicious" in chunk:
        able &= (
            cells.text(chunk["suspicious"]).str.to_lowercase().fill_null("0").is_in(["0", "false"])
        ).to_numpy()
    if "action" in chunk and layout == "databento":
        able &= (cells.text(chunk["action"]) == "T").fill_null(False).to_numpy()
    if "conditions" not in chunk:
        return able, "none"
    index, codes = arrays.encode(_codes(arrays.to_series(chunk["conditions"])).fill_null(""))
    preset = settings.trade_rules or _preset(codes, layout)
    rules = PRESETS[preset]
    tokens = codes.str.extract_all(r"[A-Za-z0-9@]" if preset == "alpaca" else r"[A-Za-z0-9@]+")

    def carries(excluded: tuple[str, ...]) -> Array:
        found = tokens.list.eval(pl.element().is_in(list(excluded))).list.any()
        return found.to_numpy()[index]

    able &= ~carries(rules.excluded + settings.exclude_conditions)
    if rules.excluded_off_tape_c:
        on_c = (
            cells.text(chunk["tape"]).is_in(["C", "3"]).fill_null(False).to_numpy()
            if "tape" in chunk
            else False
        )
        able &= on_c | ~carries(rules.excluded_off_tape_c)
    return able, preset
