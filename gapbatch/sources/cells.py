"""Columns as numbers and as names, however they were typed."""

import polars as pl

# East Asian keyboards type tickers in full-width letters and digits.
_NARROW = {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)}
_PADDING = " \t\r\n\0\xa0"
_BLANKS = ["", "-", "na", "n/a", "#n/a", "null", "none", "nan", "nat", "\\n"]
_GROUPED = r"^[-+]?(\d{{1,3}}({thousands}\d{{3}})+|\d*)({decimal}\d*)?([eE][-+]?\d+)?$"
_NUMBER_FIX = "write a number, or leave the cell empty."


class BadCellError(Exception):
    """A cell that cannot be read. The sheet that holds it knows its file, column and row."""

    def __init__(self, position: int, value: object, fix: str) -> None:
        super().__init__(position, value, fix)
        self.position, self.value, self.fix = position, value, fix


def require(valid: pl.Series, values: pl.Series, fix: str) -> None:
    if not valid.all(ignore_nulls=False):
        position = (~valid.fill_null(False)).arg_true()[0]
        raise BadCellError(position, values[position], fix)


def text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, with null for blanks. `NA` stays text: it is a ticker."""
    if cells.dtype.is_float() and (cells.fill_nan(None) % 1 == 0).all():
        cells = cells.cast(pl.Int64, strict=False)
    trimmed = cells.cast(pl.String).str.strip_chars(_PADDING)
    # A space after the separator makes a CSV reader keep the quotes around a cell.
    if trimmed.str.starts_with('"').any():
        trimmed = trimmed.str.replace(r'(?s)^"(.*)"$', "$1")
    return trimmed.set(trimmed == "", None)


def names(cells: pl.Series) -> pl.Series:
    """Cells as text in which each letter has one spelling."""
    if cells.null_count() == len(cells):
        return cells.cast(pl.String)
    values = text(cells)
    if values.str.len_bytes().equals(values.str.len_chars()):
        return values
    return values.str.normalize("NFC").str.replace_many(_NARROW)


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(_BLANKS).fill_null(True)


def numbers(cells: pl.Series) -> pl.Series:
    """Cells that are not typed as numbers, as floats with null for blanks."""
    if cells.dtype.is_nested() and len(cells):
        raise BadCellError(0, cells[0], _NUMBER_FIX)
    cells = text(cells)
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
        require(blank | parsed.is_not_null(), cells, _NUMBER_FIX)
    return parsed
