"""Parquet files, read a few row groups at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from gapbatch.sources.locate import Input
from gapbatch.sources.pieces import PIECE_ROWS, Chunk, Piece, readable
from gapbatch.sources.remote import is_remote


def _handle(source: Input) -> pa.NativeFile:
    if is_remote(source.location):
        return pa.PythonFile(source.open(), "r")
    return pa.OSFile(source.location)


@dataclass(kw_only=True)
class ParquetPiece(Piece):
    metadata: pq.FileMetaData
    row_groups: range
    rows: int

    def read(
        self, columns: Sequence[str], numbers: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        with readable(self.file), _handle(self.source) as handle:
            file = pq.ParquetFile(
                handle, metadata=self.metadata, read_dictionary=labels, pre_buffer=False
            )
            if self.rows > 3 * PIECE_ROWS:
                tables = file.iter_batches(PIECE_ROWS, self.row_groups, columns, use_threads=False)
            else:
                tables = [file.read_row_groups(self.row_groups, columns, use_threads=False)]
            for table in tables:
                yield {name: table[name] for name in columns}

    def all_positive(self, column: str) -> bool:
        if self.metadata.num_columns != len(self.headers):
            return False
        index = self.headers.index(column)
        for group in self.row_groups:
            known = self.metadata.row_group(group).column(index).statistics
            if known is None or not known.has_min_max or known.null_count != 0:
                return False
            if not isinstance(known.min_raw, int | float) or not known.min > 0:
                return False
        return True


def parquet_pieces(source: Input) -> Iterator[Piece]:
    with _handle(source) as handle:
        file = pq.ParquetFile(handle)
    metadata, headers = file.metadata, file.schema_arrow.names
    sizes = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
    first = first_row = rows = 0
    for index, size in enumerate([*sizes, None]):
        if size is None or (rows and rows + size > PIECE_ROWS):
            yield ParquetPiece(
                source=source,
                file=source.name,
                headers=headers,
                first_row=first_row,
                metadata=metadata,
                row_groups=range(first, index),
                rows=rows,
            )
            first, first_row, rows = index, first_row + rows, 0
        rows += size or 0
