"""A chunk's rows collapsed to runs. This is the work that a scan spreads over its workers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.conventions import Convention
from gapbatch.bars.copies import compacted, with_long_stretches
from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Rows, read_rows
from gapbatch.bars.run_search import bar_runs, rows_of, runs_of, trade_runs
from gapbatch.bars.runs import COUNT, LAST_STAMP
from gapbatch.bars.size import Spacings, commonest
from gapbatch.bars.times import time_role
from gapbatch.bars.validity import digest, is_kind
from gapbatch.bars.zeros import with_zeros_settled
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.frames import changes, lookup, stretch_numbers
from gapbatch.core.schemas import MICROS, NUMBER
from gapbatch.sources import cells, stamps, written_times
from gapbatch.sources.source import Chunk, Origin

_SAMPLED_RUNS_PER_FILE = 500


class Collapsed(NamedTuple):
    """Runs of one calendar, with one spacing and one label."""

    origins: Sequence[Origin]
    calendar: Calendar
    convention: Convention
    # A row for each stretch of one series in one file: its `origin`, its names, and whether it
    # `has_blank_rows`.
    members: pl.DataFrame
    # Each has its row of `members` in place of a series and a file.
    runs: pl.DataFrame
    # The origins that hold rows from after the cutoff.
    withheld: set[int]
    unselected: pl.DataFrame | None


def collapse(chunk: Chunk, reading: Reading) -> Iterator[tuple[Collapsed, dict[int, Spacings]]]:
    """The rows' runs, a bounded number at a time, and how far apart each origin's stamps are."""
    for rows in read_rows(chunk, reading):
        keys = rows.naming.keys
        if reading.quantum:
            yield _with_members(trade_runs(rows.sheet, keys, reading.quantum), rows), {}
            continue
        for runs in bar_runs(rows.sheet, keys, reading.bar_size):
            yield _respaced(_with_members(runs, rows), reading.bar_size)


def single_rows(chunk: Chunk, reading: Reading) -> list[Collapsed]:
    """A run for each row, with the `digest` of its values, and when it became `available`."""
    found = []
    for rows in read_rows(chunk, reading):
        values = digest(rows.sheet.headers).alias("digest")
        volume = [pl.col("volume").cast(pl.Float64)] if reading.settings.daily_bars else []
        signs = pl.selectors.by_name("fingerprint", "detail", "saved_at", require_all=False)
        query = rows.sheet.rows.select(
            *rows.naming.keys, "stamp", "kind", "available", values, signs, *volume
        )
        if "fingerprint" in rows.sheet.types:
            query = query.rename({"fingerprint": "head"}).with_columns(tail="head")
        runs = rows.sheet.collect(query).with_columns(
            count=pl.lit(1, NUMBER), spacing=pl.lit(1, MICROS)
        )
        found.append(_with_members(compacted(runs), rows))
    return found


def _respaced(collapsed: Collapsed, bar_size: int | None) -> tuple[Collapsed, dict[int, Spacings]]:
    spacings, together = _spacings(collapsed)
    usual = bar_size or commonest(together or Counter([clock.DAY]))
    runs = collapsed.runs
    if usual < clock.DAY and (runs["spacing"].head(1) != usual).any():
        runs = runs_of(rows_of(runs), ["member"], usual)
    if usual >= clock.HOUR:
        runs = with_long_stretches(runs)
    return collapsed._replace(runs=compacted(runs)), spacings


def _with_members(runs: pl.DataFrame, rows: Rows) -> Collapsed:
    """Number the runs by their series and file, refuse bad rows, and drop any that don't count."""
    keys, runs = rows.naming.keys, with_zeros_settled(runs, rows)
    opens = runs.select(changes(*keys)).to_series()
    members = rows.naming.named(runs[keys].filter(opens))
    stamp = runs["stamp"]
    extremes = pl.Series([stamp.min(), stamp.max()], dtype=MICROS).drop_nulls()
    if members["instrument"].has_nulls() or stamp.has_nulls() or not _are_plausible(extremes).all():
        _refuse_bad_row(rows)
    withheld = set(runs["origin"].filter(runs["kind"] == "withheld").unique())
    counted = runs.drop(keys).hstack([stretch_numbers(opens).alias("member")])
    blank = counted["member"].filter(counted["kind"] == "void").unique()
    members = members.with_columns(
        has_blank_rows=pl.repeat(False, members.height, eager=True).scatter(blank, True)
    )
    return Collapsed(
        rows.sheet.origins,
        rows.calendar,
        rows.convention,
        members,
        counted.filter(~is_kind("void", "withheld")),
        withheld,
        rows.unselected,
    )


def _are_plausible(instants: pl.Series) -> pl.Series:
    margin = clock.DAY
    return instants.is_between(stamps.EARLIEST - margin, stamps.LATEST + margin).fill_null(False)


def _refuse_bad_row(rows: Rows) -> None:
    """Runs show that there is one. Only the rows can say which."""
    sheet, role = rows.sheet, time_role(rows.sheet)
    instants = sheet.collect(sheet.rows.select("stamp")).to_series()
    with sheet.blaming(role):
        fix = "give every row its time, or remove the row."
        cells.require(instants.is_not_null(), instants, fix)
        cells.require(_are_plausible(instants), instants, written_times.FIX)
    with sheet.blaming("instrument"):
        names = rows.naming.named(sheet.collect(sheet.rows.select(rows.naming.keys)))["instrument"]
        cells.require(names.is_not_null(), names, "name the row's instrument.")


def _spacings(collapsed: Collapsed) -> tuple[dict[int, Spacings], Spacings]:
    """How often each distance parts a series' stamps, by origin and in all. Runs are sampled."""
    runs, most = collapsed.runs, _SAMPLED_RUNS_PER_FILE * len(collapsed.origins)
    # A prime stride does not fall into step with the runs of a session.
    stride = next((prime for prime in (1, 7, 31, 127) if runs.height <= prime * most), 509)
    row = pl.int_range(0, runs.height, stride, eager=True)
    following = (runs[name].gather(row + 1, null_on_oob=True) for name in ("member", "stamp"))
    sample = runs[row].hstack([column.alias(f"next_{column.name}") for column in following])
    origin = lookup(collapsed.members["origin"], "member")
    within = sample.select(origin, "spacing", pairs=COUNT - 1)
    between = sample.filter(pl.col("member") == pl.col("next_member")).select(
        origin, spacing=pl.col("next_stamp") - LAST_STAMP, pairs=pl.lit(1, NUMBER)
    )
    counts = pl.concat([within, between]).filter(pl.col("spacing") > 0, pl.col("pairs") > 0)
    spacings: defaultdict[int, Spacings] = defaultdict(Counter)
    together: Spacings = Counter()
    for index, spacing, pairs in counts.group_by("origin", "spacing").sum().iter_rows():
        spacings[index][spacing] = pairs * stride
        together[spacing] += pairs
    return spacings, together
