"""A piece: a part of an input that a worker can read alone, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl
import pyarrow as pa

from gapbatch.core.errors import InputError, first_line
from gapbatch.sources.locate import Input

PIECE_ROWS = 500_000
Column: TypeAlias = pl.Series | pa.ChunkedArray | pa.Array
Chunk = dict[str, Column]


@dataclass(kw_only=True)
class Piece:
    source: Input
    # With the member's name, for a zip.
    file: str
    headers: Sequence[str]
    first_row: int = 0
    # The first row of a file that has no header, its cells joined by commas.
    sample: str = ""
    # Where the file's dates prove it: "dmy" or "mdy".
    date_order: str | None = None

    def read(
        self, columns: Sequence[str], numbers: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        """Read columns. `numbers` are expected to be numeric, `labels` to repeat a few texts."""
        raise NotImplementedError

    def all_positive(self, column: str) -> bool:
        """Whether it is known, without reading the column, that every value is above zero."""
        return False


@dataclass(kw_only=True)
class FramePiece(Piece):
    """Rows that are already in memory, in polars or Arrow."""

    frame: Any

    def read(
        self, columns: Sequence[str], numbers: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        yield {name: self.frame[name] for name in columns}


def frame_pieces(source: Input, file: str, frames: Any) -> Iterator[Piece]:
    """Pieces of polars frames or Arrow tables, which together are one input."""
    row = 0
    # A piece travels to its worker without the rest of the frame.
    source = replace(source, frame=None)
    for frame in frames:
        headers = frame.columns if isinstance(frame, pl.DataFrame) else frame.schema.names
        for offset in range(0, max(len(frame), 1), PIECE_ROWS):
            part = frame.slice(offset, PIECE_ROWS)
            yield FramePiece(source=source, file=file, headers=headers, first_row=row, frame=part)
            row += len(part)


@contextmanager
def readable(file: str, *more: type[Exception]) -> Iterator[None]:
    """A file that cannot be read stops the run: it is never a gap."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        pa.ArrowException,
        pl.exceptions.PolarsError,
        *more,
    ) as e:
        raise InputError(
            f"{file} cannot be read; it may be truncated or damaged: {first_line(e)}.",
            "download or export the file again, or leave it out.",
        ) from None
