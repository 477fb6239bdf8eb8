"""Amendments: the few rows in which a ledger part has changed since it was written.

An entry lists its `amendments`, oldest first, each as a key and a number of rows. A file is one
gzipped JSON object with a list for each column, since Parquet needs kilobytes for a single row.
A column that is all null is left out. The column `amendment` says what happened to each row:

    state    It has these values of `_STATE`, and the other columns are null
    whole    It is new, or replaces the part's row of that id
    removed  It is gone
"""

import gzip
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import polars as pl

from gapbatch.core.schemas import LEDGER
from gapbatch.ledger.rules import NO_HISTORY
from gapbatch.store.objects import Objects, damaged

SUFFIX = "json.gz"
_IDENTITY = ["gap_id", "session_date"]
_STATE = [*NO_HISTORY, "hint", "hold", "reason", "status", "next_retry_at_ms", "next_retry_at_utc"]
_FIXED = [name for name in LEDGER if name not in (*_IDENTITY, *_STATE)]
_SCHEMA = pl.Schema(LEDGER | {"amendment": pl.String})
# A job whose calendar was changed has each gap under one id in two parts.
_KEY = ["file", "gap_id"]
_ID, _KIND = pl.col("gap_id"), pl.col("amendment")
_MOST_FILES = 8
_FEW_ROWS = 16
_READERS = 8


def between(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The amendment that turns some rows into others."""
    same_rows = old["gap_id"].equals(new["gap_id"])
    before, gone = old, old.clear()
    if not same_rows:
        # Only the ids are joined, since a join copies every column.
        ids = old.select(*_IDENTITY).with_row_index("row")
        found = new.select(_ID).join(ids.unique("gap_id"), "gap_id", "left", maintain_order="left")
        before, gone = old[found["row"]], ids.join(found, "gap_id", "anti")

    def differs(names: Sequence[str]) -> pl.Expr:
        return pl.any_horizontal(new[name].ne_missing(before[name]) for name in names)

    kind = pl.when(differs(["session_date", *_FIXED])).then(pl.lit("whole"))
    changed = new.with_columns(amendment=kind.when(differs(_STATE)).then(pl.lit("state")))
    slim = changed.drop_nulls("amendment").with_columns(
        pl.when(_KIND == "whole").then(pl.col(_FIXED)).name.keep()
    )
    removed = gone.select(*_IDENTITY, amendment=pl.lit("removed"))
    return pl.concat([slim, removed], how="diagonal").select(*_SCHEMA)


def appended(
    objects: Objects, part: dict[str, Any], rows: pl.DataFrame, put: Callable[[bytes], str]
) -> list[list[Any]]:
    """An entry's amendments and one more, which takes in the newest if they are tiny or many."""
    kept, taken, count = list(part.get("amendments", [])), list[Any](), rows.height
    are_many = len(kept) >= _MOST_FILES
    while kept and (
        kept[-1][1] + count <= _FEW_ROWS or (are_many and (not taken or kept[-1][1] <= count))
    ):
        taken.insert(0, kept.pop())
        count += taken[0][1]
    if taken:
        earlier = read(objects, [part | {"amendments": taken}])
        rows = _latest(pl.concat([earlier, rows], how="diagonal").drop("file", "part"), ["gap_id"])
    filled = (column.name for column in rows if column.null_count() < rows.height)
    text = rows.select(pl.col(*filled).implode()).write_ndjson()
    return [*kept, [put(gzip.compress(text.encode(), mtime=0)), rows.height]]


def read(objects: Objects, entries: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """The amended rows on these entries' days, each with the address of its `part`."""
    files = [(key, part) for part in entries for key, _ in part["amendments"]]
    with ThreadPoolExecutor(_READERS) as readers:
        lines = b"".join(readers.map(partial(text_of, objects), (key for key, _ in files)))
    columns = pl.read_ndjson(lines, schema={name: pl.List(kind) for name, kind in _SCHEMA.items()})
    addresses = pl.Series([f"{objects.location}/{part['key']}" for _, part in files])
    current = pl.DataFrame(
        [(f"{objects.location}/{part['key']}", day) for part in entries for day in part["days"]],
        {"part": pl.String, "session_date": pl.Int32},
        orient="row",
    ).cast({"session_date": pl.Date})
    length = _ID.list.len()
    rows = (
        columns.lazy()
        .with_columns(
            *(
                pl.col(n).fill_null(pl.lit(None, kind).repeat_by(length))
                for n, kind in _SCHEMA.items()
            ),
            part=addresses,
        )
        .with_columns(_file(pl.col("part")))
        .explode(*_SCHEMA)
        .join(current.lazy(), current.columns, "semi", maintain_order="left")
        .collect(engine="in-memory")
    )
    return _latest(rows, _KEY)


def _file(address: pl.Expr) -> pl.Expr:
    return address.str.extract(r"([^/\\]+)$").alias("file")


def text_of(objects: Objects, key: str) -> bytes:
    try:
        if text := gzip.decompress(objects.read(key)):
            return text
    except (OSError, EOFError, zlib.error):
        pass
    raise damaged(f"{objects.location}/{key}")


def _latest(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """One row for each gap. A later state of a whole row leaves it whole."""
    states = rows.drop(*_FIXED, "amendment").unique(key, keep="last", maintain_order=True)
    others = rows.filter(_KIND != "state").select(*key, *_FIXED, _KIND).unique(key, keep="last")
    joined = states.join(others, key, "left", maintain_order="left")
    return joined.with_columns(_KIND.fill_null("state")).select(rows.columns)


def applied(rows: pl.LazyFrame, amendments: pl.DataFrame) -> pl.LazyFrame:
    """Rows, each with the address of its `part`, as the amendments leave them."""
    # Few rows are named, and a join would copy all the others.
    is_named = _ID.is_in(amendments["gap_id"].implode())
    states = amendments.lazy().select(*_KEY, *_STATE, _KIND)
    restated = (
        rows.filter(is_named)
        .with_columns(_file(pl.col("part")))
        .join(states, _KEY, "left", maintain_order="left", suffix="_now")
        .filter(_KIND.fill_null("state") == "state")
        .with_columns(
            pl.when(_KIND.is_null()).then(name).otherwise(f"{name}_now") for name in _STATE
        )
    )
    whole = amendments.lazy().filter(amendment="whole")
    every = (rows.filter(~is_named), restated, whole)
    return pl.concat(some.select(*LEDGER, "part") for some in every)
