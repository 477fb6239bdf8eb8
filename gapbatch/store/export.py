"""Exporting a result or a store's current state."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.errors import InputError
from gapbatch.schemas import GAPS, TABLES
from gapbatch.store.folder import drafting
from gapbatch.store.saving import CSV_TIME, as_spreadsheet_text

_KEY = ("gap_start_open_time_ms", "gap_id")
_FORMATS = ("parquet", "csv", "sqlite")


def export(
    record: dict[str, Any], tables: Callable[[str], pl.LazyFrame], out: str | Path, format: str
) -> Path:
    if format not in _FORMATS:
        raise InputError(f"--format: found {format!r}.", f"write one of {', '.join(_FORMATS)}.")
    with drafting(out) as folder:
        for name in ["gaps"] if format == "sqlite" else TABLES:
            rows = tables(name).sort(_KEY) if name == "gaps" else tables(name)
            if format == "parquet":
                rows.sink_parquet(folder.draft / name / "part-0.parquet", mkdir=True)
            elif format == "csv":
                as_spreadsheet_text(rows).sink_csv(
                    folder.draft / f"{name}.csv", datetime_format=CSV_TIME
                )
            else:
                _write_sqlite(rows, folder.draft / "gaps.sqlite")
        folder.publish(record | {"export": format})
    return Path(out)


def _write_sqlite(gaps: pl.LazyFrame, path: Path) -> None:
    columns = (f"{name} {'INTEGER' if kind == pl.Int64 else 'TEXT'}" for name, kind in GAPS.items())
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(
                f"CREATE TABLE gaps ({', '.join(columns)}, PRIMARY KEY ({', '.join(_KEY)})) WITHOUT ROWID"
            )
            insert = f"INSERT INTO gaps VALUES ({', '.join('?' * len(GAPS))})"
            for batch in gaps.with_columns(
                pl.col("session_date").cast(pl.String)
            ).collect_batches():
                database.executemany(insert, batch.iter_rows())
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error)) from None
