"""Columns as numbers and as names, however they were typed."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.core import arrays
from gapbatch.core.errors import InputError, bad_cell
from gapbatch.core.spans import Array
from gapbatch.sources.pieces import Column

# For fewer cells than this, a call into polars costs more than the work.
_FEW_CELLS = 1000
# East Asian keyboards type tickers in full-width letters and digits.
_NARROW = {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}
_PADDING = " \t\r\n\0\xa0"
_BLANKS = ["", "-", "na", "n/a", "#n/a", "null", "none", "nan", "nat", "\\n"]
_GROUPED = r"^[-+]?(\d{{1,3}}({thousands}\d{{3}})+|\d*)({decimal}\d*)?([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Place:
    """Where some rows came from, to name a bad cell."""

    file: str
    first_row: int = 0
    # The rows' positions in their piece, once some have been dropped.
    rows: Array | None = None

    def keep(self, rows: Array) -> "Place":
        return Place(self.file, self.first_row, rows if self.rows is None else self.rows[rows])

    def error(self, column: str, row: int, value: object, fix: str) -> InputError:
        position = row if self.rows is None else int(self.rows[row])
        return bad_cell(self.file, column, self.first_row + position, value, fix)

    def require(self, valid: pl.Series, column: str, values: pl.Series, fix: str) -> None:
        if not valid.fill_null(False).all():
            row = (~valid.fill_null(False)).arg_true()[0]
            raise self.error(column, row, values[row], fix)


def text(column: Column) -> pl.Series:
    """Cells as trimmed text, with null for blanks. `NA` stays text: it is a ticker."""
    series = arrays.to_series(column)
    if series.dtype.is_float() and (series.fill_nan(None) % 1 == 0).all():
        series = series.cast(pl.Int64, strict=False)
    trimmed = series.cast(pl.String).str.strip_chars(_PADDING)
    if trimmed.str.starts_with('"').any():
        trimmed = trimmed.str.replace(r'(?s)^"(.*)"$', "$1")
    return trimmed.set(trimmed == "", None)


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(_BLANKS).fill_null(True)


def numbers(column: Column, header: str, place: Place) -> Array:
    """Cells as floats, with NaN for blanks."""
    if not isinstance(column, pl.Series) and column.type == pa.float64() and not column.null_count:
        return arrays.to_numpy(column, np.float64)
    series = arrays.to_series(column)
    if not series.dtype.is_numeric():
        series = _typed_numbers(series, header, place)
    return series.cast(pl.Float64).to_numpy()


def _typed_numbers(series: pl.Series, header: str, place: Place) -> pl.Series:
    fix = "write a number, or leave the cell empty."
    if series.dtype.is_nested():
        raise place.error(header, 0, series[0], fix)
    cells = text(series)
    blank = is_blank(cells)
    parsed = cells.cast(pl.Float64, strict=False)
    if not (blank | parsed.is_not_null()).all():
        digits = cells.str.replace_all(r"[\s'$€£¥]", "")
        parsed = digits.cast(pl.Float64, strict=False)
        grouped = digits.str.contains(_GROUPED.format(thousands=",", decimal=r"\."))
        continental = digits.str.contains(_GROUPED.format(thousands=r"\.", decimal=","))
        # 1,234 alone could be either; taken as a decimal, it keeps its order among its like.
        if continental.sum() >= grouped.sum():
            digits = digits.str.replace_all(".", "", literal=True).str.replace(",", ".")
            parsed = digits.cast(pl.Float64, strict=False).zip_with(continental, parsed)
        else:
            digits = digits.str.replace_all(",", "")
            parsed = digits.cast(pl.Float64, strict=False).zip_with(grouped, parsed)
        place.require(blank | parsed.is_not_null(), header, cells, fix)
    return parsed


def _unquoted(name: str) -> str:
    """A space after the separator makes a CSV reader keep the quotes around a cell."""
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name


def plain_letters(values: pl.Series) -> pl.Series:
    """Text spelt as `clean_name` spells it."""
    if values.str.len_bytes().equals(values.str.len_chars()):
        return values
    return values.str.normalize("NFC").str.replace_many({chr(c): n for c, n in _NARROW.items()})


def clean_name(name: object) -> str:
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    shown = "" if name is None else _unquoted(str(name).strip(_PADDING))
    return shown if shown.isascii() else unicodedata.normalize("NFC", shown).translate(_NARROW)


def names(column: Column) -> tuple[Array, list[str]]:
    """A code for each cell, and the name for each code.

    A blank's name is empty. Names may repeat.
    """
    if (
        isinstance(column, pl.Series)
        or column.null_count
        or not pa.types.is_dictionary(column.type)
    ):
        codes, values = _encoded(arrays.to_series(column))
        return codes, _clean_names(values)
    whole = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    # Each row group has its own dictionary. Merging them pays only where they are many.
    if sum(len(chunk.dictionary) for chunk in whole.chunks) * 20 > len(whole):
        whole = whole.unify_dictionaries()
    codes = np.empty(len(whole), np.int32)
    listed: list[Any] = []
    row, offset, previous = 0, 0, None
    for chunk in whole.chunks:
        if previous is None or not chunk.dictionary.equals(previous):
            previous, more = chunk.dictionary, chunk.dictionary.to_pylist()
            # An instrument that goes on into the next row group keeps its code.
            offset = len(listed) - (bool(listed) and listed[-1:] == more[:1])
            listed[offset:] = more
        indices = arrays.to_numpy(chunk.indices, np.dtype(str(chunk.indices.type)).type)
        np.add(indices, np.int32(offset), out=codes[row : row + len(chunk)], casting="unsafe")
        row += len(chunk)
    return codes, _clean_names(listed)


def _clean_names(listed: list[Any]) -> list[str]:
    plain = set(map(type, listed)) == {str} and not re.search(r"[^!#-~]", "".join(listed))
    return listed if plain else list(map(clean_name, listed))


def _encoded(series: pl.Series) -> tuple[Array, list[Any]]:
    """Encode each stretch of equal cells once: bars mostly come instrument by instrument."""
    if len(series) <= _FEW_CELLS and series.dtype == pl.String:
        numbers: dict[str | None, int] = {}
        codes = [numbers.setdefault(cell, len(numbers)) for cell in series.to_list()]
        return np.array(codes, np.int32), list(numbers)
    repeats = series.head(_FEW_CELLS).rle().len() * 4 < _FEW_CELLS
    stretches = series.rle().struct.unnest() if repeats else None
    values = series if stretches is None else stretches["value"]
    index, distinct = arrays.encode(
        (values if values.dtype == pl.String else text(values)).fill_null("")
    )
    return index if stretches is None else np.repeat(
        index, stretches["len"].to_numpy()
    ), distinct.to_list()
