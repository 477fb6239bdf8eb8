"""How well stamps fit a calendar's sessions, read one way or another."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import OPEN, schedule
from gapbatch.core import clock
from gapbatch.core.clock import DAY
from gapbatch.core.spans import Array

_SAMPLED_DAYS = 30
REACH = _SAMPLED_DAYS * DAY // 2


class Way(NamedTuple):
    """A reading. `timezone` is None for stamps that carry their own."""

    timezone: str | None
    label: str
    anchor: str


class Fit(NamedTuple):
    # The share of first and last slots filled. A wrong label fits nearly every other slot.
    score: float
    sessions: int
    # The share of the sessions' slots with a bar, and the bars in none of them.
    fill: float
    outside: int
    bars_at_the_close: float


def season(when: int) -> int:
    return min(max(when // DAY // 128, -100), 400)


@lru_cache(maxsize=256)
def sessions(calendar: Calendar, number: int) -> set[tuple[int, int]]:
    edges = _edges(calendar, clock.MINUTE, "session", number)
    return set(zip(edges["start"].tolist(), edges["end"].tolist(), strict=True))


@lru_cache(maxsize=256)
def _edges(calendar: Calendar, size: int, anchor: str, number: int) -> dict[str, Array]:
    """The first and last slot of each open stretch, for a season of days and a margin."""
    first = number * 128 - _SAMPLED_DAYS
    days = schedule(calendar, first, first + 128 + 2 * _SAMPLED_DAYS)
    is_open = days.status == OPEN
    start, end, day = days.start[is_open], days.end[is_open], days.day[is_open] - first
    origin = days.origins(anchor)[is_open]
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


def fit(stamps: Array, calendar: Calendar, middle: int, size: int, way: Way) -> Fit:
    """`stamps` are distinct and sorted, and are all of a sample's within REACH of `middle`."""
    edges = _edges(calendar, size, way.anchor, season(middle))
    within = stamps - (way.label == "close")
    touched = np.searchsorted(within, edges["day_end"]) > np.searchsorted(
        within, edges["day_start"]
    )
    whole = (edges["start"] >= middle - REACH + DAY) & (edges["end"] <= middle + REACH - DAY)
    rows = np.flatnonzero(touched & whole)
    if not len(rows):
        return Fit(0, 0, 0, len(stamps), 0)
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
    return Fit(scored.mean(), len(rows), fill, len(stamps) - inside, found[:, 4].mean())
