"""Hints: what the shape of a gap suggests. A hint never changes a class.

Each is judged within one session, so that it does not depend on the window or on other runs.
"""

from typing import NamedTuple

import numpy as np

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import OPEN
from gapbatch.core.clock import DAY, HOUR, MINUTE
from gapbatch.core.spans import Array, Spans, equal_groups, running_total, totals_by
from gapbatch.core.vocabulary import HINTS
from gapbatch.pipeline import chance

NO_HINT = -1
HINT = {name: code for code, name in enumerate(HINTS)}
_WORTH_A_HINT = -5.0
_ORDINARY = -6.0
# An instrument with this many gaps in a session, or more gaps than bars, trades thinly.
_MANY_GAPS = 5
# A market goes dark when at most this share of the usual number of instruments has a bar.
_DARK_SHARE = 0.75
_NEARLY_NONE = 0.02


class Missing(NamedTuple):
    """Whole runs of expected slots without a bar. A unit is series * day count + day."""

    unit: Array
    slots: Spans
    # The same slots, plus group * slot count.
    in_group: Spans


class Census(NamedTuple):
    """For each group of series: how many lack each slot, and how many are expected on each day."""

    absent: Array
    members: Array


class Dark(NamedTuple):
    """Stretches of slots in which a group of series lacks far more bars than in its others."""

    group: Array
    slots: Spans
    chance: Array
    whole_session: Array

    @property
    def reported(self) -> Array:
        """The stretches that may become market-wide incidents."""
        reported: Array = self.whole_session | (self.chance < chance.INCIDENT)
        return reported


class Shapes(NamedTuple):
    hint: Array
    # For each run: log10 of its chance, and whether it reaches its session's start and end.
    chance: Array
    at_start: Array
    at_end: Array
    dark: Dark
    # For each unit: the slots that its chances are judged on, and those of them without a bar.
    judged: Array
    missing: Array
    # Units whose bars come at one wider spacing, and that spacing in slots.
    coarse: tuple[Array, Array]


def judged_before(grid: Grid) -> Array:
    """How many slots before each one count towards chances.

    Quiet hours outside the regular session would otherwise look like a lost feed every day.
    """
    slots = grid.slots
    if grid.layout.calendar.scope != "extended" or grid.layout.size == DAY or not grid.slot_count:
        return grid.expected_before
    days = _expected_days(grid)
    opens, closes = slots.opens.take(days.lo, mode="clip"), slots.end.take(days.hi - 1, mode="clip")
    regular = (slots.end > opens[slots.day] + 5 * HOUR + 30 * MINUTE) & (
        slots.opens < closes[slots.day] - 4 * HOUR
    )
    return running_total(regular & (slots.status == OPEN))


def _expected_days(grid: Grid) -> Spans:
    """Each day's first expected slot, and the slot after its last."""
    counts = Spans(*(grid.expected_before[ends] for ends in grid.day_slots))
    lo = np.searchsorted(grid.expected_before, counts.lo, "right") - 1
    return Spans(lo, np.searchsorted(grid.expected_before, counts.hi))


def read_shapes(runs: Missing, grid: Grid, expected: Array, census: Census) -> Shapes:
    """`expected` says, for each series and day, whether its bars are."""
    days, units = grid.day_count, expected.size
    day = runs.unit % days if days > 1 else 0
    before = judged_before(grid)
    length = runs.slots.lengths
    if before is not grid.expected_before:
        length = before.take(runs.slots.hi) - before.take(runs.slots.lo)
    judged = (expected * (before[grid.day_slots.hi] - before[grid.day_slots.lo])).ravel()
    unit_runs = np.searchsorted(runs.unit, np.arange(units + 1))
    gaps, missing = np.diff(unit_runs), np.diff(running_total(length)[unit_runs])
    log_chance = chance.of_run(length, np.repeat(missing, gaps), np.repeat(judged, gaps))

    edges = _expected_days(grid)
    at_start, at_end = runs.slots.lo == edges.lo[day], runs.slots.hi == edges.hi[day]
    thin = (
        (gaps >= np.minimum(_MANY_GAPS, judged - missing)) & (missing * 50 >= judged) & (gaps > 1)
    )
    thin |= (judged - missing == 1) & (judged > 30)
    is_thin = np.repeat(thin, gaps) & (log_chance >= _ORDINARY)
    by_shape = np.array(
        [NO_HINT, *(HINT[n] for n in ("session_start", "session_end", "whole_session"))]
        + [HINT["thinly_traded"]] * 3
        + [HINT["whole_session"]],
        np.int8,
    )
    hint = by_shape.take(
        at_start.view(np.uint8) + 2 * at_end.view(np.uint8) + 4 * is_thin.view(np.uint8)
    )

    dark = _dark(census, grid)
    if len(dark.group):
        _hint_dark_runs(hint, runs.in_group, dark, edges, grid, len(census.members))
    return Shapes(
        hint,
        log_chance,
        at_start,
        at_end,
        dark,
        judged,
        missing,
        _coarse(length, unit_runs, judged, missing),
    )


def _coarse(length: Array, unit_runs: Array, judged: Array, missing: Array) -> tuple[Array, Array]:
    gaps, bars = np.diff(unit_runs), judged - missing
    units = np.flatnonzero((gaps > _MANY_GAPS) & (np.abs(bars - gaps) <= 1))
    first = length[unit_runs[units, None] + np.arange(_MANY_GAPS)]
    spacing = first[:, 0] + 1
    regular = (first == first[:, :1]).all(axis=1) & (-(-judged[units] // spacing) == bars[units])
    return units[regular], spacing[regular]


def dark_before(
    dark: Dark, slot_count: int, group_count: int, rows: Array | slice = slice(None)
) -> Array:
    """How many dark slots precede each key of group * slot count + slot."""
    changes = np.zeros(group_count * slot_count + 1, np.int64)
    base = dark.group[rows] * slot_count
    changes[base + dark.slots.lo[rows]] += 1
    changes[base + dark.slots.hi[rows]] -= 1
    return running_total(np.cumsum(changes)[:-1])


def _hint_dark_runs(
    hint: Array, keys: Spans, dark: Dark, edges: Spans, grid: Grid, groups: int
) -> None:
    # Every instrument missing a whole day, or stopping on a round time, smells of a closure.
    day = grid.slots.day[dark.slots.lo]
    stops_on_time = (dark.slots.hi == edges.hi[day]) & (
        grid.slots.start[dark.slots.lo] % (30 * MINUTE) == 0
    )
    suspect = dark.whole_session | (stops_on_time & (grid.layout.size < 30 * MINUTE))
    for name, rows in (("market_wide", ~suspect), ("calendar_suspect", suspect)):
        if rows.any():
            before = dark_before(dark, grid.slot_count, groups, rows)
            hint[before.take(keys.hi) > before.take(keys.lo)] = HINT[name]


def count_absences(runs: Missing, grid: Grid, expected: Array, group: Array, groups: int) -> Census:
    starts, ends = (
        np.bincount(keys, minlength=groups * grid.slot_count + 1) for keys in runs.in_group
    )
    series, day = np.nonzero(expected)
    members = np.bincount(group[series] * grid.day_count + day, minlength=groups * grid.day_count)
    return Census(np.cumsum(starts - ends), members.reshape(groups, grid.day_count))


def _dark(census: Census, grid: Grid) -> Dark:
    (groups, days), absent, members = census.members.shape, census.absent, census.members.ravel()
    session = (np.arange(groups)[:, None] * days + grid.slots.day).ravel()
    key = np.flatnonzero(np.tile(grid.slots.status == OPEN, groups) & (members[session] > 1))
    session, absent = session[key], absent[key]
    present = members[session] - absent

    sessions = equal_groups(session)
    usual = np.repeat(_usual_presence(present, sessions), sessions.lengths)
    is_dark = ((present <= _DARK_SHARE * usual) & (present <= usual - 2)) | (usual == 0)
    stretches = equal_groups(session, is_dark)
    lo, hi = stretches.take(is_dark[stretches.lo])
    first, end = sessions.take(np.searchsorted(sessions.lo, lo, "right") - 1)

    absences, count = running_total(absent), members[session[lo]]
    lost = absences[hi] - absences[lo]
    log_chance = chance.of_share(
        lost, (hi - lo) * count, absences[end] - absences[first], (end - first) * count
    )
    whole = usual[lo] == 0
    nearly_none = (hi - lo) * count - lost <= _NEARLY_NONE * (hi - lo) * usual[lo]
    sudden = (
        (lo > first)
        & (hi < end)
        & _drops(present, lo, 1, hi - lo)
        & _drops(present, hi - 1, -1, hi - lo)
    )
    keep = whole | ((log_chance < _WORTH_A_HINT) & (nearly_none | sudden))
    dark_group, slot = np.divmod(key[lo[keep]], max(grid.slot_count, 1))
    slots = Spans(slot, key[hi[keep] - 1] - dark_group * grid.slot_count + 1)
    return Dark(dark_group, slots, log_chance[keep], whole[keep])


def _usual_presence(present: Array, sessions: Spans) -> Array:
    """The median number of instruments with a bar, over each session's slots that have any."""
    number = np.repeat(np.arange(len(sessions.lo)), sessions.lengths)
    width = int(present.max(initial=0)) + 1
    ordered = np.sort(number * width + present) % width
    with_bars = totals_by(number, present > 0, len(sessions.lo))
    usual: Array = ordered[sessions.hi - 1 - with_bars // 2]
    return usual


def _drops(present: Array, edge: Array, inwards: int, length: Array) -> Array:
    """Whether presence falls off a cliff at a stretch's edge. A lunchtime lull only slopes."""
    inside = np.minimum(present[edge], present[edge + inwards * (length > 1)])
    outside = np.maximum(*(present.take(edge - inwards * step, mode="clip") for step in (1, 2)))
    drops: Array = inside <= _DARK_SHARE * outside
    return drops
