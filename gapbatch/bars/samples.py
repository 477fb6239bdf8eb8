"""Samples of each file's stamps, gathered as a scan goes, for the guard to judge."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from gapbatch.bars.contents import Contents, FileContents
from gapbatch.bars.conventions import Convention
from gapbatch.bars.fit import REACH, is_in_one_session, position, seasons_of
from gapbatch.bars.runs import LAST_STAMP, STAMP, clipped, singles
from gapbatch.bars.seasons import SAMPLES_PER_FILE, sample_middles
from gapbatch.bars.size import infer_size
from gapbatch.calendars.model import Calendar
from gapbatch.core.clock import DAY
from gapbatch.core.frames import changes
from gapbatch.core.schemas import MICROS, NUMBER

# A file's samples have numbers of their own, in the order of the files.
_PLACES = {"file": NUMBER, "sample": NUMBER, "middle": MICROS}
_SAMPLES = pl.Schema({"stamp": MICROS, "count": NUMBER, "spacing": MICROS, **_PLACES})
_MIDDLE = pl.col("middle")
_IS_FIRST = pl.col("sample") % SAMPLES_PER_FILE == 0


class SampledFile(NamedTuple):
    """One file's rows on one calendar. Its first sample lies around its first chunk's middle."""

    number: int
    name: str
    calendar: Calendar
    convention: Convention
    contents: FileContents
    # The middle of each of its samples so far, by the number of the season.
    middles: dict[int, int]

    @property
    def closes(self) -> bool:
        return self.convention.label == "close"

    def including(self, more: FileContents) -> "SampledFile":
        ours = self.contents
        whole = ours._replace(
            first=min(ours.first, more.first),
            last=max(ours.last, more.last),
            spacings=ours.spacings + more.spacings,
        )
        middles = sample_middles(ours.middle, whole.first, whole.last) | self.middles
        return self._replace(contents=whole, middles=middles)


class Kin(NamedTuple):
    """What files must share to be scored together."""

    calendar: Calendar
    convention: Convention
    size: int


class Sampler:
    """Sees a scan's contents in order. The last file that it saw may be unfinished."""

    def __init__(self) -> None:
        self.row_count = 0
        self._files: dict[tuple[str, Calendar], SampledFile] = {}
        self._runs: list[pl.DataFrame] = []
        self._seen = 0

    def add(self, contents: Contents) -> None:
        collapsed = contents.collapsed
        places: list[tuple[int, int, int, int]] = []
        for part in contents.files:
            key = (collapsed.origins[part.origin].file, collapsed.calendar)
            if known := self._files.get(key):
                file = self._files[key] = known.including(part)
            else:
                self._seen += 1
                middles = sample_middles(part.middle, part.first, part.last)
                file = SampledFile(self._seen, *key, collapsed.convention, part, middles)
                self._files[key] = file
            first = file.number * SAMPLES_PER_FILE
            places += ((part.origin, file.number, first + n, at) for n, at in file.middles.items())
        if contents.sample.is_empty():
            return
        origin = {"origin": contents.sample.schema["origin"]}
        samples = pl.DataFrame(sorted(places), origin | _PLACES, orient="row")
        runs = samples.join(contents.sample, "origin", maintain_order="left_right")
        runs = runs.filter(STAMP < _MIDDLE + REACH, LAST_STAMP >= _MIDDLE - REACH)
        near = clipped(runs.select(_SAMPLES.names()), _MIDDLE - REACH, _MIDDLE + REACH)
        self._runs.append(near.with_columns(STAMP + int(collapsed.convention.label == "close")))
        self.row_count += near.height + int(near.filter(_IS_FIRST)["count"].sum())

    def take(self, with_last: bool) -> tuple[list[SampledFile], pl.DataFrame]:
        """The files so far, and their samples' runs."""
        files = list(self._files.values())
        waiting = [] if with_last else [file for file in files if file.name == files[-1].name]
        runs = pl.concat([_SAMPLES.to_frame(), *self._runs])
        self._files = {(file.name, file.calendar): file for file in waiting}
        self._runs = [of_files(runs, waiting)] if waiting else []
        self.row_count = 0
        return [file for file in files if (file.name, file.calendar) not in self._files], runs


def by_kin(files: list[SampledFile], size: int | None) -> Iterator[tuple[Kin, list[SampledFile]]]:
    """The files of intraday or daily bars. `size` is that of all bars, where it is given."""
    groups = defaultdict(list)
    for file in files:
        if (own := size or infer_size(file.contents.spacings)) and own <= DAY:
            groups[Kin(file.calendar, file.convention, own)].append(file)
    yield from groups.items()


def of_files(rows: pl.DataFrame, files: list[SampledFile]) -> pl.DataFrame:
    return rows.filter(pl.col("file").is_in([file.number for file in files]))


def strays(runs: pl.DataFrame, kin: Kin) -> list[int]:
    """The files with a run that leaves its session."""
    shift = int(kin.convention.label == "close")
    span = (STAMP - shift, LAST_STAMP - shift + 1)
    inside = is_in_one_session(*span, kin.calendar, seasons_of(runs))
    return runs.filter(~inside)["file"].unique().to_list()


def worth_scoring(runs: pl.DataFrame, astray: list[int]) -> pl.DataFrame:
    """The other seasons tell only of the zone, which is right if no run strays from its session."""
    return runs.filter(_IS_FIRST | pl.col("file").is_in(astray))


def distinct_stamps(runs: pl.DataFrame) -> pl.DataFrame:
    """Each sample's stamps once, in order."""
    return in_order(singles(runs).select(*_PLACES, "stamp")).filter(changes("sample", "stamp"))


def in_order(stamps: pl.DataFrame) -> pl.DataFrame:
    order = stamps.select(position(STAMP)).to_series()
    return stamps if order.is_sorted() else stamps.sort(order)
