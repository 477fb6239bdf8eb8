"""The convention guard: stop when another reading of a file fits the sessions clearly better."""

import polars as pl

from gapbatch.bars.contents import Contents, is_from_open_to_close, is_whole_session
from gapbatch.bars.day_out import day_out
from gapbatch.bars.fit import REACH
from gapbatch.bars.lateness import lateness, missed_mark, too_small_a_size
from gapbatch.bars.merit import CLEAR_LEAD
from gapbatch.bars.misreading import Sign, misreading
from gapbatch.bars.reading import Reading
from gapbatch.bars.runs import STAMP
from gapbatch.bars.samples import (
    Kin,
    SampledFile,
    Sampler,
    by_kin,
    distinct_stamps,
    of_files,
    strays,
    worth_scoring,
)
from gapbatch.bars.seasons import SAMPLES_PER_FILE
from gapbatch.bars.size import Spacings, plain_size
from gapbatch.bars.ways import Misfit, judge
from gapbatch.core.clock import DAY, MINUTE
from gapbatch.core.schemas import MICROS, NUMBER

# Samples wait until they hold this many rows, since many are scored as quickly as one.
_ROWS_AT_ONCE = 500_000
_POOLED_FILES = 40


class Guard:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._sampler = reading, Sampler()
        # By the file's number, with its name.
        self._misfits: dict[int, tuple[str, Misfit]] = {}
        # For each file that fits, the share of its sessions with a bar stamped at the close.
        self._closing_bars: list[float] = []
        self._undecided: list[tuple[Kin, SampledFile, pl.DataFrame]] = []
        # Files of invalid rows that no other columns mend, and valid rows less invalid ones.
        self._unsound: list[tuple[str, Sign]] = []
        self._valid_lead = 0
        # The first file whose stamps plainly show each bar size.
        self.plain_sizes: dict[int, str] = {}
        # A file that looks misread in a way that does not stop the run.
        self.doubt: tuple[str, Sign] | None = None

    def observe(self, contents: Contents) -> None:
        """Take in what a scan has read, in order."""
        self._valid_lead += contents.valid_lead
        for file, sign in contents.absurdities:
            if sign.mend:
                raise misreading(file, sign)
            self._unsound.append((file, sign))
        if self._reading.purpose != "trades":
            self._sampler.add(contents)
        if self._sampler.row_count >= _ROWS_AT_ONCE:
            self._judge_files(*self._sampler.take(with_last=False))

    def verdict(self) -> None:
        """Raise for the first file that another reading fits clearly better."""
        if self._unsound and self._valid_lead < 0:
            raise misreading(*self._unsound[0])
        self._judge_files(*self._sampler.take(with_last=True))
        # Files that are thin, or cut at midnight, may show together what none shows alone.
        if len(self._undecided) > max(1, len(self._closing_bars)):
            self._judge_pooled()
        self._undecided = []
        closing_bars_usual = sum(self._closing_bars) * 2 > len(self._closing_bars)
        for _, (file, misfit) in sorted(self._misfits.items()):
            if misfit.only_a_doubt:
                self.doubt = self.doubt or (file, misfit.sign)
            elif not (misfit.slight and closing_bars_usual):
                raise misreading(file, misfit.sign)

    def require_size(self, file: str, spacings: Spacings) -> None:
        """Raise if a few odd stamps among all the files' would make the bar size far too small."""
        if self._reading.purpose == "bars" and (sign := too_small_a_size(spacings)):
            raise misreading(file, sign)

    def _judge_files(self, files: list[SampledFile], runs: pl.DataFrame) -> None:
        reading, scored = self._reading, []
        for file in files:
            spacings = file.contents.spacings
            is_known = any(2 * spacings[size] > spacings.total() for size in self.plain_sizes)
            if not is_known and (plain := plain_size(spacings)):
                self.plain_sizes.setdefault(plain, file.name)
            if is_whole_session(file.contents, file.calendar, file.convention, reading):
                self._closing_bars.append(0)
            else:
                self._require_punctual(file, runs)
                scored.append(file)
        for kin, alike in by_kin(scored, reading.bar_size):
            if kin.size == DAY:
                self._require_right_days(kin, alike, runs)
            elif all(one.slight or one.only_a_doubt for _, one in self._misfits.values()):
                self._judge_doubtful(kin, alike, of_files(runs, alike))

    def _judge_doubtful(self, kin: Kin, files: list[SampledFile], runs: pl.DataFrame) -> None:
        """Minute bars from an open to a close, with none outside, fit no other reading as well."""
        astray = strays(runs, kin) if runs.height else []
        doubtful = [
            file
            for file in files
            if kin.size > MINUTE
            or file.number in astray
            or not is_from_open_to_close(file.contents, kin.calendar, kin.convention, self._reading)
        ]
        self._closing_bars += [0] * (len(files) - len(doubtful))
        self._judge(kin, doubtful, distinct_stamps(worth_scoring(of_files(runs, doubtful), astray)))

    def _require_punctual(self, file: SampledFile, runs: pl.DataFrame) -> None:
        reading = self._reading
        is_open = reading.purpose == "bars" and reading.settings.tolerance is None
        if is_open and (mark := missed_mark(file, reading.bar_size)):
            stamps = distinct_stamps(of_files(runs, [file]))
            if sign := lateness(file, stamps, mark, may_relabel=not reading.label):
                raise misreading(file.name, sign)

    def _require_right_days(self, kin: Kin, files: list[SampledFile], runs: pl.DataFrame) -> None:
        if self._reading.purpose == "bars":
            stamps = distinct_stamps(of_files(runs, files)).select("file", "stamp").unique()
            if stamps.height and (found := day_out(kin, stamps, self._reading)):
                raise misreading(next(f.name for f in files if f.number == found[0]), found[1])

    def _judge_pooled(self) -> None:
        kin, file, _ = min(self._undecided, key=lambda one: one[1].number)
        alike = (stamps for theirs, _, stamps in self._undecided if theirs == kin)
        pooled = pl.concat(alike).select(
            file=pl.lit(file.number, NUMBER),
            sample=pl.lit(file.number * SAMPLES_PER_FILE, NUMBER),
            middle=pl.lit(file.contents.middle, MICROS),
            stamp=STAMP.unique().sort(),
        )
        self._judge(kin, [file], pooled.filter((STAMP - file.contents.middle).abs() < REACH))

    def _judge(self, kin: Kin, files: list[SampledFile], stamps: pl.DataFrame) -> None:
        by_number = {file.number: file for file in files}
        for number, fit, misfit in judge(kin, stamps, self._reading) if stamps.height else ():
            file = by_number[number]
            if misfit:
                self._misfits[number] = (file.name, misfit)
            elif fit.score > 1 - CLEAR_LEAD:
                self._closing_bars.append(fit.bars_at_the_close)
            elif len(self._undecided) < _POOLED_FILES:
                self._undecided.append((kin, file, of_files(stamps, [file])))
