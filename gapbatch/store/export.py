"""Exporting a result or a store's current state."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.core.clock import ALWAYS, ISO_FORMAT, NEVER
from gapbatch.core.errors import InputError
from gapbatch.core.schemas import GAPS, TABLES
from gapbatch.store.folder import drafting
from gapbatch.store.saving import as_spreadsheet_text

_KEY = ("gap_start_open_time_ms", "gap_id")
_SORTED_ROWS = 300_000
_FORMATS = ("parquet", "csv", "sqlite")


def export(
    record: dict[str, Any], tables: Callable[[str], pl.LazyFrame], out: str | Path, format: str
) -> Path:
    if format not in _FORMATS:
        raise InputError(f"--format: found {format!r}.", f"write one of {', '.join(_FORMATS)}.")
    with drafting(out) as folder:
        if format == "sqlite":
            _write_sqlite(tables("gaps"), folder.draft / "gaps.sqlite")
        for name in () if format == "sqlite" else TABLES:
            for number, rows in enumerate(
                _in_key_order(tables(name)) if name == "gaps" else [tables(name)]
            ):
                if format == "parquet":
                    rows.sink_parquet(folder.draft / name / f"part-{number:04}.parquet", mkdir=True)
                else:
                    with (folder.draft / f"{name}.csv").open("ab") as file:
                        as_spreadsheet_text(rows).sink_csv(
                            file, include_header=not number, datetime_format=ISO_FORMAT
                        )
        folder.publish(record | {"export": format})
    return Path(out)


def _in_key_order(gaps: pl.LazyFrame) -> Iterator[pl.LazyFrame]:
    """The ledger, sorted a stretch of time at a time so that it never has to fit in memory."""
    start = pl.col(_KEY[0])
    counts = gaps.group_by(start).len().sort(start).collect(engine="streaming")
    firsts = (
        counts.group_by(pl.col("len").cast(pl.Int64).cum_sum() // _SORTED_ROWS)
        .agg(start.min())[_KEY[0]]
        .sort()
    )
    for lo, hi in pairwise([ALWAYS, *firsts[1:], NEVER]):
        yield gaps.filter(start >= lo, start < hi).sort(_KEY)


def _write_sqlite(gaps: pl.LazyFrame, path: Path) -> None:
    columns = (f"{name} {'INTEGER' if kind == pl.Int64 else 'TEXT'}" for name, kind in GAPS.items())
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(
                f"CREATE TABLE gaps ({', '.join(columns)}, "
                f"PRIMARY KEY ({', '.join(_KEY)})) WITHOUT ROWID"
            )
            insert = f"INSERT INTO gaps VALUES ({', '.join('?' * len(GAPS))})"
            for batch in gaps.with_columns(
                pl.col("session_date").cast(pl.String)
            ).collect_batches():
                database.executemany(insert, batch.iter_rows())
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error)) from None
