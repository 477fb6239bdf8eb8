"""The frozen plan of one market, and the partitions that the pipeline is mapped over."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from gapbatch.bars.runs import Runs
from gapbatch.calendars.grid import Grid, Layout, build_grid
from gapbatch.core import arrays
from gapbatch.core.clock import duration_text
from gapbatch.core.columns import Texts
from gapbatch.core.settings import Settings
from gapbatch.core.spans import Array
from gapbatch.evidence.activity import ActivityRows
from gapbatch.evidence.statements import Claims
from gapbatch.ledger.ids import series_hashes
from gapbatch.pipeline.hints import Census

NOT_LISTED, BEFORE_FIRST_BAR, EXPECTED = range(3)
BARS_ID = "input:bars"


class Window(NamedTuple):
    """Inclusive days, narrowed to the instants from `start` up to `end`."""

    first_day: int
    last_day: int
    start: int
    end: int


class Lifetimes(NamedTuple):
    series: Array
    first_day: Array
    last_day: Array


@dataclass(frozen=True)
class Plan:
    """All that is decided for the series of one calendar before any slot is diagnosed."""

    settings: Settings
    as_of: int
    layout: Layout
    window: Window
    # In order of number: venue, feed, instrument, key (the folded name) and group (venue and feed).
    series: pl.DataFrame
    lifetimes: Lifetimes
    # Where the bars decide what is expected: the day of each series' first.
    first_bar_day: Array
    # False for series that never report volume, whose flat bars are no sign of filling.
    reports_volume: Array
    # The input's first and last stamp, on the sides where they set the window.
    edges: tuple[int, int]
    group_count: int
    # Each block's file.
    files: pl.Series

    @cached_property
    def group(self) -> Array:
        return self.series["group"].to_numpy()

    @cached_property
    def named_series(self) -> pl.DataFrame:
        """The five series columns."""
        size, scope = duration_text(self.layout.size), self.layout.calendar.scope
        return self.series.select(
            "venue", "feed", "instrument", bar_size=pl.lit(size), session_scope=pl.lit(scope)
        )

    @cached_property
    def series_texts(self) -> dict[str, Texts]:
        return {column.name: Texts(column) for column in self.named_series}

    @cached_property
    def series_hashes(self) -> Array:
        return series_hashes(self.named_series)

    @cached_property
    def distinct_files(self) -> tuple[Array, Texts]:
        """A number for each block's file, and the files' names by that number."""
        numbers, names = arrays.encode(self.files)
        return numbers, Texts(names)

    def narrowed(self, rows: Array) -> "Plan":
        """The plan for the series with these numbers, in order."""
        lives = Lifetimes(
            *(column[np.isin(self.lifetimes.series, rows)] for column in self.lifetimes)
        )
        return replace(
            self,
            series=self.series[rows],
            lifetimes=lives._replace(series=np.searchsorted(rows, lives.series)),
            first_bar_day=self.first_bar_day[rows],
            reports_volume=self.reports_volume[rows],
        )

    def grid(self, first_day: int, last_day: int) -> Grid:
        return build_grid(self.layout, first_day, last_day, self.window.start, self.window.end)

    def life(self, first_day: int, last_day: int) -> Array:
        """For each series and day: NOT_LISTED, BEFORE_FIRST_BAR or EXPECTED."""
        days = np.arange(first_day, last_day + 1)
        lives = self.lifetimes
        listed = np.zeros((self.series.height, len(days)), bool)
        row, day = np.nonzero(
            (lives.first_day[:, None] <= days) & (days <= lives.last_day[:, None])
        )
        listed[lives.series[row], day] = True
        life: Array = listed * np.where(
            days < self.first_bar_day[:, None], BEFORE_FIRST_BAR, EXPECTED
        )
        return life


@dataclass(frozen=True)
class Partition:
    """Some days of a plan's series, with everything that was read about them."""

    # The first and the last, inclusive.
    days: tuple[int, int]
    bars: Runs
    # The values of rows that share a slot. None until they have been read.
    contested: Runs | None
    activity: tuple[ActivityRows, ...]
    claims: Claims
    # By the claims' rows: evidence_id and feed_session.
    evidence: pl.DataFrame
    # Where the series are only a shard of the plan's: the absences of them all.
    census: Census | None = None
