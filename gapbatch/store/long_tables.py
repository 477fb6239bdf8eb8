"""The layers of a table that is too long to hold, read and written a piece at a time."""

import io
import json
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from gapbatch.core import pieces
from gapbatch.core.pieces import Pieces
from gapbatch.store.layers import PARTIAL_TABLE, Apply, Layer, layer_notes, positions_of

# A layer lists its runs of rows in its metadata, which is held whole.
MOST_RUNS = 200_000


class ScatteredError(Exception):
    """A table differs from the one below in so many places that it is better stored whole."""


class Picked(NamedTuple):
    """A stored table: the rows of all its layers, and the positions of its own among them."""

    rows: Pieces
    positions: pl.Series | None = None

    def frames(self) -> Iterator[pl.DataFrame]:
        if self.positions is None:
            return self.rows.frames()
        offsets = range(0, max(len(self.positions), 1), pieces.PIECE_ROWS)
        return (self.rows.gather(self.positions.slice(at, pieces.PIECE_ROWS)) for at in offsets)

    def in_layers(self, rows: pl.Series) -> pl.Series:
        return rows if self.positions is None else self.positions.gather(rows)


def decoded(data: bytes) -> tuple[str | None, Apply]:
    added, about = Pieces.of_file(data), pl.read_parquet_metadata(io.BytesIO(data))
    if PARTIAL_TABLE not in about:
        return None, lambda _: Picked(added)
    layer = json.loads(about[PARTIAL_TABLE])

    def apply(old: Picked) -> Picked:
        rows = Pieces.joined([old.rows, added])
        every = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
        own = every[: old.rows.height] if old.positions is None else old.positions
        both = pl.concat([own.rename(every.name), every[old.rows.height :]])
        return Picked(rows, both.gather(positions_of(layer["runs"])))

    return layer["under"], apply


def is_same(old: Picked, table: Pieces) -> bool:
    if table.height != (old.rows.height if old.positions is None else len(old.positions)):
        return False
    pairs = zip(pieces.evenly(old.frames()), pieces.evenly(table.frames()), strict=True)
    return all(theirs.equals(ours) for theirs, ours in pairs)


def encoded(under: Layer | None, table: Pieces) -> bytes:
    if under is None:
        return one_file(table)
    old: Picked = under.value
    hashes = pl.concat(rows.hash_rows() for rows in old.frames())
    order = hashes.arg_sort()
    hashes = hashes.gather(order)
    found: list[pl.Series] = []

    def new_rows(rows: pl.DataFrame) -> pl.DataFrame:
        found.append(at := _places(rows, old, hashes, order))
        return rows.filter(at.is_null())

    added = Pieces.of(map(new_rows, pieces.evenly(table.frames())))
    places = pl.concat(found).cast(pl.Int32)
    if ((places.diff() != 1) | (places.is_null() != places.is_null().shift())).sum() > MOST_RUNS:
        raise ScatteredError
    return one_file(added, layer_notes(under.key, places, len(order)))


def _places(rows: pl.DataFrame, old: Picked, hashes: pl.Series, order: pl.Series) -> pl.Series:
    """Where the old table has each row, or null. `order` gives the row of each sorted hash."""
    at = pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True).alias("at")
    if hashes.is_empty() or rows.is_empty():
        return at
    ours = rows.hash_rows()
    nearest = hashes.search_sorted(ours, "left").clip(0, len(hashes) - 1)
    alike = (hashes.gather(nearest) == ours).arg_true()
    theirs = order.gather(nearest.gather(alike))
    # Hashes only propose a match.
    is_equal = old.rows.gather(old.in_layers(theirs)).equals(rows[alike])
    return at.scatter(alike, theirs) if is_equal else at


def one_file(table: Pieces, notes: dict[str, str] | None = None) -> bytes:
    file = io.BytesIO()
    table.scan().sink_parquet(
        file,
        compression_level=1,
        statistics=False,
        row_group_size=pieces.PIECE_ROWS,
        metadata=notes,
    )
    return file.getvalue()
