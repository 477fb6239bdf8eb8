"""What a scan needs to know before it opens a file, and what it settles for each one."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gapbatch.bars import layouts
from gapbatch.bars.layouts import ASK, PRICES, VendorLayout
from gapbatch.bars.universe import fold
from gapbatch.calendars.model import Calendar
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.settings import Settings
from gapbatch.sources.pieces import Piece
from gapbatch.sources.roles import Vocabulary

Purpose = Literal["bars", "reference_bars", "trades"]
_TICKER = re.compile(r"(?!(BID|ASK|MID|PRICE|VWAP|SPREAD|SIZE|COUNT)$)[A-Z0-9^][A-Z0-9.=/:-]{0,11}")
_ROLE_SYNONYMS = {"time": "timestamp", "stamp": "timestamp", "symbol": "instrument"}


@dataclass(frozen=True)
class Reading:
    purpose: Purpose
    settings: Settings
    calendar: Calendar
    as_of: int
    # Stamps after this are strays rather than bars that came after `as_of`.
    far_future: int
    # The calendar of each selected instrument, by folded name. None selects all.
    selected: Mapping[str, Calendar] | None = None
    # The name for files without a symbol column. None names each by its path.
    sole_instrument: str | None = None
    # Trades are counted in steps of this length.
    quantum: int = 0
    # Whether instruments that are not selected are read too, on the run's own calendar.
    keeps_all: bool = False

    @property
    def layouts(self) -> Sequence[VendorLayout]:
        return layouts.TRADE_LAYOUTS if self.purpose == "trades" else layouts.BAR_LAYOUTS

    @property
    def timezone(self) -> str | None:
        own = None if self.purpose == "bars" else self.settings.reference_timezone
        return own or self.settings.timezone

    @property
    def label(self) -> str | None:
        own = self.settings.reference_label if self.purpose == "reference_bars" else None
        return "open" if self.purpose == "trades" else own or self.settings.label

    def flag(self, name: str) -> str:
        return f"--{name}" if self.purpose == "bars" or name == "anchor" else f"--reference-{name}"

    def calendar_of(self, instrument: str) -> Calendar | None:
        if self.selected is None:
            return self.calendar
        return self.selected.get(fold(instrument), self.calendar if self.keeps_all else None)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        roles = layouts.TRADE_ROLES if self.purpose == "trades" else layouts.BAR_ROLES
        given = self.settings.column if self.purpose == "bars" else {}
        chosen = {_ROLE_SYNONYMS.get(r.lower(), r.lower()): name for r, name in given.items()}
        for role in chosen.keys() - roles.keys():
            raise InputError(
                f"--column: {role!r} is not a role.{did_you_mean(role, roles)}",
                f"write one of {', '.join(roles)}.",
            )
        what = self.purpose.replace("_", " ")
        return Vocabulary(what, roles, layouts.headerless_shapes(self.layouts), chosen)

    def layout(self, piece: Piece, first_stamp: str) -> VendorLayout:
        path = piece.source.location + piece.file.removeprefix(piece.source.name)
        fitting = layouts.recognise(self.layouts, piece.headers, piece.sample or first_stamp, path)
        if self.settings.format and self.purpose == "bars":
            name = layouts.require_format(self.settings.format)
            named = next(one for one in (*fitting, *reversed(self.layouts)) if one.name == name)
            return named._replace(dated_by_name=fitting[0].dated_by_name)
        if len(fitting) == 1:
            return fitting[0]
        return VendorLayout(" or ".join(one.name for one in fitting), timezone=ASK)

    def zone(self, layout: VendorLayout, file: str) -> str | None:
        """The zone of naive stamps. None means each instrument's venue's."""
        zone = self.timezone or layout.timezone
        if zone == ASK:
            either = " or " in layout.name and self.purpose == "bars"
            formats = f", or --format {layout.name.replace(' or ', ' or --format ')}"
            raise InputError(
                f"{file} has the {layout.name} layout, which does not say its stamps' time zone.",
                f"add {self.flag('timezone')} ZONE{formats if either else ''}.",
            )
        return zone


class Columns(NamedTuple):
    """The header of each role, for one instrument of a wide file or for all of a long one."""

    roles: dict[str, str]
    instrument: str | None = None


def find_columns(piece: Piece, reading: Reading) -> list[Columns]:
    vocabulary = reading.vocabulary
    wide = _by_ticker(piece.headers, vocabulary) or _closes_by_ticker(piece.headers, reading)
    shared = [
        header for header in piece.headers if not any(header in g.values() for g in wide.values())
    ]
    groups = [
        Columns({role: fields.get(name, name) for role, name in roles.items()}, ticker)
        for ticker, fields in wide.items()
        for roles in [vocabulary.match([*shared, *fields], piece.file)]
    ] or [Columns(vocabulary.match(piece.headers, piece.file))]
    for roles, _ in groups:
        if not roles.keys() & {"timestamp", "date", "close_time", "index"}:
            fix = "name it with --column timestamp=NAME, or pick a layout with --format."
            raise vocabulary.missing(
                "timestamp", piece.headers, piece.file, fix if reading.purpose == "bars" else ""
            )
        if reading.purpose == "reference_bars" and "volume" not in roles:
            fix = "give bars with volume: only volume proves a trade."
            raise vocabulary.missing("volume", piece.headers, piece.file, fix)
        if (
            reading.purpose == "trades"
            and not roles.keys() & {"size", "price"}
            and any(re.match(r"(?i)bid|ask", h) for h in piece.headers)
        ):
            raise vocabulary.missing(
                "price", piece.headers, piece.file, "give trades: quotes prove none."
            )
        if reading.purpose != "bars":
            for unused in (*PRICES, "price", "venue", "feed"):
                roles.pop(unused, None)
    return groups


def _by_ticker(headers: Sequence[str], vocabulary: Vocabulary) -> dict[str, dict[str, str]]:
    """Headers such as `('Close', 'AAPL')`, which pandas makes of two levels, by ticker."""
    pairs = {
        h: ast.literal_eval(h) for h in headers if re.fullmatch(r"\('[^'\\]+', '[^'\\]+'\)", h)
    }
    levels = [list(dict.fromkeys(pair[level] for pair in pairs.values())) for level in (0, 1)]
    field = int(vocabulary.role_count(levels[1]) > vocabulary.role_count(levels[0])) if pairs else 0
    wide: dict[str, dict[str, str]] = {}
    for header, pair in pairs.items():
        wide.setdefault(pair[1 - field], {})[pair[field]] = header
    return wide


def _closes_by_ticker(headers: Sequence[str], reading: Reading) -> dict[str, dict[str, str]]:
    """A table of a time and one column of prices for each ticker."""
    tickers = [
        name
        for name in headers
        if _TICKER.fullmatch(name) and (len(name) == 1 or not reading.vocabulary.role_count([name]))
    ]
    others = [name for name in headers if name not in tickers]
    if reading.purpose != "bars" or len(tickers) < 2 or max(map(len, tickers)) < 2:
        return {}
    taken = reading.vocabulary.match_loosely(others).keys() | reading.vocabulary.chosen.keys()
    is_ohlc = {"O", "H", "L", "C"} <= set(tickers) and len(tickers) < 10
    return (
        {}
        if is_ohlc or taken & {*PRICES, "volume", "instrument"}
        else {name: {"close": name} for name in tickers}
    )
