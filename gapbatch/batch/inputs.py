"""A run's inputs: found, and then read once each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import gcd
from typing import Any

import polars as pl

from gapbatch.bars.layouts import require_format
from gapbatch.bars.naming import name_from_path
from gapbatch.bars.reading import Purpose, Reading
from gapbatch.bars.scan import Scan
from gapbatch.bars.size import infer_size, plain_size
from gapbatch.bars.universe import fold, read_universe
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.resolve import resolve_calendar
from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Workers
from gapbatch.evidence.context import Context
from gapbatch.evidence.gather import ADAPTERS, Digest, digest_file
from gapbatch.sources.locate import Input, locate

ACTIVITY_SOURCES: tuple[Purpose, ...] = ("reference_bars", "trades")
SOURCES = ("bars", *ACTIVITY_SOURCES, *ADAPTERS)


class Survey:
    def __init__(
        self, settings: Settings, workers: Workers, now: int, may_be_empty: bool = False
    ) -> None:
        self.settings, self.workers = settings, workers
        self.as_of = clock.micros(settings.as_of) if settings.as_of else now
        # The time at which `--end latest` is judged.
        self.latest_at = self.as_of
        if settings.format:
            require_format(settings.format)
        self.skipped: list[str] = []
        self.inputs = {
            flag: locate(getattr(settings, flag), may_be_empty, self.skipped) for flag in SOURCES
        }
        _refuse_false_independence(settings, self.inputs)
        self.universe = read_universe(settings)
        resolved: dict[Calendar, Calendar] = {}

        @cache
        def named(name: str) -> Calendar:
            calendar = resolve_calendar(name, settings)
            return resolved.setdefault(calendar, calendar)

        self.calendar = named(settings.calendar)
        other = settings.compare_calendar
        self.rival = resolve_calendar(other, settings, overridden=False) if other else None
        selected = self.universe and {
            key: named(name) for key, name in self.universe.calendars.items()
        }
        self.calendars = list(dict.fromkeys(selected.values())) if selected else [self.calendar]
        self.context = Context(settings.without_frames(), self.calendar, self.as_of)
        far_future = max(now, self.as_of) + 2 * clock.DAY
        self._reading = Reading(
            "bars", self.context.settings, self.calendar, self.as_of, far_future, selected or None
        )
        self.bars = Scan(self._reading_of("bars"), workers)
        self.activity: dict[str, Scan] = {}

    def _reading_of(self, purpose: Purpose) -> Reading:
        """A single --instrument names files without symbols, unless one already has its name."""
        (sole, *others) = self.settings.instrument or (None,)
        paths = (
            name_from_path(source.location) for source in self.inputs[purpose] if source.location
        )
        if others or (sole and fold(sole) in map(fold, paths)):
            sole = None
        return replace(self._reading, purpose=purpose, sole_instrument=sole)

    def scan_bars(self, inputs: Sequence[Input], size: int | None = None) -> None:
        """Read bars, and settle their size if neither the settings nor `size` do."""
        scan, given = self.bars, self.settings.bar_size
        scan.add(inputs)
        scan.size = scan.size or (clock.micros(given) if given else size or _inferred_size(scan))
        if not given:
            _require_one_size(scan)

    def scan_activity(self, purpose: Purpose, inputs: Sequence[Input]) -> None:
        if purpose not in self.activity:
            # Every instrument shows what a source covers, whether it is under diagnosis or not.
            reading = self._reading_of(purpose)
            quantum = gcd(self.bars.size, clock.MINUTE) if purpose == "trades" else 0
            self.activity[purpose] = Scan(
                replace(reading, quantum=quantum, keeps_all=True), self.workers
            )
        scan = self.activity[purpose]
        scan.add(inputs)
        # Thin reference bars can look wider than they are, so only a plain spacing says so.
        inferred = infer_size(scan.spacings) or self.bars.size
        wider = inferred > self.bars.size and plain_size(scan.spacings) != inferred
        scan.size = scan.reading.quantum or (self.bars.size if wider else inferred)

    def digest_evidence(
        self, inputs: Mapping[str, Sequence[Input]]
    ) -> dict[str, dict[str, Digest]]:
        """Each evidence file boiled down, by flag and by name."""
        tasks = [
            ((flag, one.name), (flag, one, self.context))
            for flag in ADAPTERS
            for one in inputs[flag]
        ]
        digests: dict[str, dict[str, Digest]] = {flag: {} for flag in ADAPTERS}
        for done, ((flag, name), digest) in enumerate(self.workers.map(digest_file, tasks)):
            self.workers.progress("Reading evidence", done, len(tasks))
            digests[flag][name] = digest
        return digests

    def read_everything(self) -> dict[str, pl.DataFrame]:
        """Scan all inputs. Returns the evidence files' rows, by flag."""
        digests = self.digest_evidence(self.inputs)
        self.scan_bars(self.inputs["bars"])
        for purpose in ACTIVITY_SOURCES:
            if self.inputs[purpose]:
                self.scan_activity(purpose, self.inputs[purpose])
        return {
            flag: pl.concat(d.rows for d in files.values())
            for flag, files in digests.items()
            if files
        }

    def close(self) -> None:
        for scan in (self.bars, *self.activity.values()):
            scan.close()


def _refuse_false_independence(settings: Settings, inputs: Mapping[str, Sequence[Input]]) -> None:
    def identity(source: Input) -> Any:
        return id(source.frame) if source.frame is not None else source.identity

    diagnosed = set(map(identity, inputs["bars"])) if settings.independent else set()
    for purpose in ACTIVITY_SOURCES:
        for source in inputs[purpose]:
            if identity(source) in diagnosed:
                raise InputError(
                    f"--independent: {source.name} is itself under diagnosis, "
                    "so it cannot vouch for the bars.",
                    "give data that came by another path, or drop --independent.",
                )


def _inferred_size(scan: Scan) -> int:
    size = infer_size(scan.spacings) or scan.size_across_files()
    if size:
        return size
    if scan.origins:
        raise InputError(
            f"{scan.origins[0].file}: the stamps do not show a bar size from 1s to 1d.",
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
    found = sorted({instrument for _, _, instrument in scan.series})
    if found and scan.reading.selected and not any(map(scan.reading.calendar_of, found)):
        return InputError(
            f"{where}: no bar is of a selected instrument; "
            f"there are bars of {', '.join(found[:5])}.",
            f"check the names or, to report them as wholly absent, give {flags}.",
        )
    withheld = any(extent.withheld for extent in scan.extents.values())
    return InputError(
        f"{where}: there are no bars{' from before --as-of' if withheld else ''}.",
        f"check the download or, to report everything as missing, give {flags}.",
    )


def _require_one_size(scan: Scan) -> None:
    for size, file in scan.guard.plain_sizes.items():
        if size != scan.size:
            ours, theirs = clock.duration_text(scan.size), clock.duration_text(size)
            raise InputError(
                f"{file} holds {theirs} bars, and the other bars are {ours}.",
                f"diagnose each size on its own, or add --bar-size {ours} if all really are.",
            )
