"""One pass over the sources of bars, reference bars or trades, and what it leaves behind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

import polars as pl

from gapbatch.bars.collapse import Collapsed
from gapbatch.bars.contents import FEW_INSTRUMENTS, Contents, FileContents, read_contents
from gapbatch.bars.conventions import Convention
from gapbatch.bars.daily import at_the_open
from gapbatch.bars.guard import Guard
from gapbatch.bars.misreading import MisreadingError, ZoneNeededError
from gapbatch.bars.reading import Reading
from gapbatch.bars.refetched import reading_of
from gapbatch.bars.rereading import with_every_sign, with_likely_zone
from gapbatch.bars.runs import RUNS, clipped, cut_at_midnight
from gapbatch.bars.size import Spacings, infer_size
from gapbatch.bars.spool import Spool
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import DAYS_AHEAD
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.errors import InputError
from gapbatch.core.frames import lookup, picked
from gapbatch.core.schemas import MICROS, NAMES, NUMBER, declare
from gapbatch.core.workers import Workers
from gapbatch.sources.groups import Group, grouped, read_group
from gapbatch.sources.source import STREAMED_ROWS, Chunk, Source

_TRAITS = ("has_volume", "has_quiet_bars", "has_blank_rows", "moves")
# A row for each series that a scan has met, whose number is its `series` in the scan's runs. Venue
# and feed are null where the file does not name them.
SCANNED = declare({**dict.fromkeys(NAMES, pl.String), **dict.fromkeys(_TRAITS, pl.Boolean)})

Outcome = TypeVar("Outcome")


@dataclass
class Extent:
    """The stamps in one source, and whether it holds rows from after the cutoff."""

    first: int = NEVER
    last: int = ALWAYS
    withheld: bool = False
    named_by_path: bool = False
    has_next_page: bool = False
    # None once there are more than a few.
    instruments: frozenset[str] | None = frozenset()

    @property
    def is_empty(self) -> bool:
        return not self.withheld and self.instruments == frozenset()

    def overlaps(self, other: "Extent") -> bool:
        ours, theirs = self.instruments, other.instruments
        share_a_name = ours is None or theirs is None or not ours.isdisjoint(theirs)
        return share_a_name and self.first <= other.last and other.first <= self.last

    def include(self, file: FileContents) -> None:
        self.first, self.last = (
            min(self.first, file.real_span[0]),
            max(self.last, file.real_span[1]),
        )
        if self.instruments is not None:
            names = self.instruments.union(file.instruments)
            self.instruments = names if len(names) <= FEW_INSTRUMENTS else None


class Scan:
    def __init__(self, reading: Reading, workers: Workers) -> None:
        self.reading = reading
        self.series = SCANNED.to_frame()
        # The number of each file that has rows, and the source that each is part of.
        self.files: dict[str, int] = {}
        self.sources_of_files: list[Source] = []
        self.extents: dict[str, Extent] = {}
        # The first file that was read in each way.
        self.conventions: dict[Convention, str] = {}
        # Whether there are rows under each name of a sheet, table or key, and the sheets not read.
        self.named_parts: dict[str, bool] = {}
        self.skipped: dict[str, None] = {}
        self.spacings: Spacings = Counter()
        self.spools: defaultdict[Calendar, Spool] = defaultdict(Spool)
        self.guard = Guard(reading)
        # The length of a bar, or of the time in which trades are counted, once it is settled.
        self.size = 0
        self._workers = workers

    @property
    def has_past_rows(self) -> bool:
        days = (day for spool in self.spools.values() for day in spool.rows_by_day)
        return any(day * DAY < self.reading.as_of for day in days)

    def add(self, sources: Sequence[Source]) -> None:
        """Read the sources that have not been read yet."""
        try:
            self._add(sources)
        except MisreadingError as error:
            raise with_every_sign(error, self.reading, partial(self._try, sources, error)) from None
        except ZoneNeededError as error:
            if self.reading.purpose != "bars":
                raise
            again = partial(self._try, sources, error)
            raise with_likely_zone(error, self.reading, again) from None

    def _try(self, sources: Sequence[Source], error: InputError, reading: Reading) -> None:
        """Read the source that an error names in another way, for the guard's verdict alone."""
        blamed = [one for one in sources if error.problem.startswith(one.name)]
        with closing(Scan(reading, self._workers)) as trial:
            trial._add([max(blamed, key=lambda one: len(one.name))] if blamed else sources)

    def _add(self, sources: Sequence[Source]) -> None:
        unread = {source.name: source for source in sources if source.name not in self.extents}
        self.extents |= {name: Extent() for name in unread}
        stage = f"Reading {self.reading.purpose.replace('_', ' ')}"
        for contents in self.read(list(unread.values()), read_contents, stage):
            self._take_in(contents, unread)
        for spool in self.spools.values():
            spool.flush()
        self.guard.verdict()
        if self.files and not (self.size or self.reading.bar_size):
            self.guard.require_size(next(iter(self.files)), self.spacings)

    def read(
        self,
        sources: Sequence[Source],
        read: Callable[[Chunk, Reading], list[Outcome]],
        stage: str,
        most_rows: int = STREAMED_ROWS,
    ) -> Iterator[Outcome]:
        """What `read` makes of each chunk of some sources, in order."""
        groups = grouped(sources, self.reading.vocabulary, most_rows)
        tasks = ((done, (group, read, self.reading)) for done, group in groups)
        for done, outcomes in self._workers.map(_read_group, tasks):
            self._workers.progress(stage, done, len(sources))
            yield from outcomes

    def _take_in(self, contents: Contents, sources: dict[str, Source]) -> None:
        collapsed = contents.collapsed
        # Refetched bars cannot be misread, and say nothing of how the others are to be read.
        is_the_user_s = not collapsed.convention.is_refetched
        self._meet(collapsed.members, collapsed.unselected)
        for origin in collapsed.origins if collapsed.convention.named_by_path else ():
            self.extents[origin.source].named_by_path = True
        filled = {*collapsed.withheld, *(file.origin for file in contents.files)}
        for index, origin in enumerate(collapsed.origins):
            self.extents[origin.source].has_next_page |= origin.has_next_page
            self.skipped |= dict.fromkeys(origin.skipped)
            if name := origin.instrument:
                self.named_parts[name] = self.named_parts.get(name) or index in filled
        for index in collapsed.withheld:
            self.extents[collapsed.origins[index].source].withheld = True
        for file in contents.files:
            origin = collapsed.origins[file.origin]
            self.extents[origin.source].include(file)
            if is_the_user_s:
                self.conventions.setdefault(collapsed.convention, origin.file)
            self.spacings.update(file.spacings)
            if origin.file not in self.files:
                self.files[origin.file] = len(self.files)
                self.sources_of_files.append(sources[origin.source])
        closes = collapsed.convention.label == "close"
        self.spools[collapsed.calendar].add(self.numbered(collapsed), closes)
        if is_the_user_s:
            self.guard.observe(contents)

    def _meet(self, *named: pl.DataFrame | None) -> None:
        met = [self.series, *(rows for rows in named if rows is not None)]
        self.series = (
            pl.concat(met, how="diagonal_relaxed")
            .group_by(NAMES, maintain_order=True)
            .agg(pl.col(_TRAITS).any())
        )

    def restore(self, calendar: Calendar, runs: pl.DataFrame) -> None:
        """Add runs that no file holds. They have names in place of a `series`."""
        self._meet(runs[NAMES].unique(maintain_order=True))
        known = self.series.select(NAMES, series=pl.int_range(pl.len(), dtype=NUMBER))
        numbered = runs.join(known, NAMES).with_columns(file=pl.lit(None, NUMBER))
        columns = ("series", "file", "stamp", "kind", "count", "spacing")
        self.spools[calendar].add(cut_at_midnight(numbered.select(columns)), close_label=False)
        self.spools[calendar].flush()

    def numbered(self, collapsed: Collapsed) -> pl.DataFrame:
        """The runs with the scan's `series` and `file` in place of their member."""
        known = self.series.select(NAMES, series=pl.int_range(pl.len(), dtype=NUMBER))
        files = pl.Series([self.files.get(one.file) for one in collapsed.origins], dtype=NUMBER)
        members = collapsed.members.join(
            known, NAMES, "left", nulls_equal=True, maintain_order="left"
        ).select("series", file=lookup(files, "origin"))
        numbers = members[collapsed.runs["member"]]
        return numbers.hstack(collapsed.runs.drop("member"))

    def is_among_others(self, source: Source) -> bool:
        """Whether another source may have rows of the same instruments at the same time."""
        ours = self.extents[source.name]
        return any(ours is not other and ours.overlaps(other) for other in self.extents.values())

    def size_across_files(self) -> int | None:
        """The bar size where no instrument has two bars in one file."""
        if self.conventions and all(convention.label == "date" for convention in self.conventions):
            return DAY
        firsts = sorted({extent.first for extent in self.extents.values() if extent.first < NEVER})
        spacings = Counter(later - first for first, later in pairwise(firsts))
        return infer_size(spacings) if len(firsts) > 2 else None

    def pages(
        self,
        calendar: Calendar,
        start: int,
        end: int,
        spool: Spool | None = None,
        wanted: pl.Series | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The runs from `start` up to `end`. Bars of a day or more are stamped `at_the_open`."""
        spool, size = spool or self.spools[calendar], self.size
        if size < DAY:
            yield from spool.pages(start, end, wanted)
            return
        margin = max(2 * size, DAYS_AHEAD * DAY)
        pages = spool.pages(start - margin, end + margin)
        # The rows of one week or month must be seen together.
        if size > DAY and (held := list(pages)):
            pages = iter([pl.concat(held, how="diagonal")])
        sunday_ends = self.reading.label == "close"
        ends = pl.Series([self.extents[s.name].last for s in self.sources_of_files], dtype=MICROS)
        for runs in pages:
            yield clipped(at_the_open(runs, calendar, size, sunday_ends, ends), start, end)

    def load(
        self,
        calendar: Calendar,
        start: int,
        end: int,
        numbers: pl.Series | None = None,
        spool: Spool | None = None,
    ) -> pl.DataFrame:
        """`numbers` gives each scanned series another, or null to leave it out."""
        wanted = numbers.is_not_null() if numbers is not None and numbers.has_nulls() else None
        pages = self.pages(calendar, start, end, spool, wanted)
        chosen = [renumbered(runs, numbers) for runs in pages]
        return pl.concat([RUNS.to_frame(), *chosen], how="diagonal", rechunk=True)

    def close(self) -> None:
        for spool in self.spools.values():
            spool.close()


def renumbered(runs: pl.DataFrame, numbers: pl.Series | None) -> pl.DataFrame:
    if numbers is None:
        return runs
    renamed = runs.with_columns(series=picked(numbers, runs["series"]))
    return renamed.drop_nulls("series") if numbers.has_nulls() else renamed


def _read_group(
    group: Group, read: Callable[[Chunk, Reading], list[Outcome]], reading: Reading
) -> list[Outcome]:
    return read_group(
        group, reading.vocabulary, lambda chunk: read(chunk, reading_of(chunk, reading))
    )
