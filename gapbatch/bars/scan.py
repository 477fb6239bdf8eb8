"""One pass over the files of bars, reference bars or trades, and what it leaves behind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from gapbatch.bars.collapse import Block, Wanted, contested_rows
from gapbatch.bars.daily import at_the_open
from gapbatch.bars.guard import Guard
from gapbatch.bars.overlaps import Overlaps
from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Convention, Members
from gapbatch.bars.runs import Runs, concatenate
from gapbatch.bars.size import Spacings, infer_size
from gapbatch.bars.spool import Shelf
from gapbatch.bars.tasks import plan_tasks, run_task
from gapbatch.bars.validity import QUIET, TRADED
from gapbatch.calendars.model import Calendar
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.spans import Array
from gapbatch.core.workers import Workers
from gapbatch.sources.containers import pieces
from gapbatch.sources.locate import Input

_FEW_INSTRUMENTS = 20
SeriesKey = tuple[str | None, str | None, str]


@dataclass
class Extent:
    """The stamps in one input, and whether it holds rows from after the cutoff."""

    first: int = NEVER
    last: int = ALWAYS
    withheld: bool = False
    # None once there are more than a few.
    instruments: frozenset[str] | None = frozenset()

    def include(self, block: Block, far_future: int) -> None:
        runs, names = block.runs, block.members.instruments
        few = (
            self.instruments is not None and len(self.instruments) + len(names) <= _FEW_INSTRUMENTS
        )
        self.instruments = frozenset([*(self.instruments or ()), *names]) if few else None
        # Stamps at the epoch or in the future would make a file seem to span every session.
        first, last = block.span
        if last >= far_future or -DAY <= first < DAY:
            real = runs.take((runs.stamp < far_future) & (np.abs(runs.stamp) >= DAY))
            first, last = int(real.stamp.min(initial=NEVER)), int(real.last.max(initial=ALWAYS))
        self.first, self.last = min(self.first, first), max(self.last, last)


@dataclass(frozen=True)
class Origin:
    """Where a block came from: its input, its piece, and its place among the piece's blocks."""

    source: Input
    file: str
    piece: int
    position: int
    siblings: int
    series: Array


class Scan:
    def __init__(self, reading: Reading, workers: Workers) -> None:
        self.reading = reading
        self.series: dict[SeriesKey, int] = {}
        self.shelves: defaultdict[Calendar, Shelf] = defaultdict(Shelf)
        # Rows read again, with their values, where runs overlap.
        self.contested: defaultdict[Calendar, Shelf] = defaultdict(Shelf)
        self.origins: list[Origin] = []
        self.extents: dict[str, Extent] = {}
        self.conventions: dict[Convention, str] = {}
        self.spacings: Spacings = Counter()
        self.guard = Guard(reading)
        # Series with a row that has volume, and with a row that moves without any.
        self.with_volume: set[int] = set()
        self.moving_without_volume: set[int] = set()
        self.size = 0
        self._workers = workers
        self._by_name: dict[str, int] = {}
        # One file after another tends to hold the same instruments.
        self._last_names: list[str] = []
        self._last_numbers: Array = np.zeros(0, np.int32)

    def add(self, inputs: Sequence[Input]) -> None:
        """Read the inputs that have not been read yet."""
        unread = [source for source in inputs if source.name not in self.extents]
        self.extents |= {source.name: Extent() for source in unread}
        stage = f"Reading {self.reading.purpose.replace('_', ' ')}"
        tasks = ((task.first, (task, self.reading)) for task in plan_tasks(unread, self.reading))
        for done, (collapsed, guard) in self._workers.map(run_task, tasks, light=True):
            self._workers.progress(stage, done, len(unread))
            for index, number, blocks in collapsed:
                for position, block in enumerate(blocks):
                    self._shelve(block, unread[index], number, position, len(blocks))
            self.guard.merge(guard) if guard else self.guard.observe(collapsed[0][2])
        for shelf in self.shelves.values():
            shelf.seal()
        self.guard.verdict()

    def _shelve(
        self, block: Block, source: Input, piece: int, position: int, siblings: int
    ) -> None:
        runs, extent = block.runs, self.extents[source.name]
        series = self._numbered(block.members)
        extent.withheld |= block.withheld
        if not len(runs):
            return
        extent.include(block, self.reading.far_future)
        self.conventions.setdefault(block.convention, block.file)
        self.spacings.update(block.spacings)
        self.shelves[block.calendar].add(runs, series, len(self.origins))
        self.origins.append(Origin(source, block.file, piece, position, siblings, series))
        if self.reading.purpose == "bars":
            self._note_volume(runs, series)

    def _numbered(self, members: Members) -> Array:
        if members.venues or members.feeds:
            blank = [None] * len(members.instruments)
            keys = zip(
                members.venues or blank, members.feeds or blank, members.instruments, strict=True
            )
            return np.array(
                [self.series.setdefault(key, len(self.series)) for key in keys], np.int32
            )
        if members.instruments != self._last_names:
            names = self._last_names = members.instruments
            self._last_numbers = np.fromiter(map(self._by_name.get, names, repeat(-1)), np.int32)
            for new in np.flatnonzero(self._last_numbers < 0).tolist():
                number = self.series.setdefault((None, None, names[new]), len(self.series))
                self._last_numbers[new] = self._by_name[names[new]] = number
        return self._last_numbers

    def _note_volume(self, runs: Runs, series: Array) -> None:
        if runs.kind.any():
            for kind, noted in ((TRADED, self.with_volume), (QUIET, self.moving_without_volume)):
                noted.update(
                    series[np.flatnonzero(np.bincount(runs.series[runs.kind == kind]))].tolist()
                )
        else:
            self.with_volume.update(series.tolist())

    def size_across_files(self) -> int | None:
        """The bar size where no instrument has two bars in one file."""
        if self.conventions and all(convention.label == "date" for convention in self.conventions):
            return DAY
        firsts = sorted({extent.first for extent in self.extents.values() if extent.first < NEVER})
        return infer_size(Counter(np.diff(firsts).tolist())) if len(firsts) > 2 else None

    def batches(
        self, calendar: Calendar, start: int, end: int, renumber: Array, contested: bool = False
    ) -> Iterator[Runs]:
        """The runs from `start` to `end`, of the series that `renumber` does not map to -1."""
        margin = 2 * DAY if self.size == DAY else 0
        shelf = (self.contested if contested else self.shelves)[calendar]
        for runs in shelf.batches(start - margin, end + margin, renumber):
            yield at_the_open(runs, calendar).clipped(start, end) if margin else runs

    def load(
        self, calendar: Calendar, start: int, end: int, renumber: Array, contested: bool = False
    ) -> Runs:
        return concatenate(list(self.batches(calendar, start, end, renumber, contested)))

    def read_again(self, calendar: Calendar, overlaps: Overlaps) -> None:
        """Fetch the values of the rows that overlap, reading each piece concerned once."""
        shelf = self.contested[calendar] = Shelf()
        for blocks, outcomes in self._workers.map(contested_rows, self._second_reads(overlaps)):
            for block, rows in zip(blocks, outcomes, strict=True):
                if rows:
                    shelf.add(rows, self.origins[block].series, block)
        shelf.seal()

    def _second_reads(self, overlaps: Overlaps) -> Iterator[tuple[list[int], tuple[Any, ...]]]:
        by_piece: defaultdict[Input, dict[int, list[int]]] = defaultdict(dict)
        for block in overlaps.blocks():
            origin = self.origins[block]
            siblings = by_piece[origin.source].setdefault(origin.piece, [-1] * origin.siblings)
            siblings[origin.position] = block
        for done, (source, numbers) in enumerate(by_piece.items()):
            self._workers.progress("Comparing duplicates", done, len(by_piece))
            for number, piece in enumerate(pieces(source, self.reading.vocabulary)):
                if blocks := numbers.get(number):
                    wanted = [
                        None
                        if block < 0
                        else Wanted(
                            overlaps.pop(block), overlaps.renumber[self.origins[block].series]
                        )
                        for block in blocks
                    ]
                    yield blocks, (piece, self.reading, wanted)

    def close(self) -> None:
        for shelf in (*self.shelves.values(), *self.contested.values()):
            shelf.close()
