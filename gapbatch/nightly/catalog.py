"""What earlier runs know of each input file, so that a run reads only what it must."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gapbatch.bars.scan import Scan
from gapbatch.bars.universe import fold
from gapbatch.core.clock import DAY, HOUR
from gapbatch.core.spans import Array, Spans, intersect, union
from gapbatch.sources.locate import Input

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


def file_key(source: Input, folder: Path) -> str:
    """Relative to the job's file, so that a project can move."""
    return source.location.removeprefix(f"{folder}{os.sep}")


def file_version(source: Input) -> str:
    return f"{source.size}:{source.version}"


def _spans(files: Iterable[Known]) -> Spans:
    ends = np.array([(one.first, one.last + 1) for one in files if one.first <= one.last], np.int64)
    return union(Spans(*ends.reshape(-1, 2).T))


def _overlaps(files: Sequence[Known], times: Spans) -> tuple[Array, Array]:
    ends: Array = np.array([(one.first, one.last + 1) for one in files], np.int64).reshape(-1, 2)
    real = np.flatnonzero(ends[:, 0] < ends[:, 1])
    _, file, time = intersect(Spans(*ends[real].T), times)
    return real[file], time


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

    def __init__(self, stored: Mapping[str, Any], inputs: Iterable[Input], folder: Path) -> None:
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
    def changed(self) -> list[Input]:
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
    def touched(self) -> Spans:
        """The times for which changed or newly deleted files hold rows, or held them."""
        return _spans(
            known[key]
            for key in (*self._changed, *self._just_deleted)
            for known in (self._before, self._now)
            if key in known
        )

    @property
    def has_deleted_files(self) -> bool:
        return any(known.version is None for known in self._now.values())

    def deleted(self, times: Spans, days: Array) -> pl.DataFrame:
        """Which of these days lost a file, and whose: an instrument's key, or null for any."""
        gone = [known for known in self._now.values() if known.version is None]
        file, day = _overlaps(gone, times)
        keys = pl.Series(
            [list(map(fold, known.instruments)) or [None] for known in gone],
            dtype=pl.List(pl.String),
        )
        lost = pl.DataFrame(
            {"session_date": pl.Series(days[day]).cast(pl.Date), "key": keys.gather(file)}
        )
        return lost.explode("key").unique()

    def overlapping(self, times: Spans) -> list[Input]:
        inputs = list(self._inputs.values())
        return [
            inputs[row]
            for row in np.unique(_overlaps([self._now[key] for key in self._inputs], times)[0])
        ]

    def stored(self) -> dict[str, Known]:
        return self._now
