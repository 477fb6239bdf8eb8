"""A few days and instruments of each source of evidence, beside their bars, for the clock guard."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from gapbatch.bars.scan import Scan
from gapbatch.bars.validity import is_kind
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.calendars.schedule import Schedule, schedule
from gapbatch.core import intervals
from gapbatch.core.clock import HOUR, MINUTE
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import NUMBER
from gapbatch.core.vocabulary import OPEN_ENDED_STATUSES
from gapbatch.evidence.activity import with_times
from gapbatch.evidence.alignment import Sample, in_bins

LONGEST_SHIFT = 14 * HOUR
_SAMPLED_SERIES = 16
_SAMPLED_DAYS = 7
# Where one day has this many runs, it is sample enough.
_SAMPLED_RUNS = 50_000


def activity_samples(loader: Loader, ranges: Sequence[DayRange], scan: Scan) -> Iterator[Sample]:
    bars, calendar = loader.scans.bars, loader.plan.spec.calendar
    theirs = loader.activity_numbers[scan.reading.purpose]
    chosen = _spread(theirs.filter(theirs.is_in(loader.numbers.implode())))
    if chosen.is_empty():
        return
    for days in _sampled_days(loader, ranges, scan.spools[calendar].runs_by_day):
        start, end = _span(days)
        ours = _trading(loader, bars, _only(loader.numbers, chosen), start, end)
        reach = (start - LONGEST_SHIFT, end + LONGEST_SHIFT)
        source = _trading(loader, scan, _only(theirs, chosen), *reach)
        if ours.height and source.height:
            width = max(bars.size, scan.size, MINUTE)
            wider = source if scan.size > bars.size else ours
            origin = wider.select(START.max()).item() if width > MINUTE else 0
            yield Sample(in_bins(ours, width, origin), source, days, width, origin)


def log_samples(loader: Loader, ranges: Sequence[DayRange], log: str) -> Iterator[Sample]:
    """A log of heartbeats or sequences speaks of the whole feed, so all bars are one series."""
    bars, whole_feed = loader.scans.bars, pl.lit(0, NUMBER).alias("series")
    is_logged = pl.col("source").str.split(":").list.first() == log
    rows = loader.evidence.each(lambda rows: rows.filter(is_logged).select("status", START, END))
    rows = rows.select(whole_feed, "status", START.to_physical(), END.to_physical()).drop_nulls()
    failed = pl.col("status").is_in(OPEN_ENDED_STATUSES)
    alive = intervals.subtract(rows.filter(~failed), intervals.union(rows.filter(failed)))
    width, numbers = max(bars.size, MINUTE), _only(loader.numbers, _spread(loader.numbers))
    for days in _sampled_days(loader, ranges, None):
        start, end = _span(days)
        ours = _trading(loader, bars, numbers, start, end).with_columns(whole_feed)
        source = alive.filter(START < end + LONGEST_SHIFT, END > start - LONGEST_SHIFT)
        if ours.height and source.height:
            origin = ours.select(START.max()).item() if width > MINUTE else 0
            yield Sample(in_bins(ours, width, origin), source.drop("status"), days, width, origin)


def _spread(series: pl.Series) -> pl.Series:
    distinct = series.drop_nulls().unique().sort()
    return distinct.gather_every(len(distinct) // _SAMPLED_SERIES + 1)


def _only(numbers: pl.Series, chosen: pl.Series) -> pl.Series:
    return numbers.set(~numbers.is_in(chosen.implode()).fill_null(False), None)


def _span(days: Schedule) -> tuple[int, int]:
    return days.days.item(0, "start"), days.days.item(-1, "end")


def _trading(loader: Loader, scan: Scan, numbers: pl.Series, start: int, end: int) -> pl.DataFrame:
    runs = scan.load(loader.plan.spec.calendar, start, end, numbers)
    times = with_times(runs.filter(is_kind("traded", "traded_on_the_dot")), scan.size)
    return intervals.union(times.select("series", "start", "end"), "series")


def _sampled_days(
    loader: Loader, ranges: Sequence[DayRange], source_runs: Mapping[int, int] | None
) -> Iterator[Schedule]:
    """The first, the middle and the last of the due days that have bars and the source's rows."""
    calendar = loader.plan.spec.calendar
    runs = loader.scans.bars.spools[calendar].runs_by_day
    days = [day for first, last in ranges for day in range(first, last + 1) if runs[day]]
    days = [day for day in days if source_runs is None or source_runs.get(day)] or days
    if not days:
        return
    length = max(1, min(_SAMPLED_DAYS, _SAMPLED_RUNS // runs[days[-1]]))
    stretches = sorted({(day - days[0]) // length for day in days})
    for stretch in sorted({stretches[0], stretches[len(stretches) // 2], stretches[-1]}):
        theirs = [day for day in days if (day - days[0]) // length == stretch]
        yield schedule(calendar, theirs[0], theirs[-1])
