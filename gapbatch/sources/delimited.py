"""CSV and its kin: find the separator and the header, then read blocks of lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core.errors import InputError
from gapbatch.sources import streams
from gapbatch.sources.joining import with_neighbours_joined
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.source import Chunk, NotAlikeError, Origin
from gapbatch.sources.trimmings import is_no_row, without_footer

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 40
_EPOCH = re.compile(r"[1-9]\d{9,18}")


class Dialect(NamedTuple):
    separator: str
    headers: list[str]
    lines_before_data: int
    sample: str = ""


@dataclass(frozen=True)
class DelimitedChunk(Chunk):
    separator: str
    # For each origin: whole lines, and how many they are.
    blocks: Sequence[bytes]
    line_counts: Sequence[int]
    is_text = True

    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        rows = self._typed(columns, dict.fromkeys(numbers, pl.Float64), time)
        if len(self.blocks) == 1:
            return self.numbered(rows)
        if rows.height != sum(self.line_counts):
            raise NotAlikeError
        return self.numbered(rows, self.line_counts)

    def _typed(self, columns: Sequence[str], types: Mapping[str, Any], time: str) -> pl.DataFrame:
        if time and self._starts_with_an_epoch(time):
            with suppress(pl.exceptions.ComputeError):
                rows = self._parse(columns, {**types, time: pl.Int64})
                if not rows[time].has_nulls():
                    return rows
        with suppress(pl.exceptions.ComputeError):
            return self._parse(columns, types)
        # As text, the cells can be cleaned, or the bad one named.
        return self._parse(columns, {})

    def _starts_with_an_epoch(self, column: str) -> bool:
        line = self.blocks[0][: self.blocks[0].index(b"\n")].decode(errors="replace")
        cells = dict(zip(self.headers, _cells(line, self.separator), strict=False))
        return bool(_EPOCH.fullmatch(cells.get(column, "")))

    def first_rows(self, count: int) -> pl.DataFrame:
        top = b"\n".join(self.blocks[0].split(b"\n", count)[:count]) + b"\n"
        return replace(self, blocks=[top])._parse(self.headers, {})

    def _parse(self, columns: Sequence[str], types: Mapping[str, Any]) -> pl.DataFrame:
        lines = pl.scan_csv(
            b"".join(self.blocks),
            has_header=False,
            separator=self.separator,
            schema={name: types.get(name, pl.String) for name in self.headers},
            missing_columns="insert",
        )
        return lines.select(pl.selectors.by_name(columns)).collect()


def joined(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same rows, with small neighbours of one dialect as one chunk."""
    return with_neighbours_joined(
        chunks, _dialect_of, lambda chunk: len(chunk.blocks[0]), streams.BLOCK_BYTES, _as_one
    )


def _dialect_of(chunk: Chunk) -> object:
    """None unless it is lines that start a file."""
    if not isinstance(chunk, DelimitedChunk) or chunk.origins[0].first_row:
        return None
    return chunk.separator, chunk.headers


def _as_one(chunks: Sequence[DelimitedChunk]) -> Chunk:
    return replace(
        chunks[0],
        origins=[one.origins[0] for one in chunks],
        blocks=[one.blocks[0] for one in chunks],
        line_counts=[one.line_counts[0] for one in chunks],
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _separator(line: str) -> str:
    bare = re.sub(r'"[^"]*"', "", line)
    # Commas also mark decimals and thousands, so any other separator outranks them.
    return max(_SEPARATORS, key=lambda mark: bare.count(mark) * (1 if mark == "," else 100))


def find_dialect(lines: Sequence[str], vocabulary: Vocabulary) -> Dialect:
    """The header is the line that fills most roles, above the first line of a known shape."""
    best, most_roles = None, 0
    for index, line in enumerate(lines):
        separator = _separator(line)
        cells = _cells(line, separator)
        roles = vocabulary.role_count(cells) if any(cells) and not _has_figures(cells) else 0
        # Below other names, CODE or PAIR is one more ticker.
        if best and best.sample.isupper() and re.fullmatch(r"[A-Z]{1,5}", line.strip()):
            continue
        if roles > most_roles:
            best, most_roles = Dialect(separator, cells, index + 1), roles
        elif best and len(cells) >= len(best.headers) > 2 and _has_figures(cells):
            break
        elif not best and (names := vocabulary.names_for(cells, _rows(lines[index:], separator))):
            if _has_figures(cells) and (above := _header_above(lines[:index], cells, separator)):
                return above
            best = Dialect(separator, names, index, ",".join(cells))
            if len(cells) > 1 and _has_figures(cells):
                return best
    if best is None:
        index = next((index for index, line in enumerate(lines) if line.strip()), 0)
        separator = _separator(lines[index])
        cells = _cells(lines[index], separator)
        numbered = [f"column {number + 1}" for number in range(len(cells))]
        if _has_figures(cells):
            return Dialect(separator, numbered, index, ",".join(cells))
        return Dialect(separator, cells, index + 1)
    dialect = _with_tickers(best, lines)
    at = dialect.lines_before_data
    first, second = _rows([*lines[at : at + 2], "", ""][:2], dialect.separator)
    if "timestamp" in vocabulary.roles and _has_figures(second) and is_no_row(first, second):
        return dialect._replace(lines_before_data=at + 1)
    return dialect


def _rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    return (_cells(line, separator) for line in lines)


def _header_above(lines: Sequence[str], row: Sequence[str], separator: str) -> Dialect | None:
    """Words over most of a row's cells are a header, even if none of them is known."""
    for index, cells in reversed(list(enumerate(_rows(lines, separator)))):
        if sum(map(bool, cells)) * 3 > sum(map(bool, row)) * 2 and not _has_figures(cells):
            return Dialect(separator, cells, index + 1)
    return None


def _has_figures(cells: Sequence[str]) -> bool:
    figures = sum(bool(re.fullmatch(r"[-+]?\d[\d.,:/ TZ+-]*", cell)) for cell in cells)
    return figures > 0 and figures * 4 >= len(cells)


def _with_tickers(dialect: Dialect, lines: Sequence[str]) -> Dialect:
    """Fold yfinance's Price and Ticker rows into the names that pandas gives such columns."""
    at, (first, *fields) = dialect.lines_before_data, dialect.headers
    repeats = 0 < len(set(fields)) * 2 <= len(fields)
    for other in (at, at - 2) if first == "Price" or repeats else ():
        tickers = _cells(lines[other], dialect.separator) if 0 <= other < len(lines) else []
        named = tickers[:1] == ["Ticker"] or (all(tickers[1:]) and not _has_figures(tickers))
        if named and len(tickers) == len(dialect.headers):
            names = [str(pair) for pair in zip(fields, tickers[1:], strict=True)]
            at = max(at, other + 1)
            has_index_row = at < len(lines) and lines[at].startswith("Date")
            return Dialect(dialect.separator, ["Datetime", *names], at + has_index_row)
    return dialect


def _distinct_names(headers: Sequence[str], width: int) -> list[str]:
    """Keep a repeated name recognisable, so that it is refused if it matters."""
    names: list[str] = []
    for index, name in enumerate([*headers, *[""] * (width - len(headers))]):
        name = name or ("unnamed 0" if index == 0 else f"column {index + 1}")
        while name in names:
            name += "_"
        names.append(name)
    return names


def delimited_chunks(
    origin: Origin, blocks: Iterable[bytes], vocabulary: Vocabulary
) -> Iterator[Chunk]:
    blocks = iter(blocks)
    first = next(blocks)
    top = first.split(b"\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    lines = [line.decode(errors="replace").rstrip("\r") for line in top]
    dialect = find_dialect(lines, vocabulary)
    skipped = dialect.lines_before_data
    below = _rows(lines[skipped : skipped + 3], dialect.separator)
    widths = [len(cells) for cells in below if any(cells)]
    headers = _distinct_names(dialect.headers, max(widths, default=0))
    full_width = min([*widths[:1], len(dialect.headers)]) if widths[1:] else len(dialect.headers)
    row = 0
    for block in chain([first[sum(len(line) + 1 for line in top[:skipped]) :]], blocks):
        block = without_footer(block)
        count = block.count(b"\n")
        _require_whole_last_line(block, dialect.separator, full_width, origin.file, row + count)
        if not block.endswith(b"\n"):
            block, count = block + b"\n", count + 1
        where = origin._replace(first_row=row, sample=dialect.sample)
        yield DelimitedChunk([where], headers, dialect.separator, [block], [count])
        row += count


def _require_whole_last_line(block: bytes, separator: str, width: int, file: str, row: int) -> None:
    last = block[block.rfind(b"\n") + 1 :].decode(errors="replace")
    cells = _cells(last, separator)
    if any(cells) and len(cells) < width:
        raise InputError(
            f"{file}: data row {row + 1} stops after {len(cells)} of {width} columns "
            f"({last!r:.80}); the file looks truncated.",
            "download or export the file again, or remove the last line.",
        )
