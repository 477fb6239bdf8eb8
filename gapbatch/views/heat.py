"""The heat map's cells: coverage, aggregated until it fits on a page."""

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core.schemas import SERIES
from gapbatch.core.vocabulary import CLASSES, LEDGER_CLASSES, to_follow_up
from gapbatch.views.palette import CLASS_COLOURS
from gapbatch.views.text import harmless, plural

MOST_ROWS = 24
MOST_COLUMNS = 66
_MOST_TICKS = 9
# Keeps one lost bar of an otherwise perfect series from outranking real trouble.
_LEAST_VARIANCE = 0.001
# The unit of a column, its length as polars writes it, and how its label is written.
_PERIODS = (
    ("session", "1d", "%Y-%m-%d"),
    ("week", "1w", "%Y-%m-%d"),
    ("month", "1mo", "%Y-%m"),
    ("quarter", "1q", "%Y Q%q"),
    ("year", "1y", "%Y"),
)
_CAPTION = "Share of expected bars that are missing, and not for a halt or a quiet market."
_DAY = pl.col("session_date")
_COUNTS = ("expected", "missing", *CLASSES[1:])

TO_FOLLOW_UP: pl.Expr = to_follow_up({name: pl.col(name) for name in _COUNTS})
_SHARE = TO_FOLLOW_UP / pl.col("expected").clip(1)


class Shade(NamedTuple):
    name: str
    colour: str
    holds: pl.Expr


# The first that holds. Shares darken steadily, so their order does not depend on hue.
SHADES = (
    Shade("none expected", CLASS_COLOURS["closed_session"], pl.col("expected") == 0),
    Shade("complete", "#CDEBE2", pl.col("missing") == 0),
    Shade("rightly missing", "#94CBEF", TO_FOLLOW_UP == 0),
    Shade("under 1%", "#FEE391", _SHARE < 0.01),
    Shade("1-5%", "#FEC44F", _SHARE < 0.05),
    Shade("5-25%", "#FB9A29", _SHARE < 0.25),
    Shade("25-75%", "#D95F0E", _SHARE < 0.75),
    Shade("75% or more", "#993404", _SHARE < 1),
    Shade("all", "#4A1A04", _SHARE >= 1),
)


class HeatMap(NamedTuple):
    """`cells` holds `row` and `column` (positions in the labels), `shade`, and a tooltip's
    `instrument`, `period` and `bars`."""

    title: str
    caption: list[str]
    rows: list[str]
    columns: list[str]
    cells: pl.DataFrame

    @property
    def ticks(self) -> range:
        """The columns whose labels there is room for."""
        return range(0, len(self.columns), -(-len(self.columns) // _MOST_TICKS) or 1)


def ranked_series(coverage: pl.LazyFrame) -> pl.DataFrame:
    """Each series with a `label`, first those whose worst session is furthest from their norm.

    Ranking by bars lost would fill the page with instruments that hardly ever trade.
    """
    totals = coverage.group_by(SERIES).agg(
        pl.col("expected", "missing").sum(), worst=_SHARE.max(), lost=TO_FOLLOW_UP.sum()
    )
    norm = pl.col("lost") / pl.col("expected").clip(1)
    # In units of the day-to-day scatter, which is widest for instruments that lack half their bars.
    excess = ((pl.col("worst") - norm) / (norm * (1 - norm) + _LEAST_VARIANCE).sqrt()).round(9)
    vanished = (pl.col("lost") == pl.col("expected")) & (pl.col("expected") > 0)
    series = totals.collect(engine="streaming").sort(
        -pl.when(vanished).then(float("inf")).otherwise(excess),
        -pl.col("lost"),
        -pl.col("missing"),
        "instrument",
        *SERIES,
    )
    shared = series.filter(pl.col("instrument").is_duplicated())
    differing = [name for name in SERIES if name != "instrument" and shared[name].n_unique() > 1]
    label = pl.concat_str("instrument", *differing, separator=" / ", ignore_nulls=True)
    return series.select(*SERIES, "missing", label=label)


def is_series(series: Mapping[str, Any]) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(series[name]) for name in SERIES)


def heat_map(coverage: pl.LazyFrame, series: pl.DataFrame) -> HeatMap:
    """`series` is what `ranked_series` gives for this coverage."""
    days = coverage.select(_DAY.unique()).collect(engine="streaming").to_series()
    if series.height == 1 and days.dt.truncate("1w").n_unique() > MOST_COLUMNS:
        return _by_year_and_week(coverage, harmless(series[0, "label"]), days)
    unit, length, pattern = next(
        (period for period in _PERIODS if days.dt.truncate(period[1]).n_unique() <= MOST_COLUMNS),
        _PERIODS[-1],
    )
    periods = days.dt.truncate(length).unique().sort()
    named = series.head(MOST_ROWS if series.height > MOST_ROWS + 1 else series.height)
    rows, caption = [harmless(label) for label in named["label"]], [_CAPTION]
    if others := series.height - named.height:
        rows.append(f"{others:,} others")
        caption.append(f"Named: the {named.height} series whose worst session stands out most.")
    numbers = named.lazy().select(SERIES).with_row_index("row")
    cells = _cells(
        coverage.join(numbers, SERIES, "left", nulls_equal=True),
        row=pl.col("row").fill_null(named.height),
        column=_DAY.dt.truncate(length),
    )
    cells = cells.with_columns(
        column=pl.col("column").rank("dense").cast(pl.Int64) - 1,
        instrument=pl.Series(rows, dtype=pl.String).gather(cells["row"]),
    )
    columns = periods.dt.to_string(pattern).to_list()
    return HeatMap(f"Missing bars by instrument and {unit}", caption, rows, columns, cells)


def _by_year_and_week(coverage: pl.LazyFrame, label: str, days: pl.Series) -> HeatMap:
    """One series has the whole page, so its history is folded into a row for each year."""
    years = days.dt.year().unique().sort().to_list()
    weeks = pl.date_range(date(2001, 1, 1), date(2001, 12, 24), "7d", eager=True)
    cells = _cells(
        coverage,
        row=_DAY.dt.year() - years[0],
        column=((_DAY.dt.ordinal_day().cast(pl.Int64) - 1) // 7).clip(0, len(weeks) - 1),
    )
    return HeatMap(
        title=f"Missing bars of {label} by year and week",
        caption=[_CAPTION],
        rows=[str(year) for year in range(years[0], years[-1] + 1)],
        columns=weeks.dt.to_string("%b %-d").to_list(),
        cells=cells.with_columns(instrument=pl.lit(label)),
    )


def _cells(coverage: pl.LazyFrame, row: pl.Expr, column: pl.Expr) -> pl.DataFrame:
    sums = (
        coverage.group_by(row=row.cast(pl.Int64), column=column)
        .agg(pl.col(_COUNTS).sum(), first=_DAY.min(), last=_DAY.max())
        .collect(engine="streaming")
        .sort("row", "column")
    )
    dates = pl.format("{} to {}", "first", "last")
    return sums.select(
        "row",
        "column",
        shade=pl.coalesce(pl.when(shade.holds).then(pl.lit(shade.name)) for shade in SHADES),
        period=pl.when(pl.col("first") < pl.col("last"))
        .then(dates)
        .otherwise(pl.col("first").cast(pl.String)),
        bars=pl.Series([_described(cell) for cell in sums.iter_rows(named=True)], dtype=pl.String),
    )


def _described(cell: dict[str, int]) -> str:
    if not cell["expected"]:
        return "no bars expected"
    causes = ", ".join(f"{name} {cell[name]:,}" for name in CLASSES[2:] if cell[name])
    counted = f"{cell['missing']:,} of {plural(cell['expected'], 'bar')} missing"
    return f"{counted} ({causes})" if cell["missing"] else counted


def worst_session(coverage: pl.LazyFrame) -> date:
    """The session with the most to follow up, then the most missing; the latest of equals."""
    undecided = pl.sum_horizontal(LEDGER_CLASSES)
    order = [TO_FOLLOW_UP, pl.col("missing"), pl.col("expected") > 0, undecided, "session_date"]
    worst: date = coverage.top_k(1, by=order).select("session_date").collect().item()
    return worst
