"""The frozen plan of one calendar's series, and the partitions that the pipeline is mapped over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.grid import Grid, GridSpec, build_grid
from gapbatch.calendars.periods import period_of
from gapbatch.core.frames import conform
from gapbatch.core.repeats import as_enums
from gapbatch.core.schemas import DAY_NUMBER, NUMBER, SERIES, declare
from gapbatch.core.settings import Settings
from gapbatch.evidence.activity import ActivityRows
from gapbatch.ledger.rows import series_hashes

# In order of the names. `series` is the row's number, and `feed_id` one for each venue and feed.
PLANNED = declare(
    {
        "series": NUMBER,
        "feed_id": NUMBER,
        **dict.fromkeys(SERIES, pl.String),
        # The instrument's folded name.
        "key": pl.String,
        # Where the bars decide what is expected. Otherwise null.
        "first_bar_day": DAY_NUMBER,
        # False for a series that never does, whose flat bars are no sign of filling.
        "reports_volume": pl.Boolean,
        # False for a series whose bars are all the same, which shows no forward fill.
        "moves": pl.Boolean,
    }
)
LIFETIMES = declare({"series": NUMBER, "first_day": DAY_NUMBER, "last_day": DAY_NUMBER})
# In order of series and day. `instrument_day` is the row's number.
INSTRUMENT_DAYS = declare(
    {
        "instrument_day": pl.UInt32,
        "series": NUMBER,
        "feed_id": NUMBER,
        "day": DAY_NUMBER,
        "listed": pl.Boolean,
        "before_first_bar": pl.Boolean,
    }
)
# The `volume` of an instrument-day's rows in files. Where some of its bars were archived, the last
# two are the volume and the bars that it had before.
VOLUMES = declare(
    {
        "series": NUMBER,
        "day": DAY_NUMBER,
        "volume": pl.Float64,
        "row_count": pl.Int64,
        "daily_volume": pl.Float64,
        "archived_volume": pl.Float64,
        "archived_bars": pl.Int64,
    }
)
# Of an instrument-day.
BARS_ARE_DUE = pl.col("listed") & ~pl.col("before_first_bar")


class Window(NamedTuple):
    """Inclusive days, narrowed to the instants from `start` up to `end`."""

    first_day: int
    last_day: int
    start: int
    end: int


@dataclass(frozen=True)
class Plan:
    """All that is decided for the series of one calendar before any slot is diagnosed."""

    settings: Settings
    as_of: int
    spec: GridSpec
    window: Window
    series: pl.DataFrame
    # None where every series is always listed.
    lifetimes: pl.DataFrame | None
    # The input's first and last stamp, on the sides where they set the window.
    edges: tuple[int, int]

    @cached_property
    def series_words(self) -> pl.DataFrame:
        """The series columns, ready to be repeated."""
        return as_enums(self.series.select(SERIES))

    @cached_property
    def series_hashes(self) -> pl.Series:
        return series_hashes(self.series)

    def grid(self, first_day: int, last_day: int) -> Grid:
        return build_grid(self.spec, first_day, last_day, self.window.start, self.window.end)

    def instrument_days(self, series: pl.DataFrame, first_day: int, last_day: int) -> pl.DataFrame:
        """The INSTRUMENT_DAYS of some rows of `self.series`."""
        days = pl.select(day=pl.int_range(first_day, last_day + 1, dtype=DAY_NUMBER))
        rows = series.select("series", "feed_id", "first_bar_day").join(
            days, how="cross", maintain_order="left_right"
        )
        rows = rows.with_row_index("instrument_day").with_columns(
            listed=True,
            before_first_bar=(pl.col("day") < pl.col("first_bar_day")).fill_null(False),
        )
        if self.lifetimes is not None:
            period = period_of(pl.col("day"), self.spec.calendar, self.spec.size)
            alive = (pl.col("day") >= pl.col("first_day")) & (period <= pl.col("last_day"))
            listed = rows.join(self.lifetimes, "series").filter(alive)["instrument_day"]
            rows = rows.with_columns(listed=pl.col("instrument_day").is_in(listed.implode()))
        return conform(rows, INSTRUMENT_DAYS)


@dataclass(frozen=True)
class Partition:
    """Some days of a plan's series, with everything that was read about them."""

    # The first and the last, inclusive.
    days: tuple[int, int]
    # Rows of the plan's series: all of them, or a shard.
    series: pl.DataFrame
    # RUNS, and the name of each `file`. Bars of no file are known from a store's earlier tables.
    bars: pl.DataFrame
    files: pl.Series
    # The TWINS that share a slot. None until they have been read.
    twins: pl.DataFrame | None
    activity: tuple[ActivityRows, ...]
    statements: pl.DataFrame
    # The `row`, `evidence_id` and `feed_session` of the evidence behind the statements.
    evidence: pl.DataFrame
    # For a shard: the CENSUS of all the plan's series.
    census: pl.DataFrame | None = None
    # For sources of activity whose files were archived: their `verdict` on runs of slots.
    archived: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    # Tidy slots that a store found `closed_session` before their day's bars were archived.
    quiet_closures: pl.DataFrame | None = None
    # The VOLUMES, where daily bars are given.
    volumes: pl.DataFrame | None = None
    # Whether to run stages side by side, which only slows cores that are already busy.
    has_spare_cores: bool = False
