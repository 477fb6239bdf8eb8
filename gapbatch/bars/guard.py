"""The convention guard: stop when another reading of a file fits the sessions clearly better.

A reading is scored by the share of sessions' first and last slots that it fills, because a file
with the wrong label fits nearly every other slot either way.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from gapbatch import clock
from gapbatch.bars.collapse import Block
from gapbatch.bars.reading import Reading
from gapbatch.bars.size import Spacings, infer_size, plain_size
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import OPEN, schedule
from gapbatch.clock import DAY
from gapbatch.errors import InputError
from gapbatch.spans import Array, distinct

_CLEAR_FIT = 0.9
_CLEAR_LEAD = 0.2
_SAMPLED_DAYS = 30
_SAMPLED_SERIES = 4
# With fewer sessions than this, a missing bar or two can make the edges mislead.
_ENOUGH_SESSIONS = 5
_COMMON_ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Asia/Dubai"),
    *("Asia/Kolkata", "Asia/Shanghai", "Asia/Tokyo", "Australia/Sydney"),
)


class _Way(NamedTuple):
    timezone: str | None
    label: str
    anchor: str


class _Fit(NamedTuple):
    score: float
    sessions: int
    # The share of the sessions' slots with a bar, and the bars in none of them.
    fill: float
    outside: int
    bars_at_the_close: float


class _Misfit(NamedTuple):
    error: InputError
    # One lost opening bar looks like this in files that carry a bar for the closing auction.
    only_a_closing_bar: bool


@dataclass
class _Sample:
    """The stamps of a file's densest series, for a month around the middle of its first block."""

    block: Block
    start: int
    end: int
    stamps: list[Array] = field(default_factory=list)
    spacings: Spacings = field(default_factory=Counter)
    # A file that runs exactly from a session's first slot to its last needs no scoring.
    whole_session: bool = False


class Guard:
    """Sees each block of a scan in order, and judges each file when the next one starts."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._samples: dict[Calendar, _Sample] = {}
        self._file = ""
        self._misfits: list[_Misfit] = []
        self._closing_bars: list[float] = []
        self.plain_sizes: dict[int, str] = {}

    def observe(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if len(block.runs) and self._reading.purpose != "trades":
                self._sample(block)

    def merge(self, other: "Guard") -> None:
        """Take in the judgements of a guard that saw other files."""
        self.judge_file()
        self._misfits += other._misfits
        self._closing_bars += other._closing_bars
        self.plain_sizes = other.plain_sizes | self.plain_sizes

    def _sample(self, block: Block) -> None:
        if block.file != self._file:
            self.judge_file()
            self._file = block.file
        runs = block.runs
        if block.calendar not in self._samples:
            middle = int(runs.stamp[len(runs) // 2])
            reach = _SAMPLED_DAYS * DAY // 2
            self._samples[block.calendar] = _Sample(block, middle - reach, middle + reach)
        sample = self._samples[block.calendar]
        sample.spacings.update(block.spacings)
        if block is sample.block:
            sample.whole_session = self._reading.settings.anchor != "clock" and _is_whole_session(
                block
            )
        if not sample.whole_session or block is not sample.block:
            sample.stamps.append(_densest_stamps(block, sample))

    def verdict(self) -> None:
        """Raise for the first file that another reading fits clearly better."""
        self.judge_file()
        closing_bars_usual = sum(self._closing_bars) * 2 > len(self._closing_bars)
        for error, only_a_closing_bar in self._misfits:
            if not (only_a_closing_bar and closing_bars_usual):
                raise error

    def judge_file(self) -> None:
        samples, self._samples = self._samples, {}
        given = self._reading.settings.bar_size if self._reading.purpose == "bars" else None
        for sample in samples.values():
            if plain := plain_size(sample.spacings):
                self.plain_sizes.setdefault(plain, sample.block.file)
            if not sample.stamps:
                self._closing_bars.append(0)
                continue
            if sample.whole_session:
                sample.stamps.append(_densest_stamps(sample.block, sample))
            size = clock.micros(given) if given else infer_size(sample.spacings)
            stamps = distinct(np.concatenate(sample.stamps))
            if size and size < DAY and len(stamps) > 2:
                self._judge(sample, stamps, size)

    def _judge(self, sample: _Sample, stamps: Array, size: int) -> None:
        convention = sample.block.convention
        used = _Way(convention.zone, convention.label, self._reading.settings.anchor or "session")
        ours = _fit(stamps, sample, size, used)
        if ours.score > 1 - _CLEAR_LEAD:
            self._closing_bars.append(ours.bars_at_the_close)
            return
        best: tuple[float, _Way, _Fit] | None = None
        for way in self._other_ways(used, ours, sample.block.calendar, size):
            moved = stamps
            if used.timezone and way.timezone and way.timezone != used.timezone:
                moved = np.sort(clock.from_wall(clock.to_wall(stamps, used.timezone), way.timezone))
            fit = _fit(moved, sample, size, way)
            clear = fit.score >= max(_CLEAR_FIT, ours.score + _CLEAR_LEAD) - 1e-9
            tidy = fit.outside <= fit.sessions or fit.fill >= ours.fill + 0.1
            exotic = way.timezone not in (used.timezone, "UTC", sample.block.calendar.timezone)
            if (
                clear
                and (tidy or fit.sessions >= _ENOUGH_SESSIONS)
                and (fit.fill > 0.5 or not exotic)
            ):
                merit = fit.score - 0.02 * sum(a != b for a, b in zip(way, used, strict=True))
                best = (merit, way, fit) if best is None or merit > best[0] else best
        if best:
            _, way, fit = best
            slight = way == used._replace(label="close") and fit.sessions < _ENOUGH_SESSIONS
            self._misfits.append(_Misfit(self._error(sample.block, used, ours, way, fit), slight))

    def _other_ways(self, used: _Way, fit: _Fit, calendar: Calendar, size: int) -> list[_Way]:
        """Only what the user left open may change."""
        reading = self._reading
        zones = [used.timezone]
        if used.timezone and not reading.timezone and fit.outside:
            zones += ["UTC", calendar.timezone, *_COMMON_ZONES]
        labels = [used.label] if reading.label else ["open", "close"]
        anchors_differ = size > clock.MINUTE and not reading.settings.anchor
        anchors = (
            ["session", "clock"] if anchors_differ and reading.purpose == "bars" else [used.anchor]
        )
        ways = map(_Way._make, product(dict.fromkeys(zones), labels, anchors))
        return [way for way in ways if way != used]

    def _error(self, block: Block, used: _Way, ours: _Fit, way: _Way, theirs: _Fit) -> InputError:
        def flags(values: _Way) -> str:
            changed = zip(_Way._fields, values, used, way, strict=True)
            return " ".join(
                f"{self._reading.flag(n)} {v}" for n, v, old, new in changed if old != new
            )

        return InputError(
            f"{block.file} looks misread, which would give false gaps. It fills {ours.score:.0%} of "
            f"the first and last slots of {block.calendar.name} sessions as read, and "
            f"{theirs.score:.0%} with {flags(way)}.",
            f"add {flags(way)}. If the file really is as read, say so with {flags(used)}.",
        )


def _densest_stamps(block: Block, sample: _Sample) -> Array:
    runs = block.runs
    if len(block.members.instruments) > _SAMPLED_SERIES:
        # The longest run in each part of the block belongs to a dense series.
        step = -(-len(runs) // _SAMPLED_SERIES)
        dense = np.zeros(len(block.members.instruments), bool)
        for first in range(0, len(runs), step):
            dense[runs.series[first + runs.count[first : first + step].argmax()]] = True
        runs = runs.take(np.flatnonzero(dense.take(runs.series)))
    stamps: Array = runs.clipped(sample.start, sample.end).singles().stamp + runs.closes
    return stamps


def _is_whole_session(block: Block) -> bool:
    (first, last), step = block.span, int(block.runs.step)
    start = first - (step - 1 if block.runs.closes else 0)
    return (start, start + last - first + step) in _sessions(block.calendar, _season(first))


def _season(when: int) -> int:
    return min(max(when // DAY // 128, -100), 400)


@lru_cache(maxsize=256)
def _sessions(calendar: Calendar, season: int) -> set[tuple[int, int]]:
    edges = _edges(calendar, clock.MINUTE, "session", season)
    return set(zip(edges["start"].tolist(), edges["end"].tolist(), strict=True))


@lru_cache(maxsize=256)
def _edges(calendar: Calendar, size: int, anchor: str, season: int) -> dict[str, Array]:
    """The first and last slot of each open stretch, for a season of days and a margin."""
    first = season * 128 - _SAMPLED_DAYS
    days = schedule(calendar, first, first + 128 + 2 * _SAMPLED_DAYS)
    is_open = days.status == OPEN
    start, end, day = days.start[is_open], days.end[is_open], days.day[is_open] - first
    origin = (days.midnight if anchor == "clock" else days.origin)[is_open]
    first_start, last_start = start - (start - origin) % size, end - 1 - (end - 1 - origin) % size
    # Each edge has two stamps that fill it, as vendors differ on clipped slots.
    return {
        "start": start,
        "end": end,
        "first_start": first_start,
        "day_start": np.minimum(days.bounds[day], first_start),
        "day_end": days.bounds[day + 1],
        "after_pause": np.append(True, start[1:] > end[:-1])[: len(start)],
        "before_pause": np.append(start[1:] > end[:-1], True)[: len(start)],
        "open": np.stack([first_start, start, last_start, last_start, end], axis=1),
        "close": np.stack(
            [first_start + size, np.minimum(first_start + size, end), end, last_start + size, end],
            axis=1,
        ),
    }


def _fit(stamps: Array, sample: _Sample, size: int, way: _Way) -> _Fit:
    edges = _edges(
        sample.block.calendar, size, way.anchor, _season((sample.start + sample.end) // 2)
    )
    within = stamps - (way.label == "close")
    touched = np.searchsorted(within, edges["day_end"]) > np.searchsorted(
        within, edges["day_start"]
    )
    whole = (edges["start"] >= sample.start + DAY) & (edges["end"] <= sample.end - DAY)
    rows = np.flatnonzero(touched & whole)
    if not len(rows):
        return _Fit(0, 0, 0, len(stamps), 0)
    probes = edges[way.label][rows]
    found = stamps.take(np.searchsorted(stamps, probes), mode="clip") == probes
    firsts, lasts = found[:, 0] | found[:, 1], found[:, 2] | found[:, 3]
    scored = np.concatenate(
        [firsts[edges["after_pause"][rows]], lasts[edges["before_pause"][rows]]]
    )
    if not len(scored):
        # A market that never pauses has no edges but the file's own.
        scored = np.array([firsts[0], lasts[-1]]) | (touched & ~whole).any()
    start, end = edges["first_start"][touched], edges["end"][touched]
    inside = int((np.searchsorted(within, end) - np.searchsorted(within, start)).sum())
    fill = inside / float(np.ceil((end - start) / size).sum())
    return _Fit(scored.mean(), len(rows), fill, len(stamps) - inside, found[:, 4].mean())
