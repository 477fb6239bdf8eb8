"""From an input to its pieces, by what the input holds."""

import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from gapbatch.core.errors import InputError, first_line
from gapbatch.sources import documents, streams
from gapbatch.sources.delimited import delimited_pieces
from gapbatch.sources.locate import Input
from gapbatch.sources.parquet import parquet_pieces
from gapbatch.sources.pieces import PIECE_ROWS, Piece, frame_pieces, readable
from gapbatch.sources.roles import Vocabulary

_ABOVE_TWELVE = rb"(?:1[3-9]|2\d|3[01])"
_DATE_PROOFS = {
    "dmy": re.compile(rb"(?<![\d/-])%s[/-]\d\d?[/-]\d{4}" % _ABOVE_TWELVE),
    "mdy": re.compile(rb"(?<![\d/-])\d\d?[/-]%s[/-]\d{4}" % _ABOVE_TWELVE),
}
_YEAR_LAST = re.compile(rb"(?<![\d/-])\d\d?[/-]\d\d?[/-]\d{4}")
_FORMAT_ERRORS = (zipfile.BadZipFile, zlib.error, SyntaxError, TypeError, RuntimeError)


def pieces(source: Input, vocabulary: Vocabulary) -> Iterator[Piece]:
    if source.frame is not None:
        try:
            yield from frame_pieces(source, source.name, _frames(source))
        except (pa.ArrowException, pl.exceptions.PolarsError, ValueError, TypeError) as error:
            fix = "give a polars, pandas or Arrow frame whose columns each have one name and type."
            raise InputError(f"{source.name} cannot be read: {first_line(error)}.", fix) from None
        return
    with readable(source.name, *_FORMAT_ERRORS):
        if not source.size:
            raise _empty(source.name)
        if source.name.lower().endswith((".parquet", ".pq")):
            yield from parquet_pieces(source)
            return
        with source.open() as handle:
            magic = handle.read(6)
        if magic.startswith(b"PAR1"):
            yield from parquet_pieces(source)
        elif magic == b"ARROW1" or magic.startswith(b"\xff\xff\xff\xff"):
            yield from frame_pieces(source, source.name, _arrow_tables(source, magic))
        elif re.search(r"(?i)\.xls[xmb]?$", source.name):
            raise InputError(f"{source.name} is an Excel workbook.", "save the sheet as CSV.")
        else:
            for file, blocks in streams.members(source, magic):
                yield from _stream_pieces(source, file, blocks, vocabulary)


def _empty(file: str) -> InputError:
    return InputError(f"{file} is empty.", "download or export it again, or leave it out.")


def _frames(source: Input) -> Any:
    frame = source.frame
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        frame = frame.to_frame("close") if frame.ndim == 1 else frame
        starts = range(0, max(len(frame), 1), PIECE_ROWS)
        return (pa.Table.from_pandas(frame.iloc[row : row + PIECE_ROWS]) for row in starts)
    if isinstance(frame, pl.LazyFrame):
        return frame.collect_batches(chunk_size=PIECE_ROWS)
    if isinstance(frame, pl.DataFrame | pa.Table | pa.RecordBatch):
        return [frame]
    if hasattr(frame, "__arrow_c_stream__"):
        return [pa.table(frame)]
    raise TypeError("it is not a table")


def _arrow_tables(source: Input, magic: bytes) -> Iterator[pa.Table]:
    with source.open() as handle:
        if magic == b"ARROW1":
            reader = pa.ipc.open_file(handle)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(handle)
        held: list[pa.RecordBatch] = []
        rows = 0
        for batch in batches:
            if rows + len(batch) > PIECE_ROWS and held:
                yield pa.Table.from_batches(held)
                held, rows = [], 0
            held.append(batch)
            rows += len(batch)
        yield pa.Table.from_batches(held, reader.schema)


def _stream_pieces(
    source: Input, file: str, reopen: streams.Blocks, vocabulary: Vocabulary
) -> Iterator[Piece]:
    rest = reopen()
    first = next(rest, b"")
    blocks = chain([first], rest)
    top = first[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    if not top:
        raise _empty(file)
    if top.startswith(b"DBN") and top[3:4] < b"\t":
        lines = streams.whole_lines(streams.dbn_as_csv(blocks, file), file)
        yield from delimited_pieces(source, file, lines, vocabulary, None)
    elif b"\0" in top[:16]:
        raise InputError(
            f"{file} is neither UTF-8 text nor a format that gapbatch reads.",
            "save it as UTF-8 CSV, Parquet, Feather or JSON.",
        )
    elif re.match(rb"<(\?xml|rss)", top):
        feed = documents.rss_items(streams.whole_document(blocks, file).lstrip(), vocabulary)
        yield from frame_pieces(source, file, [feed])
    elif re.match(rb"\{.*\}\s*\n\s*\{", top):
        frames = map(documents.json_lines, streams.whole_lines(blocks, file))
        yield from frame_pieces(source, file, frames)
    elif re.match(rb'\{|\[\s*[\[{\]"]', top):
        document = documents.json_document(streams.whole_document(blocks, file), file, vocabulary)
        yield from frame_pieces(source, file, [document])
    else:
        spans_blocks = len(first) == streams.BLOCK_BYTES
        order = _date_order(reopen()) if spans_blocks and _YEAR_LAST.search(top) else None
        lines = streams.whole_lines(blocks, file)
        yield from delimited_pieces(source, file, lines, vocabulary, order)


def _date_order(blocks: Iterator[bytes]) -> str | None:
    """A day above twelve anywhere in a file settles the order for all of its pieces."""
    proofs = (order for b in blocks for order, proof in _DATE_PROOFS.items() if proof.search(b))
    return next(proofs, None)
