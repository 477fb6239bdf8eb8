"""Gap ids: a hash of series, bounds and generation that is the same on any machine."""

from hashlib import blake2b

import numpy as np
import polars as pl
import pyarrow as pa

from gapbatch.core.schemas import SERIES
from gapbatch.core.spans import Array, mix

_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_ID_LENGTH = 17


def series_hashes(series: pl.DataFrame) -> Array:
    names = series.select(pl.concat_str(SERIES, separator="\x1f")).to_series()
    digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names.to_list())
    return np.frombuffer(digests, "<u8")


def gap_hashes(series: Array, start_ms: Array, end_ms: Array, generation: Array | int) -> Array:
    ended = mix(mix(series + start_ms.astype(np.uint64)) + end_ms.astype(np.uint64))
    return mix(ended + np.asarray(generation, np.uint64))


def id_texts(hashes: Array) -> pa.Array:
    """A `g`, which keeps an id from looking like a number, and hex digits, which keep the order."""
    letters = np.full((len(hashes), _ID_LENGTH), ord("g"), np.uint8)
    digits = _HEX_PAIRS.take(hashes.astype(">u8").view(np.uint8))
    letters[:, 1:] = digits.view(np.uint8).reshape(-1, _ID_LENGTH - 1)
    offsets = np.arange(len(hashes) + 1, dtype=np.int64) * _ID_LENGTH
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    return pa.Array.from_buffers(pa.large_string(), len(hashes), buffers)
