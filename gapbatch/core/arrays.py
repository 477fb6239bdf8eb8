"""Zero-copy moves between numpy, Arrow and polars.

pyarrow's own conversions import pandas, which alone costs more than a small run.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.core.spans import Array


def to_arrow(values: Array, kind: pa.DataType = None, valid: Array | None = None) -> pa.Array:
    """Wrap a numpy array. Values where `valid` is false are null."""
    kind = kind or pa.from_numpy_dtype(values.dtype)
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind, len(values), [None if valid is None else _bits(valid), data])


def _bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_numpy(column: pa.Array | pa.ChunkedArray, dtype: type) -> Array:
    """The values of a column without nulls, whose storage type is `dtype`."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    width = np.dtype(dtype).itemsize
    views: list[Array] = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * width)
        for chunk in chunks
        if len(chunk)
    ]
    return views[0] if len(views) == 1 else np.concatenate([np.zeros(0, dtype), *views])


class _Stream:
    """Shows polars only the Arrow interface, for which it need not import pyarrow.compute."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.__arrow_c_stream__ = column.__arrow_c_stream__


def to_series(column: pa.Array | pa.ChunkedArray | pl.Series) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    return pl.Series(
        _Stream(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))
    )


def plain_arrow(series: pl.Series) -> pa.Array:
    """A polars column in the Arrow types that every Parquet writer takes."""
    return series.to_arrow(compat_level=pl.CompatLevel.oldest())


def encode(series: pl.Series) -> tuple[Array, pl.Series]:
    """Dictionary-encode text: a code for each value (-1 for null), and the distinct values."""
    values = series.drop_nulls().unique(maintain_order=True)
    codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
    return codes.to_numpy(), values


def text_array(words: Sequence[str] | pl.Series) -> pa.Array:
    return plain_arrow(words if isinstance(words, pl.Series) else pl.Series(words, dtype=pl.String))


def dictionary(codes: Array, words: pa.Array) -> pa.Array:
    """Text as codes into distinct words. A negative code is a null."""
    indices = to_arrow(codes, valid=codes >= 0 if codes.min(initial=0) < 0 else None)
    return pa.DictionaryArray.from_arrays(indices, words, safe=False)
