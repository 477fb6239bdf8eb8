"""The convention guard: stop when another reading of a file fits the sessions clearly better."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from gapbatch.bars.collapse import Block
from gapbatch.bars.fit import REACH, Fit, Way, fit, season, sessions
from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Convention
from gapbatch.bars.size import Spacings, infer_size, plain_size
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.spans import Array, distinct

_CLEAR_FIT = 0.9
_CLEAR_LEAD = 0.2
# A zone that is a few hours out leaves at least this share of an overnight market's bars in its
# pause.
_DISPLACED = 0.02
_SAMPLED_SERIES = 4
_POOLED_FILES = 40
# With fewer sessions than this, a missing bar or two can make the edges mislead.
_ENOUGH_SESSIONS = 5
_COMMON_ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Asia/Dubai"),
    *(
        "Asia/Kolkata",
        "Asia/Shanghai",
        "Asia/Tokyo",
        "Australia/Sydney",
        "America/New_York+7",
        "-05:00",
    ),
)


class _Sample(NamedTuple):
    """The stamps of a file's densest series, within REACH of the middle of its first block."""

    file: str
    calendar: Calendar
    convention: Convention
    size: int
    middle: int
    stamps: Array


@dataclass
class _File:
    """A file whose blocks are still coming in."""

    first: Block
    middle: int
    # Empty while the file is exactly one whole session, which needs no scoring.
    stamps: list[Array] = field(default_factory=list)
    spacings: Spacings = field(default_factory=Counter)


class Guard:
    """Sees the blocks of a scan in order, and judges each file when the next one starts."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._open: dict[Calendar, _File] = {}
        # Each with whether it could be a lost opening bar in a file that has a closing auction's.
        self._misfits: list[tuple[InputError, bool]] = []
        # For each file that fits, the share of its sessions with a bar stamped at the close.
        self._closing_bars: list[float] = []
        self._undecided: list[_Sample] = []
        self.plain_sizes: dict[int, str] = {}

    def observe(self, blocks: Iterable[Block]) -> None:
        for block in (b for b in blocks if len(b.runs) and self._reading.purpose != "trades"):
            if any(file.first.file != block.file for file in self._open.values()):
                self.judge_file()
            middle = int(block.runs.stamp[len(block.runs) // 2])
            file = self._open.setdefault(block.calendar, _File(block, middle))
            file.spacings.update(block.spacings)
            if block is not file.first or not self._is_whole_session(block):
                unsampled = [block] if file.stamps or block is file.first else [file.first, block]
                file.stamps += [_densest_stamps(one, file.middle) for one in unsampled]

    def _is_whole_session(self, block: Block) -> bool:
        (first, last), step = block.span, int(block.runs.step)
        start = first - (step - 1 if block.runs.closes else 0)
        whole = (start, start + last - first + step) in sessions(block.calendar, season(first))
        return (
            whole
            and self._reading.settings.anchor in (None, "session")
            and not block.calendar.never_pauses
        )

    def judge_file(self) -> None:
        files, self._open = self._open, {}
        given = self._reading.settings.bar_size if self._reading.purpose == "bars" else None
        for calendar, file in files.items():
            if plain := plain_size(file.spacings):
                self.plain_sizes.setdefault(plain, file.first.file)
            if not file.stamps:
                self._closing_bars.append(0)
                continue
            size = clock.micros(given) if given else infer_size(file.spacings)
            stamps = distinct(np.concatenate(file.stamps))
            if size and size < clock.DAY and len(stamps) > 2:
                self._judge(
                    _Sample(
                        file.first.file, calendar, file.first.convention, size, file.middle, stamps
                    )
                )

    def merge(self, other: "Guard") -> None:
        """Take in the judgements of a guard that saw other files."""
        self.judge_file()
        self._misfits += other._misfits
        self._closing_bars += other._closing_bars
        self._undecided = (self._undecided + other._undecided)[:_POOLED_FILES]
        self.plain_sizes = other.plain_sizes | self.plain_sizes

    def verdict(self) -> None:
        """Raise for the first file that another reading fits clearly better."""
        self.judge_file()
        # Files that are thin, or cut at midnight, may show together what none shows alone.
        if len(self._undecided) > max(1, len(self._closing_bars)):
            first = self._undecided[0]
            alike = [one.stamps for one in self._undecided if one[1:4] == first[1:4]]
            stamps = distinct(np.concatenate(alike))
            self._judge(first._replace(stamps=stamps[np.abs(stamps - first.middle) < REACH]))
        self._undecided = []
        closing_bars_usual = sum(self._closing_bars) * 2 > len(self._closing_bars)
        for error, slight in self._misfits:
            if not (slight and closing_bars_usual):
                raise error

    def _judge(self, sample: _Sample) -> None:
        anchor = self._reading.settings.anchor or "session"
        used = Way(sample.convention.zone, sample.convention.label, anchor)
        ours = _fit(sample, used, used)
        displaced = (
            ours.outside >= _DISPLACED * len(sample.stamps)
            and ours.outside >= 20
            and ours.fill < 1 - _DISPLACED
        )
        fits = ours.score > 1 - _CLEAR_LEAD
        ways = self._other_ways(sample, used, ours) if displaced or not fits else []
        better = [
            (
                theirs.score
                + theirs.fill
                - 0.02 * sum(a != b for a, b in zip(way, used, strict=True)),
                way,
                theirs,
            )
            for way in ways
            if _is_clearly_better(
                theirs := _fit(sample, used, way),
                ours,
                way.timezone not in (used.timezone, "UTC", sample.calendar.timezone),
            )
        ]
        if better:
            _, way, theirs = max(better, key=lambda found: found[0])
            slight = way == used._replace(label="close") and theirs.sessions < _ENOUGH_SESSIONS
            self._misfits.append((self._error(sample, used, ours, way, theirs), slight))
        elif fits:
            self._closing_bars.append(ours.bars_at_the_close)
        elif len(self._undecided) < _POOLED_FILES:
            self._undecided.append(sample)

    def _other_ways(self, sample: _Sample, used: Way, ours: Fit) -> list[Way]:
        """Only what the user and the vendor's layout left open may change."""
        reading, zones = self._reading, [used.timezone]
        if ours.outside and not reading.timezone and "lean" not in sample.convention.layout:
            if used.timezone:
                zones += [
                    "UTC",
                    sample.calendar.timezone,
                    *(_COMMON_ZONES if len(sample.stamps) * sample.size > 3 * clock.HOUR else ()),
                ]
            elif reading.purpose == "bars" and ours.sessions > 2:
                zones.append(sample.calendar.timezone)
        labels = [used.label] if reading.label else ["open", "close"]
        anchor_is_open = (
            sample.size > clock.MINUTE and reading.purpose == "bars" and not reading.settings.anchor
        )
        anchors = ["session", "clock", "utc"] if anchor_is_open else [used.anchor]
        return [
            way
            for way in map(Way._make, product(dict.fromkeys(zones), labels, anchors))
            if way != used
        ]

    def _error(self, sample: _Sample, used: Way, ours: Fit, way: Way, theirs: Fit) -> InputError:
        def flags(values: Way) -> str:
            changed = zip(Way._fields, values, used, way, strict=True)
            shown = (
                f"{self._reading.flag(name)} {value or 'UTC'}"
                for name, value, old, new in changed
                if old != new
            )
            return " ".join(shown) + " --ignore-zone" * (
                values.timezone is not None and not used.timezone
            )

        return InputError(
            f"{sample.file} looks misread, which would give false gaps. As read, it fills "
            f"{ours.score:.0%} of the first and last slots of {sample.calendar.name} sessions and "
            f"{ours.fill:.0%} of all; with {flags(way)}, {theirs.score:.0%} and {theirs.fill:.0%}.",
            f"add {flags(way)}. If the file really is as read, say so with {flags(used)}.",
        )


def _fit(sample: _Sample, used: Way, way: Way) -> Fit:
    stamps = sample.stamps
    if way.timezone and way.timezone != used.timezone:
        wall = clock.to_wall(stamps, used.timezone or "UTC")
        stamps = np.sort(clock.from_wall(wall, way.timezone))
    return fit(stamps, sample.calendar, sample.middle, sample.size, way)


def _is_clearly_better(theirs: Fit, ours: Fit, far_fetched: bool) -> bool:
    """Zones other than the venue's and UTC are far-fetched: one of many may fit by chance."""
    enough, gain = theirs.sessions >= _ENOUGH_SESSIONS, theirs.fill - ours.fill
    tidy = theirs.outside <= theirs.sessions
    if far_fetched and not (theirs.fill > 0.5 if enough else tidy and theirs.fill > _CLEAR_FIT):
        return False
    if theirs.score >= max(_CLEAR_FIT, ours.score + _CLEAR_LEAD) - 1e-9:
        return enough or tidy or gain >= 0.1
    # A market that trades nearly all day fills its edges in any zone, but not its pauses.
    pauses_fit = theirs.outside * 10 <= ours.outside and gain >= _DISPLACED * theirs.fill
    return pauses_fit and theirs.sessions > 2 and theirs.score >= ours.score - _CLEAR_LEAD


def _densest_stamps(block: Block, middle: int) -> Array:
    runs = block.runs
    if len(block.members.instruments) > _SAMPLED_SERIES:
        # The longest run in each part of the block belongs to a dense series.
        step = -(-len(runs) // _SAMPLED_SERIES)
        dense = np.zeros(len(block.members.instruments), bool)
        for first in range(0, len(runs), step):
            dense[runs.series[first + runs.count[first : first + step].argmax()]] = True
        runs = runs.take(np.flatnonzero(dense.take(runs.series)))
    stamps: Array = runs.clipped(middle - REACH, middle + REACH).singles().stamp + runs.closes
    return stamps
