"""What a Parquet file's footer says that polars tells slowly, or only by a printed panic."""

import os
import re
from base64 import b64decode
from typing import NamedTuple

from gapbatch.sources import remote

_USUAL_BYTES = 1 << 16
# These are in Thrift's compact encoding. An INTERVAL is twelve fixed bytes of converted type 21.
_INTERVAL = re.compile(rb"\x15\x0e\x15\x18\x15.\x18.{1,300}?\x25\x2a", re.DOTALL)
# The count of rows stands between the end of the last column and the list of row groups.
_ROW_COUNT = re.compile(rb"\x00\x16([\x80-\xff]*[\x00-\x7f])\x19")
_ARROW_SCHEMA = re.compile(rb"ARROW:schema\x18[\x80-\xff]*[\x00-\x7f]([\w+/=]+)")
_LIST = b"\x18\x04list"
_ODD_ZONE = re.compile(rb"[+-]\d\d:(?!00)\d\d\0")


class Footer(NamedTuple):
    # The columns in Parquet's terms, and in Arrow's if the writer gave those.
    columns: bytes
    arrow_schema: bytes
    written_by_spark: bool


def read_footer(location: str) -> tuple[Footer, int, bytes | None]:
    """What files of one layout share, the number of rows, and the file if it was read whole."""
    with remote.open_any(location, buffering=0) as handle:
        size = handle.seek(0, os.SEEK_END)
        handle.seek(max(0, size - _USUAL_BYTES))
        tail = handle.read(_USUAL_BYTES)
        length = int.from_bytes(tail[-8:-4], "little") + 8
        if not tail.endswith(b"PAR1") or length > size:
            raise ValueError("it has no Parquet footer")
        if length > len(tail):
            handle.seek(size - length)
            tail = handle.read(length)
    footer = tail[-length:]
    if not (rows := _ROW_COUNT.search(footer)):
        raise ValueError("its footer gives no count of rows")
    declared = _ARROW_SCHEMA.search(footer)
    columns, is_spark_s = footer[: rows.start()], b"org.apache.spark." in footer
    # Seven bits to a byte, lowest first, and the very lowest is the sign.
    count = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(rows[1])) >> 1
    content = tail if len(tail) == size else None
    return Footer(columns, declared[1] if declared else b"", is_spark_s), count, content


def suits_polars(footer: Footer) -> bool:
    """False with an INTERVAL, a list view, or a zone such as +05:30."""
    schema = b64decode(footer.arrow_schema)
    if _INTERVAL.search(footer.columns) or _ODD_ZONE.search(schema):
        return False
    return not (schema and _LIST in footer.columns and _has_list_view(schema))


def _has_list_view(schema: bytes) -> bool:
    import pyarrow as pa

    return any("list_view<" in str(kind) for kind in pa.ipc.read_schema(pa.py_buffer(schema)).types)
