"""What one job checked of some series, and when each is not to be trusted."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import polars as pl

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.periods import period_slots, whole_periods
from gapbatch.calendars.schedule import DAYS_AHEAD, schedule
from gapbatch.core import clock, intervals
from gapbatch.core.clock import DAY
from gapbatch.core.frames import changes, count_below, count_up_to, lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import MICROS, NAMES, NUMBER, SERIES
from gapbatch.core.symbols import folded
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, UNKNOWN
from gapbatch.queries.findings import Findings

AFTER_LOSS, SHORT_VOLUME = "after_loss", "short_volume"
REASONS = (*CLASSES[1:], *ANOMALY_KINDS, SHORT_VOLUME, AFTER_LOSS)
NOT_CHECKED = "not_checked"
REASON = pl.Enum([*REASONS, NOT_CHECKED])
_DAY = pl.col("session_date").to_physical()
# Slots before a first bar, or beyond the calendar, are listed although nothing was asked of them.
_WAS_CHECKED = pl.col("listed") & ((pl.col("expected") > 0) | (pl.col(UNKNOWN) == 0))


def series_of(job: Findings) -> pl.DataFrame:
    """Each series with its number, its folded name as `key`, and its latest calendar."""
    return (
        job.coverage.group_by(SERIES)
        .agg(pl.col("calendar_version").get(_DAY.arg_max()))
        .with_columns(series=pl.int_range(pl.len(), dtype=NUMBER), key=folded(pl.col("instrument")))
        .collect()
    )


class Checked:
    """Some rows of `series_of` that share a calendar and a bar size."""

    def __init__(self, job: Findings, series: pl.DataFrame) -> None:
        self._job, self._series = job, series.select(*NAMES, "series")
        self.calendar: Calendar = job.calendars[series[0, "calendar_version"]]
        self.size = clock.micros(clock.parse_duration(series[0, "bar_size"]))
        days = self._table("coverage").select(
            "series", "present", "expected", day=_DAY, checked=_WAS_CHECKED
        )
        self._days = days.collect()
        first, last = self._days.select(first=pl.min("day"), last=pl.max("day")).row(0)
        periods = period_slots(whole_periods(self.calendar, max(self.size, DAY), first, last))
        spans = self._days.filter("checked").join(periods, "day")
        self.sunday_ends = job.record["settings"].get("label") == "close"
        spans = spans.select("series", pl.col("start", "end").clip(*job.record["window_us"]))
        self._spans = intervals.union(spans.filter(START < END), "series")
        bounds = self._spans.select(START.min(), END.max()).fill_null(first * DAY)
        self.extent: tuple[int, int] = bounds.row(0)

    def _table(self, name: str) -> pl.LazyFrame:
        return self._job.table(name).join(self._series.lazy(), NAMES)

    def trading_between(self, start: int, end: int) -> pl.DataFrame:
        """The calendar's trading hours over that time, with days to spare."""
        hours = schedule(self.calendar, start // DAY - 2, end // DAY + DAYS_AHEAD).trading
        return hours.select("day", "start", "end")

    def are_its_bars(self, count: int, slots: Iterable[pl.DataFrame]) -> bool:
        """Whether these instants of series are as many as their bars, and none lacks one."""
        if count != self._days["present"].sum():
            return False
        absences = self._absences()
        return not any(intervals.touches(some, absences, "series").any() for some in slots)

    def reasons(self, times: pl.DataFrame, suspect: pl.DataFrame) -> pl.Series:
        """Why each interval of a series is not to be trusted for its own sake, or null."""
        reason = suspect["reason"].gather(intervals.last_touched(times, suspect, "series"))
        unchecked = pl.when(~self._covers(times)).then(pl.lit(NOT_CHECKED, REASON))
        return pl.select(pl.coalesce(reason, unchecked)).to_series()

    @property
    def series_with_losses(self) -> pl.Series:
        return self._losses["series"].unique()

    def after_a_loss(self, times: pl.DataFrame) -> pl.Series:
        """The positions of the intervals between which and their series' previous one is a loss."""
        ordered = intervals.tidied(
            times.select("series", "start", "end").with_row_index("row"), "series"
        )
        # A row that is an instant stands for its whole slot.
        reach = pl.max_horizontal(END, START + self.size).shift()
        between = ordered.with_columns(start=reach, end=START).filter(
            ~changes("series"), START < END
        )
        return between["row"].filter(intervals.touches(between, self._losses, "series"))

    @cached_property
    def _losses(self) -> pl.DataFrame:
        """Tidy: where a series is likely to have lost a bar or more."""
        likely = self._table("losses").filter(pl.col("lost_bars") >= 0.5)
        times = likely.select("series", pl.col("start", "end").to_physical())
        return intervals.union(times.collect(), "series")

    def _absences(self) -> pl.DataFrame:
        times = self._table("diagnoses").select("series", pl.col("start", "end").to_physical())
        return intervals.union(times.collect(), "series")

    def suspect(self, wanted: Sequence[str], padding: int) -> pl.DataFrame:
        """Tidy: the times of each series that are not trusted, with the `reason`."""

        def periods(table: str, column: str, **more: pl.Expr) -> pl.DataFrame:
            rows = self._table(table).filter(pl.col(column).is_in(wanted))
            times = pl.col("start", "end").to_physical()
            return rows.select("series", times, reason=pl.col(column).cast(REASON), **more).collect(
                engine="streaming"
            )

        # Thin trading is no fault, unless bars were lost there all the same.
        rare = self._days.group_by("series").agg(
            is_rare=pl.median("present") * 2 < pl.median("expected")
        )
        is_rare = pl.col("series").is_in(rare.filter("is_rare")["series"].implode())
        hint = pl.col("hint")
        looks_thin = (hint == "thinly_traded") | (
            is_rare & hint.is_in(["whole_session", "market_wide"])
        )
        gaps = periods(
            "diagnoses",
            "classification",
            thin=looks_thin.fill_null(False) & (pl.col("classification") == UNKNOWN),
        )
        faults = gaps.filter(~pl.col("thin") | intervals.touches(gaps, self._losses, "series"))
        rows = [faults.drop("thin"), periods("anomalies", "kind")]
        rows += [self._short_days()] if SHORT_VOLUME in wanted else []
        return _tidy(pl.concat(rows).with_columns(START - padding, END + padding))

    def _short_days(self) -> pl.DataFrame:
        """Nothing says where in such a day the volume went, so all of it is suspect."""
        incidents = self._job.incidents().filter(hint=SHORT_VOLUME)
        named = incidents.explode("instruments").rename({"instruments": "instrument"})
        return named.join(self._series, ["feed", "instrument"]).select(
            "series", pl.col("start", "end").to_physical(), reason=pl.lit(SHORT_VOLUME, REASON)
        )

    def _covers(self, times: pl.DataFrame) -> pl.Series:
        """Whether each interval lies among checked days, with no trading hours beyond them."""
        longest = times.select((END - START).max()).item()
        start, end = self.extent[0] - longest, self.extent[1] + longest
        trading = self.trading_between(start, end)
        whole = self._series.select("series", start=pl.lit(start, MICROS), end=pl.lit(end, MICROS))
        holes = intervals.subtract(whole.sort("series"), self._spans, "series").with_columns(
            first=count_up_to(trading["end"], START), after=count_below(trading["start"], END)
        )
        trades = pl.col("first") < pl.col("after")
        unchecked = holes.filter(trades).select(
            "series",
            pl.max_horizontal(START, lookup(trading["start"], "first")),
            pl.min_horizontal(END, lookup(trading["end"], pl.col("after") - 1)),
        )
        weekends = holes.filter(~trades, START > start, END < end).select(self._spans.columns)
        among = intervals.union(pl.concat([self._spans, weekends]), "series")
        return intervals.touches(times, among, "series") & ~intervals.touches(
            times, unchecked, "series"
        )


def _tidy(periods: pl.DataFrame) -> pl.DataFrame:
    """Where periods overlap, the one that reaches furthest gives the reason."""
    ordered = intervals.tidied(periods.sort("reason"), "series").set_sorted("series")
    reach, next_start = pl.col("reach"), pl.when(~changes("series").shift(-1)).then(START.shift(-1))
    return (
        ordered.with_columns(reach=END.cum_max().over("series"))
        .select(
            "series",
            "start",
            end=pl.min_horizontal(reach, next_start),
            reason=pl.when(END == reach).then("reason").forward_fill(),
        )
        .filter(START < END)
    )
