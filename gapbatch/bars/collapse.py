"""A chunk's rows collapsed to runs. This is the work that a scan spreads over its workers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Convention, Rows, read_rows
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP, singles
from gapbatch.bars.size import Spacings, commonest
from gapbatch.bars.times import time_role
from gapbatch.bars.validity import digest, is_kind, kind
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.frames import changes, gathered, lookup
from gapbatch.core.schemas import MICROS, NUMBER
from gapbatch.sources import cells, stamps
from gapbatch.sources.sheets import Sheet
from gapbatch.sources.source import Chunk, Origin

_RUNS_AT_ONCE = 1_000_000
_FIRST_ROWS = 1000
_SAMPLED_RUNS_PER_FILE = 500
# Rows are put in order if more than one in this many is out of it.
_TOLERATED_DISORDER = 1000
_AS_THEY_COME = pl.col("stamp", "kind")
_BY_STAMP = _AS_THEY_COME.sort_by("stamp", maintain_order=True)


class Collapsed(NamedTuple):
    """Runs of one calendar, with one spacing and one label."""

    origins: Sequence[Origin]
    calendar: Calendar
    convention: Convention
    # A row for each stretch of one series in one file: its `origin` and its names.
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
            counted = rows.sheet.collect(_quantised(rows.sheet.rows, keys, reading.quantum))
            yield _with_members(_runs_of(counted, keys, reading.quantum), rows), {}
            continue
        top = rows.sheet.collect(rows.sheet.rows.select(*keys, "stamp").head(_FIRST_ROWS))
        spacing = reading.bar_size or _likely_spacing(top, keys)
        take_turns = 2 * top.filter(changes(*keys)).height > top.height
        streamed = _streamed_runs(rows.sheet, keys, spacing, take_turns)
        ordered = (_in_order(runs, keys, spacing) for runs in streamed)
        for runs in gathered(ordered, _RUNS_AT_ONCE // 2):
            yield _respaced(_with_members(runs, rows), spacing, reading.bar_size)


def single_rows(chunk: Chunk, reading: Reading) -> list[Collapsed]:
    """A run for each row, with the `digest` of its values, and when it became `available`."""
    found = []
    for rows in read_rows(chunk, reading):
        values = digest(rows.sheet.headers).alias("digest")
        query = rows.sheet.rows.select(*rows.naming.keys, "stamp", "kind", "available", values)
        runs = rows.sheet.collect(query).with_columns(
            count=pl.lit(1, NUMBER), spacing=pl.lit(1, MICROS)
        )
        found.append(_with_members(runs, rows))
    return found


def _likely_spacing(top: pl.DataFrame, keys: Sequence[str]) -> int:
    """A guess from the first rows, which only saves work: the runs are mended if it is wrong."""
    steps = top.select(STAMP.diff().abs().over(keys)).to_series()
    spacings = Counter(steps.filter((steps > 0) & (steps < clock.DAY)))
    usual = commonest(spacings) if spacings else 0
    return usual if 4 * spacings[usual] > top.height else clock.MINUTE


def _streamed_runs(
    sheet: Sheet, keys: Sequence[str], spacing: int, take_turns: bool
) -> Iterator[pl.DataFrame]:
    """Rows collapse as they stream by, unless the series take turns, as they do in time order."""
    if not take_turns:
        return sheet.batches(_runs(sheet.rows, keys, spacing), _RUNS_AT_ONCE)
    batches = sheet.batches(sheet.rows.select(*keys, "stamp", "kind"), _RUNS_AT_ONCE)
    return (_regrouped(rows, keys, spacing, _AS_THEY_COME) for rows in batches)


def _regrouped(
    rows: pl.DataFrame, keys: Sequence[str], spacing: int, ordered: pl.Expr
) -> pl.DataFrame:
    """The runs of single rows, once each series' are brought together."""
    series = rows.group_by(keys, maintain_order=True).agg(ordered)
    together = series["stamp", "kind"].with_row_index("series").explode("stamp", "kind")
    runs = _runs_of(together, ["series"], spacing)
    return series[keys][runs["series"]].hstack(runs.drop("series"))


def _respaced(
    collapsed: Collapsed, spacing: int, bar_size: int | None
) -> tuple[Collapsed, dict[int, Spacings]]:
    spacings = _spacings(collapsed)
    together: Spacings = Counter()
    for counts in spacings.values():
        together.update(counts)
    usual = bar_size or (commonest(together) if together else spacing)
    if usual != spacing and usual < clock.DAY:
        collapsed = collapsed._replace(runs=_runs_of(singles(collapsed.runs), ["member"], usual))
    return collapsed, spacings


def _runs_of(rows: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    return _runs(rows.lazy(), keys, spacing).collect(engine="in-memory").rechunk()


def _runs(rows: pl.LazyFrame, keys: Sequence[str], spacing: int) -> pl.LazyFrame:
    """Keep the rows at which a run starts. Each lasts until the next, the last to an empty row."""
    columns = rows.select(*keys, "stamp", "kind")
    closed = pl.concat(
        [columns, pl.LazyFrame({"stamp": [None]}, {"stamp": MICROS})], how="diagonal"
    )
    starts = changes(*keys, "kind") | STAMP.diff().ne_missing(spacing)
    row = pl.col("row").cast(NUMBER)
    return (
        closed.with_row_index("row")
        .filter(starts)
        .select(pl.exclude("row"), count=row.shift(-1) - row, spacing=pl.lit(spacing, MICROS))
        .drop_nulls("count")
    )


def _in_order(runs: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    """Sort each series' rows, where they are scattered or run backwards."""
    tolerated = int(runs["count"].sum()) // _TOLERATED_DISORDER
    opens = runs.select(changes(*keys)).to_series()
    stretches, stamp = runs[keys].filter(opens), runs["stamp"]
    backwards = ((stamp[1:] < stamp[:-1]) & ~opens[1:]).sum()
    if max(backwards, stretches.height - stretches.n_unique()) <= tolerated:
        return runs
    return _regrouped(singles(runs), keys, spacing, _BY_STAMP)


def _quantised(trades: pl.LazyFrame, keys: Sequence[str], quantum: int) -> pl.LazyFrame:
    """One row for each series, kind of trade and quantum of time, in that order."""
    on_the_dot = STAMP % quantum == 0
    kinds = (
        pl.when(on_the_dot & is_kind("traded")).then(kind("traded_on_the_dot"))
        .when(on_the_dot & is_kind("quiet")).then(kind("quiet_on_the_dot"))
        .otherwise("kind")
    )  # fmt: skip
    rows = trades.select(*keys, STAMP // quantum * quantum, kind=kinds).unique(maintain_order=True)
    return rows.group_by(*keys, "kind", maintain_order=True).agg(STAMP.sort()).explode("stamp")


def _with_members(runs: pl.DataFrame, rows: Rows) -> Collapsed:
    """Number the runs by their series and file, refuse bad rows, and drop any that don't count."""
    keys = rows.naming.keys
    opens = runs.select(changes(*keys)).to_series()
    members = rows.naming.named(runs[keys].filter(opens))
    stamp = runs["stamp"]
    extremes = pl.Series([stamp.min(), stamp.max()], dtype=MICROS).drop_nulls()
    if members["instrument"].has_nulls() or stamp.has_nulls() or not _are_plausible(extremes).all():
        _refuse_bad_row(rows)
    withheld = set(runs["origin"].filter(runs["kind"] == "withheld").unique())
    counted = runs.drop(keys).hstack([(opens.cum_sum() - 1).alias("member")])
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
        cells.require(_are_plausible(instants), instants, stamps.FIX)
    with sheet.blaming("instrument"):
        names = rows.naming.named(sheet.collect(sheet.rows.select(rows.naming.keys)))["instrument"]
        cells.require(names.is_not_null(), names, "name the row's instrument.")


def _spacings(collapsed: Collapsed) -> dict[int, Spacings]:
    """How often each distance parts a series' stamps, by origin. Many runs are sampled."""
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
    spacings: dict[int, Spacings] = {}
    for index, spacing, pairs in counts.group_by("origin", "spacing").sum().iter_rows():
        spacings.setdefault(index, Counter())[spacing] = pairs * stride
    return spacings
