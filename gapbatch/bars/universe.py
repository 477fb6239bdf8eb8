"""Which instruments are expected, when, and on which calendar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from gapbatch.core.errors import InputError
from gapbatch.core.fields import source_name
from gapbatch.core.schemas import DAY_NUMBER
from gapbatch.core.settings import Settings
from gapbatch.core.symbols import fold, folded
from gapbatch.sources.frames import Frame
from gapbatch.sources.locate import locate
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, read_sheets
from gapbatch.sources.source import HELD_ROWS, Source, readable

FOREVER = 10**7
# One word, or capitals with a class or a market, as in BRK B. Any other top line is a title.
_TICKER = r"(?!sep=)[^,\s]+|[^,\sa-z#]+( [A-Z.]{1,3})+( Equity| Index)?"


class _ListVocabulary(Vocabulary):
    def role_count(self, headers: Sequence[str]) -> int:
        """IPO and END are tickers too, so a line without an instrument's column is no header."""
        return super().role_count(headers) if "instrument" in self.match_loosely(headers) else 0


_VOCABULARY = _ListVocabulary(
    "universes",
    {
        "instrument": ["instruments?", "symbols?|tickers?", "(ticker|act) symbol|code|pair|name"],
        "listed": [
            "(listed|listing|list|ipo)( date| on| at)?",
            "(start|first)( price| trade)?( date)?|from",
        ],
        "delisted": [
            "(delisted|delisting|delist)( date| on| at| utc)?",
            "(end|last)( price| trade)?( date)?|to|thru|through|until",
        ],
        "renamed_to": ["renamed( to)?|new (symbol|ticker|name)"],
        "calendar": ["calendar"],
    },
    headerless=[(_TICKER, ["instrument"])],
)
_SCHEMA = pl.Schema(
    {
        "instrument": pl.String,
        "listed": DAY_NUMBER,
        "delisted": DAY_NUMBER,
        "renamed_to": pl.String,
        "calendar": pl.String,
    }
)


@dataclass(frozen=True)
class Universe:
    """One row for each lifetime: instrument, key (its folded name), listed, delisted, calendar."""

    lifetimes: pl.DataFrame

    @cached_property
    def calendars(self) -> dict[str, str]:
        return dict(self.lifetimes.select("key", "calendar").iter_rows())

    @cached_property
    def spellings(self) -> dict[str, str]:
        return dict(self.lifetimes.select("key", "instrument").iter_rows())


def read_universe(settings: Settings) -> Universe | None:
    """The instruments that the user selected, or None where the bars decide."""
    if settings.universe is None and not settings.instrument:
        return None
    chosen = pl.DataFrame({"instrument": settings.instrument}, {"instrument": pl.String})
    if settings.universe is None:
        rows = chosen.match_to_schema(_SCHEMA, missing_columns="insert")
    else:
        rows = _with_successors(_read(settings))
    rows = rows.with_columns(
        pl.col("listed").fill_null(-FOREVER),
        pl.col("delisted").fill_null(FOREVER),
        pl.col("calendar").fill_null(settings.calendar),
        key=folded(pl.col("instrument")),
    )
    name = source_name(settings.universe)
    for instrument in settings.instrument:
        if fold(instrument) not in rows["key"]:
            raise InputError(f"--instrument {instrument} is not in {name}.", "add it, or drop one.")
    if settings.instrument:
        rows = rows.filter(pl.col("key").is_in([fold(one) for one in settings.instrument]))
    torn = rows.filter(pl.col("calendar").n_unique().over("key") > 1)
    if torn.height:
        raise InputError(f"{name}: {torn[0, 'instrument']} has two calendars.", "give it one.")
    return Universe(rows.drop("renamed_to"))


def _read(settings: Settings) -> pl.DataFrame:
    given = settings.universe
    inputs = locate(
        [pl.DataFrame({"instrument": list(given)}) if isinstance(given, list | tuple) else given]
    )
    sheets = read_sheets(
        map(_as_a_column, inputs), _VOCABULARY, ["instrument"], settings.date_order
    )
    rows = pl.concat([_SCHEMA.to_frame(), *map(_lifetimes, sheets)])
    if rows.is_empty():
        raise InputError(f"{inputs[0].name} lists no instrument.", "add one row for each.")
    return rows


def _as_a_column(source: Source) -> Source:
    """A list on one line, such as AAA,BBB, would be a header with no rows."""
    chunk = next(source.chunks(_VOCABULARY, HELD_ROWS), None)
    if chunk is None or not chunk.is_text or _VOCABULARY.role_count(chunk.headers):
        return source
    names = chunk.headers
    with readable(source.name):
        has_rows = chunk.scan(names[:1]).collect()[names[0]].count()
    if has_rows or not all(re.fullmatch(_TICKER, name) and name == name.upper() for name in names):
        return source
    return Frame(source.name, frame=pl.DataFrame({"instrument": names}))


def _lifetimes(sheet: Sheet) -> pl.DataFrame:
    # A broker's #AAPL is a name, and "# Funds" a comment.
    is_comment = sheet.text("instrument").str.contains(r"^#+(\s|$)").fill_null(False)
    sheet = sheet.with_rows(sheet.rows.filter(~pl.lit(is_comment)))
    dates = ("listed", "delisted")
    rows = pl.DataFrame(
        [sheet.days(role) if role in dates else sheet.text(role) for role in _SCHEMA]
    )
    sheet.require(rows["instrument"].is_not_null(), "instrument", "name the instrument.")
    footer = rows["instrument"].str.contains(r"^(Totals?|Sum|```.*)$")
    sheet.require(~footer, "instrument", "remove the row: it is not an instrument.")
    ordered = (rows["listed"] <= rows["delisted"]).fill_null(True)
    sheet.require(ordered, "delisted", "give a date on or after the listing date.")
    dated = rows["renamed_to"].is_null() | rows["delisted"].is_not_null()
    sheet.require(dated, "renamed_to", "put the last day under the old name in 'delisted'.")
    return rows


def _with_successors(rows: pl.DataFrame) -> pl.DataFrame:
    """A new name is expected from the day after the old one ends, unless its own row says more."""
    successors = rows.drop_nulls("renamed_to").select(
        instrument="renamed_to", since=pl.col("delisted") + 1, inherited="calendar"
    )
    first = successors.sort("since").unique("instrument", keep="first", maintain_order=True)
    since = pl.col("since")
    follows = since <= pl.col("delisted").fill_null(FOREVER)
    return rows.join(
        first, "instrument", "full", coalesce=True, maintain_order="left_right"
    ).select(
        "instrument",
        pl.coalesce("listed", pl.when(follows).then(since)),
        "delisted",
        "renamed_to",
        pl.coalesce("calendar", "inherited"),
    )
