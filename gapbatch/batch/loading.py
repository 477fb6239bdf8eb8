"""Loading the partitions of one plan, once everything that they need has been scanned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.duplicates import TWINS
from gapbatch.bars.runs import by_day
from gapbatch.bars.scan import Scan
from gapbatch.bars.spool import Spool
from gapbatch.bars.volumes import SUMS, DaySpool, read_sums, surplus
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.planning import scanned_names
from gapbatch.batch.scans import Scans
from gapbatch.calendars.grid import Grid, horizon
from gapbatch.calendars.schedule import day_start, schedule
from gapbatch.core import intervals
from gapbatch.core.intervals import END, START
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import NAMES, NUMBER
from gapbatch.evidence.activity import (
    DAY_SPANS,
    ActivityRows,
    day_spans,
    days_around,
    widest_by_day,
)
from gapbatch.evidence.cutoff import knowable
from gapbatch.evidence.statements import STATEMENTS, Statements
from gapbatch.evidence.venue_halts import venue_halts
from gapbatch.pipeline.plan import VOLUMES, Partition, Plan
from gapbatch.sources.source import Source

DayRange = tuple[int, int]


def _numbers(names: pl.DataFrame, series: pl.DataFrame, on: Sequence[str]) -> pl.Series:
    """For each scanned series, the first of the plan's that matches it, or null."""
    firsts = series.select(*on, "series").unique(on, keep="first")
    return names.join(firsts, on, "left", maintain_order="left")["series"]


def next_bars(inputs: Inputs, bars: Scan, plan: Plan, asked: pl.DataFrame) -> pl.Series:
    """When the first bar with volume of each `series` starts, past its `after`; or NEVER."""
    calendar = plan.spec.calendar
    numbers = _numbers(scanned_names(bars, calendar, inputs.universe), plan.series, NAMES)
    return extent.next_bars(bars, calendar, numbers, asked, plan.as_of)


def with_shipped_halts(evidence: Pieces, plans: Sequence[Plan]) -> Pieces:
    """The evidence, and the venue-wide halts that touch each plan's window."""
    if plans[0].settings.ignore_venue_halts:
        return evidence
    as_of = plans[0].as_of
    shipped = pl.concat(
        venue_halts(plan.spec.calendar, plan.series["venue"], *_window_span(plan), as_of)
        for plan in plans
    )
    return knowable([evidence, Pieces.of([shipped])], as_of) if shipped.height else evidence


def _window_span(plan: Plan) -> tuple[int, int]:
    calendar, window = plan.spec.calendar, plan.window
    return (
        max(window.start, day_start(calendar, window.first_day)),
        min(window.end, day_start(calendar, window.last_day + 1)),
    )


@dataclass(frozen=True)
class Loader:
    inputs: Inputs
    scans: Scans
    plan: Plan
    evidence: Pieces
    statements: Statements
    # The rows of the plan's series to load.
    series: pl.DataFrame
    # The SUMS of the bars' volumes, where daily bars are given.
    sums: DaySpool | None = None
    # Each source's last DAY_SPANS. Narrowed loaders share them, and ask for the same days in turn.
    _spans: dict[str, tuple[DayRange, pl.DataFrame]] = field(default_factory=dict)

    @cached_property
    def numbers(self) -> pl.Series:
        """The number in the plan of each scanned series of bars, or null."""
        names = scanned_names(self.scans.bars, self.plan.spec.calendar, self.inputs.universe)
        return _numbers(names, self.series, NAMES)

    @cached_property
    def activity_numbers(self) -> dict[str, pl.Series]:
        """The same for each source of activity, whose series are matched by instrument alone."""
        return {
            source: _numbers(
                scanned_names(scan, self.plan.spec.calendar, None), self.series, ["key"]
            )
            for source, scan in self.scans.activity.items()
        }

    @cached_property
    def files(self) -> pl.Series:
        return pl.Series(list(self.scans.bars.files), dtype=pl.String)

    def narrowed(self, series: pl.DataFrame) -> "Loader":
        return replace(self, series=series, statements=self.statements.narrowed(series["series"]))

    def daily_sources(self, times: pl.DataFrame) -> Sequence[Source]:
        """The files of daily bars that may have rows for some tidy times."""
        return self.inputs.sources["daily_bars"]

    def read_volumes(self, ranges: Sequence[DayRange]) -> DaySpool:
        """Read some days' daily bars, and return the SUMS of their bars."""
        bars, calendar, window = self.scans.bars, self.plan.spec.calendar, self.plan.window
        days = pl.concat(schedule(calendar, *some).days for some in ranges)
        times = intervals.union(days.select(START.clip(window.start), END.clip(None, window.end)))
        self.scans.read_daily(self.plan, self.daily_sources(times))
        first, end = times.select(START.min(), END.max()).row(0)
        names = {
            name for name, one in bars.extents.items() if first <= one.last and one.first < end
        }
        sources = [source for source in self.inputs.sources["bars"] if source.name in names]
        spool = DaySpool(SUMS)
        for sums in read_sums(bars, sources, calendar, times, self.numbers):
            spool.add(sums)
        return spool

    def load(self, days: DayRange, twins: Spool | None, with_evidence: bool = True) -> Partition:
        grid, bars = self.plan.grid(*days), self.scans.bars
        asked = (grid.spec.calendar, grid.start, grid.end)
        said = self.statements.touching(grid.start, grid.end) if with_evidence else ()
        statements = pl.concat([STATEMENTS.to_frame(), *said], rechunk=True)
        rows = statements["row"].sort().unique()
        cited = self.evidence.gather(rows, "evidence_id", "feed_session")
        scans = self.scans.activity.values() if with_evidence else ()
        shared = bars.load(*asked, spool=twins).filter(self._is_ours) if twins else None
        return Partition(
            days=days,
            series=self.series.select("series", "feed_id", "first_bar_day"),
            bars=bars.load(*asked, self.numbers),
            files=self.files,
            twins=None if shared is None else _as_twins(shared),
            activity=tuple(self._activity(scan, grid) for scan in scans),
            statements=statements,
            evidence=cited.with_columns(row=rows.cast(NUMBER)),
            volumes=self._volumes(self.sums, grid, shared) if self.sums else None,
        )

    @property
    def _is_ours(self) -> pl.Expr:
        return pl.col("series").is_in(self.series["series"].implode())

    def _volumes(self, sums: DaySpool, grid: Grid, twins: pl.DataFrame | None) -> pl.DataFrame:
        days = (grid.first_day, grid.last_day)
        terms = [sums.load(*days), self.scans.daily[grid.spec.calendar].load(*days)]
        if twins is not None and twins.height:
            terms.append(surplus(twins, grid, self.plan.settings))
        rows = pl.concat(terms, how="diagonal").filter(self._is_ours).group_by("series", "day")
        totals = rows.agg(pl.sum("volume", "row_count"), pl.max("daily_volume"))
        return totals.match_to_schema(VOLUMES, missing_columns="insert")

    def _activity(self, scan: Scan, grid: Grid) -> ActivityRows:
        plan, source, calendar = self.plan, scan.reading.purpose, grid.spec.calendar
        numbers, margin = self.activity_numbers[source], int(calendar.never_pauses)
        # A bar counts once it has ended. Trades after the cutoff were never read.
        widest = plan.spec._replace(size=max(scan.size, plan.spec.size))
        cutoff = plan.as_of + 1 if source == "trades" else horizon(widest, plan.as_of)
        start = day_start(calendar, grid.first_day - margin)
        end = min(day_start(calendar, grid.last_day + 1 + margin), cutoff)
        listed = self.series.select("series", listed_as=pl.col("series").first().over("key"))
        return ActivityRows(
            source=source,
            runs=scan.load(calendar, start, end, numbers),
            width=scan.size,
            series=listed.filter(pl.col("listed_as").is_in(numbers.implode())),
            spans=self._all_spans(scan, grid, start, end) if numbers.has_nulls() else None,
            declared=self.inputs.context.declared.get(source),
        )

    def _all_spans(self, scan: Scan, grid: Grid, start: int, end: int) -> pl.DataFrame:
        """What a source covers, by all its instruments, a page at a time."""
        source, days = scan.reading.purpose, (grid.first_day, grid.last_day)
        if source not in self._spans or self._spans[source][0] != days:
            pages = scan.pages(grid.spec.calendar, start, end)
            spans = [day_spans(by_day(p, days_around(grid)), source, scan.size) for p in pages]
            self._spans[source] = (days, widest_by_day(pl.concat([DAY_SPANS.to_frame(), *spans])))
        return self._spans[source][1]


def _as_twins(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.match_to_schema(TWINS, missing_columns="insert", extra_columns="ignore")


def source_matches(loaders: Sequence[Loader]) -> dict[str, str | None]:
    """For each source of activity that has rows: None if any is of an instrument under diagnosis,
    and otherwise an instrument that it does have."""
    return {
        source: None
        if any(loader.activity_numbers[source].count() for loader in loaders)
        else scan.series.item(0, "instrument")
        for source, scan in loaders[0].scans.activity.items()
        if scan.series.height
    }
