"""Saving one table for people and their tools."""

import io
import os
from pathlib import Path

import polars as pl

from gapbatch.core.clock import ISO_FORMAT
from gapbatch.core.errors import InputError, first_line

# A spreadsheet would run these as formulas, or turn them into numbers, dates or booleans.
_FORMULA = r"\s*[=+\-@]|[\t\r\n']"
_NUMBER_OR_DATE = r"[\d\s.,:/%-]+(e[+-]?\d+)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[ -]?\d+$"
_NOT_SAFE_AS_TEXT = rf"(?i)^({_FORMULA}|{_NUMBER_OR_DATE}|{_MONTH}|(true|false)$)"


def as_spreadsheet_text(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Lists become `a;b`. Text that a spreadsheet would not leave as it is gets a leading quote."""
    flat = frame.with_columns(pl.col(pl.List(pl.String)).list.join(";"))
    text = pl.col(pl.String).exclude("classifier_version")
    return flat.with_columns(text.str.replace(f"({_NOT_SAFE_AS_TEXT})", "'${1}"))


def csv_text(frame: pl.DataFrame) -> str:
    return as_spreadsheet_text(frame.lazy()).collect().write_csv(datetime_format=ISO_FORMAT)


def write_whole(path: str | Path, data: bytes) -> Path:
    """Write a file under another name first, so that a failure leaves an earlier one whole."""
    try:
        target = Path(path).expanduser().resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(data)
            return draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(
            f"Cannot write {path}: {cause}.", "name a file in a folder that exists."
        ) from None


def save_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write JSON, JSON Lines, CSV or Parquet, as the name says."""
    suffix = Path(path).suffix.lower()
    texts = {
        ".json": frame.write_json,
        ".jsonl": frame.write_ndjson,
        ".csv": lambda: csv_text(frame),
    }
    if suffix == ".parquet":
        frame.write_parquet(buffer := io.BytesIO())
        write_whole(path, buffer.getvalue())
    elif suffix in texts:
        write_whole(path, texts[suffix]().encode())  # type: ignore[operator]
    else:
        raise InputError(
            f"--out: {path} names no format.", "end it with .json, .jsonl, .csv or .parquet."
        )
