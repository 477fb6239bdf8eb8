"""Building result tables by gathering from small ones, so that no text is made row by row."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch import arrays
from gapbatch.schemas import Columns
from gapbatch.spans import Array

_ARROW_TIMES = {pl.Date: pa.date32(), pl.Datetime: pa.timestamp("us", "UTC")}
Cells = pa.Array | Array | str | int | None


def coded(codes: Array, words: Sequence[str] | pl.Series) -> pa.Array:
    """Words by their index. A negative index is a null."""
    values = words if isinstance(words, pl.Series) else pl.Series(words, dtype=pl.String)
    return arrays.dictionary(codes, values, nullable=bool(len(codes)) and bool(codes.min() < 0))


def gathered(texts: pl.Series, rows: Array) -> pa.Array | str | None:
    """The texts at these rows."""
    codes, values = arrays.encode(texts)
    if len(values) + texts.has_nulls() == 1:
        only: str | None = texts[0]
        return only
    return coded(codes.astype(np.int8 if len(values) < 127 else np.int32).take(rows), values)


def gathered_lists(
    offsets: Array, codes: Array, words: Sequence[str] | pl.Series, rows: Array
) -> pa.Array:
    """The lists at these rows, where list i holds the words `codes[offsets[i]:offsets[i + 1]]`."""
    lengths = np.diff(offsets).astype(np.int32).take(rows)
    ends = np.zeros(len(rows) + 1, np.int32)
    np.cumsum(lengths, out=ends[1:])
    positions = np.repeat(offsets.astype(np.int32).take(rows) - ends[:-1], lengths)
    positions += np.arange(len(positions), dtype=np.int32)
    items = coded(codes.astype(np.int8 if len(words) < 127 else np.int32).take(positions), words)
    return pa.ListArray.from_arrays(arrays.to_arrow(ends), items)


def table(schema: Columns, length: int, columns: Mapping[str, Cells]) -> pa.Table:
    """An Arrow table in the schema's order. A single value stands for a whole column."""
    zeros = np.zeros(length, np.int8)

    def column(name: str) -> pa.Array:
        cells, kind = columns[name], schema[name]
        if isinstance(cells, pa.Array):
            return cells
        if kind == pl.String:
            return coded(zeros - 1, [""]) if cells is None else coded(zeros, [str(cells)])
        storage = np.int32 if kind == pl.Date else bool if kind == pl.Boolean else np.int64
        values = np.asarray(cells, storage) if np.ndim(cells) else np.full(length, cells, storage)
        return arrays.to_arrow(values, _ARROW_TIMES.get(kind.base_type()))

    return pa.Table.from_arrays([column(name) for name in schema], list(schema))
