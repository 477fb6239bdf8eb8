"""Reading a batch's sources, each once, and settling the size of their bars."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import gcd

from gapbatch.bars.daily_bars import DailyBars
from gapbatch.bars.reading import Purpose
from gapbatch.bars.scan import Scan
from gapbatch.bars.size import infer_size, other_period, plain_size
from gapbatch.batch.inputs import Inputs
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.workers import Workers
from gapbatch.evidence.gather import ADAPTERS, Extract, extract
from gapbatch.pipeline.plan import Plan
from gapbatch.sources.databases import UnreadableDatabaseError
from gapbatch.sources.source import Source

# Conflicting rows that no stray correction explains.
_MANY = 5


class BadSourceError(InputError):
    """Bad input for which one source is to blame."""

    def __init__(self, problem: str, fix: str, source: str = "") -> None:
        super().__init__(problem, fix)
        self.source = source


@contextmanager
def _blaming(sources: Iterable[Source]) -> Iterator[None]:
    """An error in reading starts with the name of its source."""
    try:
        yield
    except UnreadableDatabaseError:
        raise
    except InputError as error:
        if names := [one.name for one in sources if error.problem.startswith(one.name)]:
            raise BadSourceError(error.problem, error.fix, max(names, key=len)) from None
        raise


class Scans:
    def __init__(self, inputs: Inputs, workers: Workers, bar_size: int | None = None) -> None:
        """`bar_size` is that of the bars which earlier batches read."""
        self._inputs, self.workers = inputs, workers
        self.bars = Scan(inputs.reading("bars"), workers)
        self.bars.size = self.bars.reading.bar_size or bar_size or 0
        self.activity: dict[str, Scan] = {}
        self.daily: dict[Calendar, DailyBars] = {}

    def read(self, purpose: Purpose, sources: Sequence[Source]) -> Scan:
        """Bars come first: trades and reference bars are read to suit their size."""
        with _blaming(sources):
            if purpose != "bars":
                return self._read_activity(purpose, sources)
            self.bars.add(sources)
        self.bars.size = self.bars.size or settled_size(self.bars)
        return self.bars

    def require_one_size(self, conflicts: int = 0) -> None:
        """A file that fills scattered gaps of others may look wider, but disagrees with none."""
        scan = self.bars
        for size, file in () if scan.reading.bar_size else scan.guard.plain_sizes.items():
            source = scan.sources_of_files[scan.files[file]]
            may_fill_gaps = size % scan.size == 0 and size < clock.DAY and conflicts < _MANY
            if size != scan.size and not (may_fill_gaps and scan.is_among_others(source)):
                ours, theirs = clock.duration_text(scan.size), clock.duration_text(size)
                raise BadSourceError(
                    f"{file} holds {theirs} bars, and the other bars are {ours}.",
                    f"diagnose each size on its own, or add --bar-size {ours} if all really are.",
                    source.name,
                )

    def _read_activity(self, purpose: Purpose, sources: Sequence[Source]) -> Scan:
        size = self.bars.size
        if sources:
            self._require_sessions(purpose)
        if purpose not in self.activity:
            # Every instrument shows what a source covers, whether it is under diagnosis or not.
            quantum = gcd(size, clock.MINUTE) if purpose == "trades" else 0
            reading = replace(self._inputs.reading(purpose), quantum=quantum, keeps_all=True)
            self.activity[purpose] = Scan(reading, self.workers)
        scan = self.activity[purpose]
        scan.add(sources)
        # Thin reference bars can look wider than they are, so only a plain spacing says so.
        inferred = infer_size(scan.spacings) or size
        only_seems_wider = inferred > size and plain_size(scan.spacings) != inferred
        scan.size = scan.reading.quantum or (size if only_seems_wider else inferred)
        if scan.size > max(size, clock.DAY):
            raise InputError(
                f"{next(iter(scan.files))} holds {clock.duration_text(scan.size)} bars, "
                "which cannot show whether a session traded.",
                "give --reference-bars of a day or less.",
            )
        return scan

    def _require_sessions(self, purpose: Purpose) -> None:
        if self.bars.size > clock.DAY:
            raise InputError(
                f"--{purpose.replace('_', '-')} is checked session by session, "
                f"and these are {clock.duration_text(self.bars.size)} bars.",
                "leave it out, or diagnose bars of a day or less.",
            )

    def read_daily(self, plan: Plan, sources: Sequence[Source]) -> DailyBars:
        """Daily files may hold decades of many instruments, so only a plan's own are kept."""
        calendar, days = plan.spec.calendar, (plan.window.first_day, plan.window.last_day)
        self._require_sessions("daily_bars")
        if plan.spec.size == clock.DAY:
            raise InputError(
                "--daily-bars checks intraday bars, and these bars are daily too.",
                "give the second source as --reference-bars.",
            )
        if calendar not in self.daily:
            reading = replace(self._inputs.reading("daily_bars"), calendar=calendar, selected=None)
            given = self._inputs.sources["daily_bars"]
            self.daily[calendar] = DailyBars(reading, self.workers, given, plan.series, days)
        with _blaming(sources):
            self.daily[calendar].add(sources)
        return self.daily[calendar]

    def read_evidence(
        self, sources: Mapping[str, Sequence[Source]]
    ) -> dict[str, dict[str, Extract]]:
        """Each evidence file boiled down, by flag and by name."""
        tasks = [
            ((flag, source.name), (flag, source, self._inputs.context))
            for flag in ADAPTERS
            for source in sources.get(flag, ())
        ]
        extracts: dict[str, dict[str, Extract]] = {flag: {} for flag in ADAPTERS}
        with _blaming(source for _, (_, source, _) in tasks):
            for done, ((flag, name), rows) in enumerate(self.workers.map(extract, tasks)):
                self.workers.progress("Reading evidence", done, len(tasks))
                extracts[flag][name] = rows
        return extracts

    def close(self) -> None:
        for scan in (self.bars, *self.activity.values()):
            scan.close()
        for daily in self.daily.values():
            daily.close()


def settled_size(scan: Scan) -> int:
    if period := other_period(scan.spacings):
        raise InputError(
            f"{next(iter(scan.files))}: the bars are {period}, and only bars of up to a day, "
            "of a week or of a month can be checked.",
            "give finer bars or, if these are daily bars with days left out, add --bar-size 1d.",
        )
    size = infer_size(scan.spacings) or scan.size_across_files()
    if size:
        return size
    if scan.has_past_rows:
        raise InputError(
            f"{next(iter(scan.files))}: the stamps do not show a bar size.",
            "add --bar-size, such as --bar-size 1m: there are too few bars to tell, "
            "or they are ticks.",
        )
    raise no_bars(scan, "--bar-size, --instrument, --start and --end")


def no_bars(scan: Scan, flags: str) -> InputError:
    files = list(scan.extents)
    if scan.reading.settings.bars and not files:
        fix = "add some or, to report them as missing, set bar_size and instrument or universe."
        return InputError(f"{scan.reading.settings.bars[0]} holds no bars yet.", fix)
    if not files:
        return InputError("No bars were given.", f"name files of bars, or give {flags}.")
    where = files[0] + (f" and {len(files) - 1:,} more" if files[1:] else "")
    found = sorted(set(scan.series["instrument"]))
    if found and scan.reading.selected and not any(map(scan.reading.calendar_of, found)):
        return InputError(
            f"{where}: no bar is of a selected instrument; "
            f"there are bars of {', '.join(found[:5])}.",
            f"check the names or, to report them as wholly absent, give {flags}.",
        )
    problem, check = "there are no bars", "the download"
    are_later = scan.files and not scan.has_past_rows
    if are_later or any(extent.withheld for extent in scan.extents.values()):
        cutoff = clock.iso(scan.reading.as_of // clock.SECOND * clock.SECOND)
        problem += f" from before {cutoff}, only later ones"
        check = "the clock, --as-of and how the stamps are read"
    return InputError(
        f"{where}: {problem}.", f"check {check} or, to report everything as missing, give {flags}."
    )
