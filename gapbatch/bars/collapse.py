"""One piece of a file in, its rows as runs out. This is the work that a scan spreads out."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gapbatch.bars.overlaps import row_keys
from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Convention, Members, Rows, read_rows
from gapbatch.bars.runs import Runs
from gapbatch.bars.size import Spacings, commonest
from gapbatch.bars.validity import ON_THE_DOT, digests
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.clock import DAY
from gapbatch.core.spans import Array, Spans, contains, distinct, equal_groups, groups
from gapbatch.sources.pieces import Piece

_SAMPLED_PAIRS = 500
_KINDS = 2 * ON_THE_DOT


@dataclass(frozen=True)
class Block:
    """Runs that stay within a UTC day. Their `series` index `members`."""

    file: str
    calendar: Calendar
    convention: Convention
    members: Members
    runs: Runs
    # The first and the last stamp.
    span: tuple[int, int]
    spacings: Spacings
    withheld: bool


def collapse_piece(piece: Piece, reading: Reading) -> list[Block]:
    return [_collapse(rows, piece.file, reading) for rows in read_rows(piece, reading)]


def _collapse(rows: Rows, file: str, reading: Reading) -> Block:
    rows = _quantised(rows, reading.quantum) if reading.quantum else _ordered(rows)
    _, gaps = _sampled_pairs(rows)
    spacings = Counter(gaps[gaps > 0].tolist())
    given = reading.settings.bar_size if reading.purpose == "bars" else None
    step = reading.quantum or (
        clock.micros(given) if given else commonest(spacings or Counter([DAY]))
    )
    joins = np.diff(rows.stamp) == step
    if len(rows.members.instruments) > 1:
        joins &= rows.member[1:] == rows.member[:-1]
    if rows.kind is not None:
        joins &= rows.kind[1:] == rows.kind[:-1]
    runs = _runs(rows, groups(joins, len(rows.stamp)), step)
    span = (int(runs.stamp.min(initial=clock.NEVER)), int(runs.last.max(initial=clock.ALWAYS)))
    runs = _within_days(runs) if span[0] // DAY < span[1] // DAY else runs
    return Block(
        file, rows.calendar, rows.convention, rows.members, runs, span, spacings, rows.withheld
    )


def _runs(rows: Rows, ranges: Spans, step: int) -> Runs:
    return Runs(
        series=rows.member.take(ranges.lo).astype(np.int32, copy=False),
        stamp=rows.stamp.take(ranges.lo),
        count=np.subtract(ranges.hi, ranges.lo, dtype=np.int32),
        kind=np.zeros(len(ranges.lo), np.uint8) if rows.kind is None else rows.kind.take(ranges.lo),
        block=np.array(0),
        step=np.array(step),
        closes=np.array(rows.convention.label == "close"),
    )


def _within_days(runs: Runs) -> Runs:
    first_day, last_day = runs.stamp // DAY, runs.last // DAY
    crossing = first_day != last_day
    if not crossing.any():
        return runs
    if runs.step >= DAY:
        return runs.singles()
    midnights = np.arange(first_day[crossing].min() + 1, last_day[crossing].max() + 1) * DAY
    return runs.split(np.concatenate([[clock.ALWAYS], midnights, [clock.NEVER]]))[0]


def _sampled_pairs(rows: Rows) -> tuple[float, Array]:
    """The share of sampled neighbours in different series, and the other neighbours' spacing."""
    # A prime stride does not fall into step with the bars of a session.
    stride = next((p for p in (1, 7, 31, 127, 509) if len(rows.stamp) <= p * _SAMPLED_PAIRS), 2039)
    same = rows.member[1::stride] == rows.member[:-1:stride]
    gaps = (rows.stamp[1::stride] - rows.stamp[:-1:stride])[same]
    return 1 - len(gaps) / max(len(same), 1), gaps


def _ordered(rows: Rows) -> Rows:
    """Sort where that makes longer runs. Nothing later relies on the order."""
    members = len(rows.members.instruments)
    interleaved, gaps = _sampled_pairs(rows)
    if interleaved * len(rows.stamp) > 4 * members or (
        interleaved and len(rows.stamp) < _SAMPLED_PAIRS
    ):
        narrow = rows.member.astype(np.uint16 if members < 2**16 else np.int64)
        rows = rows.take(np.argsort(narrow, kind="stable"))
        _, gaps = _sampled_pairs(rows)
    if (gaps < 0).sum() * 50 <= len(gaps) * (len(rows.stamp) >= _SAMPLED_PAIRS):
        return rows
    first = int(rows.stamp.min())
    span = int(rows.stamp.max()) - first + 1
    if span * members >= 2**62:
        return rows.take(np.lexsort((rows.stamp, rows.member)))
    return rows.take(np.argsort(rows.member.astype(np.int64) * span + (rows.stamp - first)))


def _quantised(rows: Rows, quantum: int) -> Rows:
    """One row for each series, step and kind of trade."""
    if not len(rows.stamp):
        return rows
    steps = rows.stamp // quantum
    kind = (steps * quantum == rows.stamp) * np.uint8(ON_THE_DOT)
    first = int(steps.min())
    span = int(steps.max()) - first + 1
    lane = rows.member.astype(np.int64) * _KINDS + (kind if rows.kind is None else kind + rows.kind)
    keys = lane * span + (steps - first)
    lane, steps = np.divmod(distinct(keys[equal_groups(keys).lo]), span)
    kinds = (lane % _KINDS).astype(np.uint8)
    return replace(
        rows, member=lane // _KINDS, stamp=(steps + first) * quantum, kind=kinds, available=None
    )


class Wanted(NamedTuple):
    """Rows of one block: spans of their keys, in which each member has the given number."""

    keys: Spans
    numbers: Array


def contested_rows(
    piece: Piece, reading: Reading, wanted: list[Wanted | None]
) -> list[Runs | None]:
    """Read a piece again for the values of some rows, with one entry for each of its blocks."""
    blocks = zip(read_rows(piece, reading, with_values=True), wanted, strict=True)
    return [_rows_within(rows, some) if some else None for rows, some in blocks]


def _rows_within(rows: Rows, wanted: Wanted) -> Runs:
    at = np.flatnonzero(
        contains(wanted.keys, row_keys(wanted.numbers.take(rows.member), rows.stamp))
    )
    available = np.full(len(at), clock.ALWAYS) if rows.available is None else rows.available[at]
    singles = _runs(rows, Spans(at, at + 1), 1)
    return replace(singles, digest=digests(rows.values, at), available=available)
