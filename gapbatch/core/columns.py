"""Building result tables by gathering from small ones, so that no text is made row by row."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.core import arrays
from gapbatch.core.schemas import Columns
from gapbatch.core.spans import Array

_ARROW_TIMES = {pl.Date: pa.date32(), pl.Datetime: pa.timestamp("us", "UTC")}
# Declaring that the other columns have no nulls makes them a third quicker to write.
_NULLABLE = (
    "hint",
    "feed_session",
    "hold",
    "parent_gap_id",
    "next_retry_at_ms",
    "next_retry_at_utc",
)
Cells: TypeAlias = pa.Array | Array | str | int | None


class Texts:
    """A small column of text, encoded once so that any number of rows can be gathered from it."""

    def __init__(self, texts: pl.Series) -> None:
        codes, self._words = arrays.encode(texts)
        self._codes = codes.astype(_narrow(len(self._words)))
        self._constant = len(self._words) + texts.has_nulls() <= 1
        self._dictionary = arrays.text_array(self._words)

    def at(self, rows: Array) -> Cells:
        if self._constant:
            return self._words[0] if len(self._words) else None
        return arrays.dictionary(self._codes.take(rows), self._dictionary)


def _narrow(count: int) -> type[np.signedinteger[Any]]:
    return np.int8 if count < 127 else np.int32


def coded(codes: Array, words: Sequence[str] | pl.Series) -> pa.Array:
    """Words by their index. A negative index is a null."""
    return arrays.dictionary(codes, arrays.text_array(words))


def gathered_lists(offsets: Array, codes: Array, words: pl.Series, rows: Array) -> pa.Array:
    """The lists at these rows, where list i holds the words `codes[offsets[i]:offsets[i + 1]]`."""
    narrow = codes.astype(_narrow(len(words)))
    ends, items = np.zeros(len(rows) + 1, np.int32), narrow
    if len(codes):
        # Gathering each list as one string of bytes is ten times quicker than gathering lists.
        buffers = [
            None,
            pa.py_buffer((offsets * narrow.itemsize).astype(np.int32)),
            pa.py_buffer(narrow),
        ]
        lists = arrays.to_series(pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers))
        packed = arrays.plain_arrow(lists.gather(rows))
        ends = np.frombuffer(packed.buffers()[1], np.int64, len(rows) + 1).astype(np.int32)
        ends //= narrow.itemsize
        items = np.frombuffer(packed.buffers()[2] or b"", narrow.dtype, ends[-1])
    return pa.ListArray.from_arrays(arrays.to_arrow(ends), coded(items, words))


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
        values = (
            np.asarray(cells, storage)
            if isinstance(cells, np.ndarray)
            else np.full(length, cells, storage)
        )
        return arrays.to_arrow(values, _ARROW_TIMES.get(kind.base_type()))

    built = {name: column(name) for name in schema}
    fields = [pa.field(name, cells.type, name in _NULLABLE) for name, cells in built.items()]
    return pa.Table.from_arrays(list(built.values()), schema=pa.schema(fields))
