"""Files as streams of bytes: unpacked, bounded, and cut at line ends."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from gapbatch.core import limits
from gapbatch.core.errors import InputError, needing_extra

BLOCK_BYTES = 16 << 20
Blocks = Callable[[], Iterator[bytes]]
Opener = Callable[[], IO[bytes]]


@contextmanager
def _gzip(opener: Opener) -> Iterator[Any]:
    """ISA-L unpacks twice as quickly as zlib."""
    from isal import igzip, igzip_lib

    with opener() as packed:
        try:
            yield igzip.open(packed)  # type: ignore[no-untyped-call]
        except igzip_lib.IsalError as error:  # type: ignore[misc]
            raise OSError(str(error)) from None


def _zstd(opener: Opener) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(opener(), "zstd")


_CODECS = {b"\x1f\x8b": _gzip, b"\x28\xb5": _zstd}


def members(opener: Opener, file: str, size: int, magic: bytes) -> Iterator[tuple[str, Blocks]]:
    """The unpacked content of a file, or of each file in a zip, with `/` and that one's name."""
    limit = max(limits.UNPACK_FLOOR_BYTES, limits.UNPACK_RATIO * size)
    if unpacked := _CODECS.get(magic[:2]):
        yield "", partial(_blocks, partial(unpacked, opener), file, limit)
        return
    if not magic.startswith(b"PK\x03\x04"):
        yield "", partial(_blocks, opener, file, limit, size)
        return
    with opener() as handle, zipfile.ZipFile(handle) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if not entry.is_dir()
            and not re.search(r"(?i)(^|/)(\.|__MACOSX|readme)", entry.filename)
        ]
        names = (entry.filename.lower() for entry in entries)
        # HistData packs a status report, under the same name, beside each CSV.
        reports = {f"{name[:-4]}.txt" for name in names if name.endswith(".csv")}
        entries = [entry for entry in entries if entry.filename.lower() not in reports]
        if sum(entry.file_size for entry in entries) > limit:
            raise _too_large(file, limit)
        if not entries:
            raise ValueError("the archive holds no data file")
        for entry in entries:
            member, unpack = f"/{entry.filename}", partial(archive.open, entry)
            yield member, partial(_blocks, unpack, file + member, limit, entry.file_size)


def _blocks(opener: Callable[[], Any], file: str, limit: int, size: int = 0) -> Iterator[bytes]:
    total = 0
    step = min(size + 1, BLOCK_BYTES) if size else BLOCK_BYTES
    with opener() as stream:
        while block := stream.read(step):
            total += len(block)
            if total > limit:
                raise _too_large(file, limit)
            yield block


def _too_large(file: str, limit: int) -> InputError:
    return InputError(
        f"{file} unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size.",
        "unpack it yourself if it is sound, and give the unpacked file.",
    )


def whole_lines(blocks: Iterator[bytes], file: str) -> Iterator[bytes]:
    """The same bytes, in blocks that end where lines do. Only the last may lack a line end."""
    rest = b""
    block = next(blocks, b"").removeprefix(b"\xef\xbb\xbf")
    old_mac = b"\n" not in block
    while block:
        block = block.replace(b"\r", b"\n") if old_mac else block
        following = next(blocks, b"")
        end = block.rfind(b"\n") + 1 if following else len(block)
        if end:
            lines, rest = b"".join([rest, memoryview(block)[:end]]), b""
        rest += block[end:]
        if len(rest) > limits.LINE_BYTES or block.find(b"\n") > limits.LINE_BYTES:
            raise InputError(
                f"{file} has a line of more than {limits.LINE_BYTES >> 20} MiB.",
                "give a table with one row to a line.",
            )
        if end:
            yield lines
        block = following


def whole_document(blocks: Iterator[bytes], file: str) -> bytes:
    document = io.BytesIO()
    for block in blocks:
        document.write(block)
        if document.tell() > limits.DOCUMENT_BYTES:
            raise InputError(
                f"{file} is a single document of more than {limits.DOCUMENT_BYTES >> 20} MiB.",
                "split it, or save it as JSON Lines, CSV or Parquet.",
            )
    return document.getvalue()


def dbn_as_csv(blocks: Iterator[bytes], file: str) -> Iterator[bytes]:
    with needing_extra("dbn", f"{file} is in Databento's DBN format."):
        import databento_dbn as dbn
    text = io.BytesIO()
    transcoder = dbn.Transcoder(
        text, dbn.Encoding("csv"), dbn.Compression("none"), pretty_px=True, pretty_ts=False
    )
    try:
        for block in blocks:
            transcoder.write(block)
            transcoder.flush()
            if text.tell():
                yield text.getvalue()
            text.seek(0)
            text.truncate()
    except dbn.DBNError as error:
        raise ValueError(str(error)) from None
    if transcoder.buffer():
        raise ValueError("its last record is incomplete")
