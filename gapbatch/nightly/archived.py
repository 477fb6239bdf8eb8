"""Diagnosing a session again when its files are out of reach.

The stored tables say which slots had a bar, and what each source of activity said of the others.
These go through the pipeline in the files' place, so refetched bars and late evidence still count.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from gapbatch.bars.daily import session_opens
from gapbatch.bars.runs import LAST_STAMP, by_day, clipped
from gapbatch.bars.spool import Spool
from gapbatch.bars.validity import kind
from gapbatch.batch.encoding import Encoded
from gapbatch.batch.loading import DayRange, Loader
from gapbatch.batch.scans import Scans
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import DAYS_AHEAD, schedule
from gapbatch.core import intervals
from gapbatch.core.clock import DAY
from gapbatch.core.frames import ceil_div
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.core.repeats import distinct
from gapbatch.core.schemas import ANOMALIES, MICROS, NAMES, NUMBER, STANCE
from gapbatch.core.symbols import fold, folded
from gapbatch.core.vocabulary import STATUS_FIELDS
from gapbatch.nightly.catalog import Catalog, held_times
from gapbatch.nightly.stored import Stored
from gapbatch.pipeline.plan import Partition, Plan
from gapbatch.sources.source import Source
from gapbatch.store import parts

_OUTSIDE = ["outside_session", "outside_lifetime"]
# The pipeline finds these again. The other anomalies rest on prices, which are gone.
_BY_TIME_ALONE = [*_OUTSIDE, "during_halt", "during_outage"]
_STANCES = dict(zip(STATUS_FIELDS["activity_status"], STANCE.categories, strict=True))
_TIMES = pl.col("start", "end").to_physical()


@dataclass
class Archive:
    stored: Stored
    catalogs: Mapping[Any, Catalog]
    scans: Scans
    _restored: defaultdict[Calendar, set[int]] = field(default_factory=lambda: defaultdict(set))

    def restore_bars(self, calendar: Calendar, days: Collection[int]) -> None:
        """Add these days' archived bars to the scan, as rows of no file."""
        wanted = set(days) - self._restored[calendar]
        self._restored[calendar] |= wanted
        for runs in self._runs(self.stored, calendar, wanted):
            self.scans.bars.restore(calendar, runs)

    def restore_series(self, stored: Stored, series: pl.DataFrame) -> None:
        """The same for all the days of some series, from the tables of an earlier run."""
        for calendar in self.scans.bars.reading.calendars:
            for runs in self._runs(stored, calendar, stored.days(calendar.name)):
                self.scans.bars.restore(calendar, runs.join(series, NAMES, "semi"))

    def days_among(self, calendar: Calendar, days: Collection[int]) -> set[int]:
        """Those of some days for which a file of any input is out of reach."""
        return {day for purpose in self.catalogs for day in self._days_in(purpose, calendar, days)}

    def _runs(
        self, stored: Stored, calendar: Calendar, days: Collection[int]
    ) -> Iterator[pl.DataFrame]:
        size, name = self.scans.bars.size, calendar.name
        for batch in stored.batches(name, self._days_in("bars", calendar, days)):
            outside = stored.rows("anomalies", name, batch).filter(pl.col("kind").is_in(_OUTSIDE))
            times = pl.concat(
                [
                    stored.bar_times(name, batch),
                    outside.select(*NAMES, _TIMES, kind=kind("traded")).collect(),
                ]
            )
            starts = times["start"]
            runs = times.with_columns(
                start=session_opens(starts, False, calendar, size) if size > DAY else starts
            ).with_columns(
                stamp=START,
                count=(ceil_div(LENGTH, size) if size < DAY else pl.lit(1)).cast(NUMBER),
                spacing=pl.lit(size, MICROS),
            )
            runs = self._within("bars", calendar, runs.with_columns(end=LAST_STAMP + 1))
            yield clipped(runs, START, END)

    def verdicts(self, plan: Plan, days: DayRange, source: str) -> pl.DataFrame | None:
        """What a source's archived files said of absent slots, as the pipeline takes it."""
        calendar = plan.spec.calendar
        if not (numbers := self._days_in(source, calendar, range(days[0], days[1] + 1))):
            return None
        cites_it = pl.col("evidence_ids").list.contains(f"input:{source}")
        stance = pl.col("activity_status").replace_strict(_STANCES, default=None)
        said = self.stored.rows("diagnoses", calendar.name, numbers).select(
            *NAMES, _TIMES, verdict=pl.when(cites_it).then(stance).cast(STANCE)
        )
        rows = said.collect()
        ours = rows.filter(self._touches(source, calendar, rows, whole_days=True))
        numbered = ours.join(plan.series.select(*NAMES, "series"), NAMES).drop(NAMES)
        return intervals.tidied(plan.grid(*days).touching(numbered), "series")

    def quiet_closures(self, plan: Plan, days: DayRange) -> pl.DataFrame | None:
        """Archived bars no longer show whether they were fillers, but their diagnoses do."""
        calendar = plan.spec.calendar
        if not (numbers := self._days_in("bars", calendar, range(days[0], days[1] + 1))):
            return None
        rows = self.stored.rows("diagnoses", calendar.name, numbers)
        closed = rows.filter(session_status="closed").select(*NAMES, _TIMES).collect()
        numbered = closed.join(plan.series.select(*NAMES, "series"), NAMES).drop(NAMES)
        return intervals.union(plan.grid(*days).touching(numbered), "series")

    def with_anomalies(self, plan: Plan, days: DayRange, outcome: Encoded) -> Encoded:
        """Archived bars stay as suspect as they were, under their file's name."""
        calendar, numbers = plan.spec.calendar, range(days[0], days[1] + 1)
        purposes = [p for p in self.catalogs if self._days_in(p, calendar, numbers)]
        if not purposes:
            return outcome
        old = self.stored.rows("anomalies", calendar.name, numbers).collect()
        new = parts.scan(outcome.tables.get("anomalies", []), ANOMALIES).collect()
        same = [*NAMES, "start", "kind"]
        named = new.join(old.select(*same, was="file").unique(same), same, "left")
        new = named.with_columns(file=pl.coalesce("file", "was")).drop("was")
        times, what = old.with_columns(_TIMES), pl.col("kind")
        kept = old.filter(
            pl.any_horizontal(
                (~what.is_in(_BY_TIME_ALONE) if purpose == "bars" else what == "contradicts_trades")
                & self._touches(purpose, calendar, times, whole_days=purpose != "bars")
                for purpose in purposes
            )
        )
        rows = pl.concat([new, kept.join(new, same, "anti")])
        encoded = {"anomalies": [parts.encode(rows)]} if rows.height else {}
        return outcome._replace(tables=outcome.tables | encoded)

    def with_volumes(self, plan: Plan, partition: Partition, keeps_daily: bool) -> Partition:
        """Archived bars keep their volume, and so does a daily bar that no file holds any more."""
        assert partition.volumes is not None
        calendar, (first, last), keys = plan.spec.calendar, partition.days, ["series", "day"]
        stored = self.stored.rows("daily", calendar.name, range(first, last + 1)).collect()
        old = stored.join(plan.series.select(*NAMES, "series"), NAMES).select(
            "series",
            day=pl.col("session_date").to_physical(),
            old_volume="volume",
            old_bars="bar_count",
            old_daily_volume=pl.when(keeps_daily).then("daily_volume"),
        )
        restored = partition.bars.filter(pl.col("file").is_null())
        archived = by_day(restored, schedule(calendar, first, last)).select(keys).unique()
        is_archived = pl.col("is_archived")
        volumes = (
            partition.volumes.join(old, keys, "full", coalesce=True)
            .join(archived.with_columns(is_archived=True), keys, "full", coalesce=True)
            .with_columns(
                daily_volume=pl.coalesce("daily_volume", "old_daily_volume"),
                archived_volume=pl.when(is_archived).then("old_volume"),
                archived_bars=pl.when(is_archived).then(pl.col("old_bars").fill_null(0)),
            )
        )
        return replace(partition, volumes=volumes.select(partition.volumes.columns))

    def _spans(self, purpose: str, calendar: Calendar) -> pl.DataFrame:
        """When the files' bars start, and the `key`s of their instruments, or null for any."""
        files = self.catalogs[purpose].out_of_reach
        size = self.scans.activity.get(purpose, self.scans.bars).size
        spans = held_times(files, size, calendar)
        keys = [[*map(fold, files[file].instruments)] or None for file in spans["file"]]
        # A close label lies at the end of its bar.
        start = START - (size - 1 if size < DAY and purpose != "trades" else 0)
        return spans.select(start, END, key=pl.Series(keys, dtype=pl.List(pl.String)))

    def _days_in(self, purpose: str, calendar: Calendar, days: Collection[int]) -> set[int]:
        """Those of some days for which a file is out of reach."""
        if not (days and self.catalogs[purpose].out_of_reach):
            return set()
        whole = schedule(calendar, min(days), max(days)).days
        spans = intervals.union(self._spans(purpose, calendar))
        return set(whole["day"].filter(intervals.touches(whole, spans))) & set(days)

    def _of_each_series(
        self, purpose: str, calendar: Calendar, rows: pl.DataFrame, whole_days: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Named rows with a `number` for each series; and the tidy spans of each number."""
        names, number = distinct(rows, ["instrument"])
        first, last = rows.select(START.min().fill_null(0), END.max().fill_null(0)).row(0)
        spans = self._spans(purpose, calendar).filter(END > first - DAY, START < last + DAY)
        if whole_days:
            days = schedule(calendar, first // DAY - 3, last // DAY + DAYS_AHEAD).days
            touched = intervals.intersect(spans, days).select("key", "day")
            spans = touched.join(days, "day").drop("day")
        spans = spans.explode("key", keep_nulls=True).select("key", "start", "end")
        keys = names.select(key=folded(pl.col("instrument"))).with_row_index("number")
        general = intervals.union(spans.filter(pl.col("key").is_null()).drop("key"))
        theirs = pl.concat([keys.join(spans, "key"), keys.join(general, how="cross")])
        return rows.with_columns(number=number), intervals.union(theirs.drop("key"), "number")

    def _within(self, purpose: str, calendar: Calendar, rows: pl.DataFrame) -> pl.DataFrame:
        return intervals.intersect(*self._of_each_series(purpose, calendar, rows, False), "number")

    def _touches(
        self, purpose: str, calendar: Calendar, rows: pl.DataFrame, whole_days: bool
    ) -> pl.Series:
        return intervals.touches(
            *self._of_each_series(purpose, calendar, rows, whole_days), "number"
        )


@dataclass(frozen=True, kw_only=True)
class ArchiveLoader(Loader):
    archive: Archive
    # The files of daily bars, and whether those that have gone are forgotten.
    daily: Catalog | None = None
    rescan: bool = False

    def daily_sources(self, times: pl.DataFrame) -> Sequence[Source]:
        return self.daily.overlapping(times) if self.daily else []

    def load(self, days: DayRange, twins: Spool | None, with_evidence: bool = True) -> Partition:
        partition = super().load(days, twins, with_evidence)
        if partition.volumes is not None:
            partition = self.archive.with_volumes(self.plan, partition, not self.rescan)
        partition = replace(partition, quiet_closures=self.archive.quiet_closures(self.plan, days))
        found = {
            rows.source: self.archive.verdicts(self.plan, days, rows.source)
            for rows in partition.activity
        }
        return replace(partition, archived={s: v for s, v in found.items() if v is not None})
