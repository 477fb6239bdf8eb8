"""Tables whose columns are addressed by role: evidence, halts, logs, universes, overrides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gapbatch.core import arrays, clock
from gapbatch.core.schemas import INSTANT
from gapbatch.sources import cells, stamps
from gapbatch.sources.cells import Place
from gapbatch.sources.containers import pieces
from gapbatch.sources.delimited import DelimitedPiece, data_rows
from gapbatch.sources.locate import Input
from gapbatch.sources.roles import Vocabulary, says_utc

_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Sheet:
    """Some rows of one file, without its empty rows. An absent column reads as all null."""

    columns: pl.DataFrame
    headers: dict[str, str]
    place: Place
    date_order: str | None

    def __len__(self) -> int:
        return self.columns.height

    def has(self, *roles: str) -> bool:
        return all(role in self.headers for role in roles)

    def with_date_order(self, order: str) -> "Sheet":
        """For layouts whose order of day and month is known."""
        return replace(self, date_order=order)

    def raw(self, role: str) -> pl.Series:
        if role in self.headers:
            return self.columns[role]
        return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias(role)

    def text(self, role: str) -> pl.Series:
        return cells.plain_letters(cells.text(self.raw(role)))

    def require(self, valid: pl.Series, role: str, fix: str) -> None:
        self.place.require(valid, self.headers.get(role, role), self.raw(role), fix)

    def word(self, role: str, allowed: Sequence[str]) -> pl.Series:
        """A keyword, in any letter case."""
        values = self.text(role).str.to_lowercase()
        self.require(values.is_in(allowed), role, f"write one of {', '.join(allowed)}.")
        return values

    def boolean(self, role: str) -> pl.Series:
        """True or false; an empty cell is null."""
        if self.raw(role).dtype == pl.Boolean:
            return self.raw(role)
        values = self.text(role).str.to_lowercase()
        self.require(values.is_in(list(_TRUTH)) | values.is_null(), role, "write true or false.")
        return values.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)

    def integers(self, role: str) -> pl.Series:
        raw = self.raw(role)
        values = (raw if raw.dtype.is_integer() else cells.text(raw).str.strip_suffix(".0")).cast(
            pl.Int64, strict=False
        )
        self.require(values >= 0, role, "write a whole number that is not negative.")
        return values

    def stamps(self, role: str, column: pl.Series | None = None) -> stamps.Stamps:
        header = self.headers.get(role, role)
        values = self.raw(role) if column is None else column
        parsed = stamps.parse(values, header, self.place, self.date_order)
        parsed = parsed._replace(values=stamps.without_sentinels(parsed.values))
        stamps.require_plausible(parsed.values, header, self.place)
        return parsed

    def instants(self, role: str, zone: str, column: pl.Series | None = None) -> pl.Series:
        """Times in UTC; those without a zone are read in `zone`.

        `column` stands in for the cells.
        """
        header = self.headers.get(role, role)
        zone = "UTC" if says_utc(header) else zone
        values = stamps.to_utc(self.stamps(role, column), zone, header, self.place)
        return _with_nulls(role, values, values).cast(INSTANT)

    def days(self, role: str) -> pl.Series:
        """Dates, as days since the epoch."""
        values = self.stamps(role).values
        return _with_nulls(role, values // clock.DAY, values)


def _with_nulls(name: str, values: np.ndarray, parsed: np.ndarray) -> pl.Series:
    return arrays.to_series(arrays.to_arrow(values, valid=parsed != stamps.BLANK)).alias(name)


def read_sheets(
    inputs: Iterable[Input],
    vocabulary: Vocabulary,
    required: Sequence[str],
    date_order: str | None = None,
) -> Iterator[Sheet]:
    for source in inputs:
        for piece in pieces(source, vocabulary):
            if not piece.headers:
                continue
            headers = vocabulary.match(piece.headers, piece.file)
            for role in required:
                if role not in headers:
                    raise vocabulary.missing(role, piece.headers, piece.file)
            vocabulary.refuse_misspellings(piece.headers, headers, piece.file)
            row = piece.first_row
            for chunk in piece.read(list(headers.values())):
                frame = pl.DataFrame({r: arrays.to_series(chunk[h]) for r, h in headers.items()})
                place = Place(piece.file, row)
                row += frame.height
                if isinstance(piece, DelimitedPiece):
                    kept = data_rows(dict(frame.to_dict()), required[0], headers[required[0]])
                    frame, place = (
                        (frame, place) if kept is None else (frame[kept], place.keep(kept))
                    )
                yield Sheet(frame, headers, place, date_order or piece.date_order)
