"""What earlier runs know of each input file, so that a run reads only what it must."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from gapbatch.bars.scan import Scan
from gapbatch.core import intervals
from gapbatch.core.clock import DAY, HOUR
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import MICROS
from gapbatch.core.symbols import fold
from gapbatch.sources.source import Source

# A file that replaces another may lack a few of its first or last bars.
_SLACK = HOUR
_ANY = ""


class Known(NamedTuple):
    """`version` is empty for a file that must be read again, and None for one that was deleted."""

    version: str | None
    first: int
    last: int
    # Empty where the file has too many to list.
    instruments: Sequence[str] = ()


def file_key(source: Source, folder: Path) -> str:
    """Relative to the job's file, so that a project can move."""
    return source.location.removeprefix(f"{folder}{os.sep}")


def file_version(source: Source) -> str:
    return f"{source.size}:{source.version}"


def _spans(files: Iterable[Known]) -> pl.DataFrame:
    """When the rows are of each `file`, by its position, that has any."""
    ends = [(one.first, one.last + 1) for one in files]
    spans = pl.DataFrame(ends, {"start": MICROS, "end": MICROS}, orient="row")
    return spans.with_row_index("file").filter(START < END)


def _spanned(files: Mapping[str, Known], others: Iterable[Known]) -> dict[str, Known]:
    """The files whose first and last rows lie within others that hold the same instruments."""
    holding: dict[str, list[Known]] = defaultdict(list)
    for other in others:
        for name in other.instruments or [_ANY]:
            holding[name].append(other)

    def held(old: Known, instant: int) -> bool:
        heirs = (new for name in (_ANY, *old.instruments) for new in holding.get(name, ()))
        return any(new.first - _SLACK <= instant <= new.last + _SLACK for new in heirs)

    return {key: old for key, old in files.items() if held(old, old.first) and held(old, old.last)}


class Catalog:
    """The files of bars, reference bars or trades."""

    def __init__(self, stored: Mapping[str, Any], inputs: Iterable[Source], folder: Path) -> None:
        self._inputs = {file_key(source, folder): source for source in inputs}
        self._before = {key: Known(*values) for key, values in stored.items()}
        self._now = {
            key: old if key in self._inputs else old._replace(version=None)
            for key, old in self._before.items()
        }
        self._just_deleted = [
            key
            for key, old in self._before.items()
            if key not in self._inputs and old.version is not None
        ]
        self._changed = [
            key
            for key, source in self._inputs.items()
            if key not in self._before or self._before[key].version != file_version(source)
        ]

    @property
    def changed(self) -> list[Source]:
        return [self._inputs[key] for key in self._changed]

    def note(self, scan: Scan, finished: int) -> None:
        """Take in the changed files.

        One with rows that are not `finished` is read again next time.
        """
        # A daily bar's stamp may lie in the day before or after its session.
        reach = DAY if scan.size == DAY else 0
        for key in self._changed:
            extent = scan.extents[self._inputs[key].name]
            version = (
                ""
                if extent.withheld or extent.last >= finished
                else file_version(self._inputs[key])
            )
            self._now[key] = Known(
                version, extent.first - reach, extent.last + reach, sorted(extent.instruments or ())
            )

    def forget_replaced(self) -> None:
        """A file that went just as new ones came to span it was renamed or compacted.

        So were any that went earlier from the same span. The rest were archived.
        """
        gone = {key: known for key, known in self._now.items() if known.version is None}
        arrived = (self._now[key] for key in self._changed)
        replaced = _spanned({key: gone[key] for key in self._just_deleted}, arrived)
        for key in _spanned(gone, replaced.values()):
            del self._now[key]

    @property
    def touched(self) -> pl.DataFrame:
        """The tidy times for which changed or newly deleted files hold rows, or held them."""
        files = (
            known[key]
            for key in (*self._changed, *self._just_deleted)
            for known in (self._before, self._now)
            if key in known
        )
        return intervals.union(_spans(files))

    @property
    def has_deleted_files(self) -> bool:
        return any(known.version is None for known in self._now.values())

    def deleted(self, days: pl.DataFrame) -> pl.DataFrame:
        """Which of these days lost a file, and whose: an instrument's key, or null for any."""
        gone = [known for known in self._now.values() if known.version is None]
        keys = pl.Series(
            [list(map(fold, known.instruments)) or [None] for known in gone],
            dtype=pl.List(pl.String),
        )
        lost = days.join_where(
            _spans(gone), pl.col("end_right") > START, pl.col("start_right") < END
        )
        rows = lost.select(session_date=pl.col("day").cast(pl.Date), key=keys.gather(lost["file"]))
        return rows.explode("key").unique()

    def overlapping(self, times: pl.DataFrame) -> list[Source]:
        """The sources that have rows in some tidy times."""
        sources = list(self._inputs.values())
        spans = _spans(self._now[key] for key in self._inputs)
        return [sources[file] for file in spans["file"].filter(intervals.touches(spans, times))]

    def stored(self) -> dict[str, Known]:
        return self._now
