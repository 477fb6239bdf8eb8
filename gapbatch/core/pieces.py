"""A table that may be too long to hold as a frame, kept as compressed pieces."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import polars as pl

PIECE_ROWS = 125_000
# A table of no more pieces than this is not worth compressing.
HELD_PIECES = 4


class Piece(NamedTuple):
    """A frame, or some rows of a Parquet file."""

    data: pl.DataFrame | bytes
    height: int
    # Where the rows start, if they are only some of the file's.
    offset: int | None = None
    # Columns to add, or with None to leave out, without a copy of the rest.
    texts: tuple[tuple[str, str | None], ...] = ()

    def file(self) -> bytes:
        """The rows as a Parquet file."""
        if isinstance(self.data, bytes) and self.offset is None and not self.texts:
            return self.data
        return _parquet(self.read())

    def scan(self) -> pl.LazyFrame:
        rows = pl.scan_parquet(self.data) if isinstance(self.data, bytes) else self.data.lazy()
        rows = rows if self.offset is None else rows.slice(self.offset, self.height)
        for name, text in self.texts:
            rows = rows.drop(name) if text is None else rows.with_columns(pl.lit(text).alias(name))
        return rows

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return self.scan().select(columns or pl.all()).collect()


def _parquet(rows: pl.DataFrame) -> bytes:
    rows.write_parquet(file := io.BytesIO(), compression_level=1, statistics=False)
    return file.getvalue()


def packed(rows: pl.DataFrame) -> Piece:
    return Piece(_parquet(rows), rows.height)


def evenly(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in frames of PIECE_ROWS, and a last one. An empty table keeps one frame."""
    waiting: list[pl.DataFrame] = []
    count = 0
    for frame in frames:
        waiting.append(frame)
        count += frame.height
        if count > PIECE_ROWS:
            *whole, rest = pl.concat(waiting).iter_slices(PIECE_ROWS)
            yield from whole
            waiting, count = [rest], rest.height
    yield pl.concat(waiting)


@dataclass(frozen=True)
class Pieces:
    """There is always a piece, so that an empty table has its columns.

    >>> table = Pieces.of([pl.DataFrame({"n": [5, 6]}), pl.DataFrame({"n": [7]})])
    >>> table.height, table.gather(pl.Series([2, 0]))["n"].to_list()
    (3, [7, 5])
    """

    pieces: Sequence[Piece]

    @classmethod
    def of(cls, frames: Iterable[pl.DataFrame], held_rows: int | None = None) -> "Pieces":
        """The table is compressed if it is long, or has more than `held_rows`."""
        most = HELD_PIECES * PIECE_ROWS if held_rows is None else held_rows
        pieces: list[Piece] = []
        height = 0
        for rows in evenly(frames):
            pieces.append(Piece(rows, rows.height))
            if (height := height + rows.height) > most:
                pieces = [
                    one if isinstance(one.data, bytes) else packed(one.data) for one in pieces
                ]
        return cls(pieces)

    @classmethod
    def of_file(cls, data: bytes) -> "Pieces":
        height = pl.scan_parquet(data).select(pl.len()).collect().item()
        offsets = range(0, max(height, 1), PIECE_ROWS)
        return cls([Piece(data, min(PIECE_ROWS, height - at), at) for at in offsets])

    @classmethod
    def joined(cls, tables: Iterable["Pieces"]) -> "Pieces":
        return cls(list(chain.from_iterable(table.pieces for table in tables)))

    def with_text(self, name: str, text: str | None) -> "Pieces":
        """With a column that is the same in every row."""
        return Pieces([one._replace(texts=(*one.texts, (name, text))) for one in self.pieces])

    def without(self, name: str) -> "Pieces":
        return self.with_text(name, None)

    @property
    def height(self) -> int:
        return sum(piece.height for piece in self.pieces)

    @property
    def schema(self) -> pl.Schema:
        return self.pieces[0].scan().collect_schema()

    def frames(self, *columns: str) -> Iterator[pl.DataFrame]:
        """Each piece, with some columns or all."""
        return (piece.read(columns) for piece in self.pieces)

    def scan(self) -> pl.LazyFrame:
        return pl.concat((piece.scan() for piece in self.pieces), parallel=False)

    def collect(self) -> pl.DataFrame:
        return pl.concat(self.frames())

    def each(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        """The answers of all the pieces to a query that leaves little of them."""
        return pl.concat(query(piece.scan()).collect() for piece in self.pieces)

    def distinct(self, *columns: str) -> pl.DataFrame:
        return self.each(lambda rows: rows.select(columns).unique()).unique()

    def gather(self, rows: pl.Series, *columns: str) -> pl.DataFrame:
        """The rows at some positions, for which only their own pieces are read."""
        if len(self.pieces) == 1:
            return self.pieces[0].read(columns)[rows]
        order = rows.arg_sort()
        wanted, first = rows.gather(order).cast(pl.Int64), 0
        found = [self.schema.to_frame().select(columns or pl.all())]
        for piece in self.pieces:
            lo, hi = (wanted.search_sorted(at, "left") for at in (first, first + piece.height))
            if lo < hi:
                found.append(piece.read(columns)[wanted[lo:hi] - first])
            first += piece.height
        return pl.concat(found)[order.arg_sort()]
