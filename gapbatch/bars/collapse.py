"""A chunk's rows collapsed to runs. This is the work that a scan spreads over its workers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import VALUES, Convention, Rows, read_rows
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP, singles
from gapbatch.bars.size import Spacings, commonest
from gapbatch.bars.times import time_role
from gapbatch.bars.validity import is_kind, kind
from gapbatch.calendars.model import Calendar
from gapbatch.core import clock
from gapbatch.core.frames import changes
from gapbatch.core.schemas import MICROS, NAMES, NUMBER
from gapbatch.sources import cells, stamps
from gapbatch.sources.source import Chunk, Origin

_SAMPLED_RUNS_PER_FILE = 500
# Rows are put in order if more than one in this many is out of it.
_TOLERATED_DISORDER = 1000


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


def collapse(chunk: Chunk, reading: Reading) -> list[tuple[Collapsed, dict[int, Spacings]]]:
    """The runs of each calendar's rows, and how far apart each origin's stamps are."""
    return [_collapsed(rows, reading) for rows in read_rows(chunk, reading)]


def single_rows(chunk: Chunk, reading: Reading) -> list[Collapsed]:
    """A run for each row, with its prices and volume, and when it became `available`."""
    found = []
    for rows in read_rows(chunk, reading):
        values = filter(rows.sheet.has, VALUES)
        query = rows.sheet.rows.select(*rows.naming.keys, "stamp", "kind", "available", *values)
        runs = rows.sheet.collect(query).with_columns(
            count=pl.lit(1, NUMBER), spacing=pl.lit(1, MICROS)
        )
        found.append(_with_members(runs, rows))
    return found


def _collapsed(rows: Rows, reading: Reading) -> tuple[Collapsed, dict[int, Spacings]]:
    keys, given = rows.naming.keys, reading.bar_size
    query = rows.sheet.rows.select(*keys, "stamp", "kind")
    if reading.quantum:
        counted = rows.sheet.collect(_quantised(query, keys, reading.quantum))
        return _with_members(_runs(counted.lazy(), keys, reading.quantum).collect(), rows), {}
    # Most files hold minute bars in order, and are collapsed as they stream by. Others are mended
    # afterwards.
    spacing = given or clock.MINUTE
    runs = _in_order(rows.sheet.collect(_runs(query, keys, spacing)), keys, spacing)
    collapsed = _with_members(runs, rows)
    spacings = _spacings(collapsed)
    together = sum(spacings.values(), Counter[int]())
    usual = commonest(together) if together and not given else spacing
    if usual != spacing and usual < clock.DAY:
        respaced = _runs(singles(collapsed.runs).lazy(), ["member"], usual).collect()
        collapsed = collapsed._replace(runs=respaced)
    return collapsed, spacings


def _runs(rows: pl.LazyFrame, keys: Sequence[str], spacing: int) -> pl.LazyFrame:
    """Keep the rows at which a run starts. Each lasts until the next, the last to an empty row."""
    columns = rows.select(*keys, "stamp", "kind")
    closed = pl.concat([columns, columns.collect_schema().to_frame().clear(1).lazy()])
    starts = changes(*keys, "kind") | STAMP.diff().ne_missing(spacing)
    row = pl.col("row").cast(NUMBER)
    return (
        closed.with_row_index("row")
        .filter(starts)
        .select(pl.exclude("row"), count=row.shift(-1) - row, spacing=pl.lit(spacing, MICROS))
        .drop_nulls("count")
    )


def _in_order(runs: pl.DataFrame, keys: Sequence[str], spacing: int) -> pl.DataFrame:
    """Bring each series' rows together, then sort them, where that makes longer runs."""
    tolerated = int(runs["count"].sum()) // _TOLERATED_DISORDER

    def again(*columns: pl.Expr) -> pl.DataFrame:
        series = singles(runs).group_by(keys, maintain_order=True).agg(columns)
        return _runs(series.lazy().explode("stamp", "kind"), keys, spacing).collect()

    stretches = runs.head(100 * tolerated + _TOLERATED_DISORDER).select(keys).filter(changes(*keys))
    if stretches.height - stretches.n_unique() > tolerated:
        runs = again(pl.col("stamp", "kind"))
    if runs.select(((STAMP.diff() < 0) & ~changes(*keys)).sum()).item() > tolerated:
        runs = again(pl.col("stamp", "kind").sort_by("stamp", maintain_order=True))
    return runs


def _quantised(trades: pl.LazyFrame, keys: Sequence[str], quantum: int) -> pl.LazyFrame:
    """One row for each series, kind of trade and quantum of time, in that order."""
    on_the_dot = STAMP % quantum == 0
    kinds = (
        pl.when(on_the_dot & is_kind("traded")).then(kind("traded_on_the_dot"))
        .when(on_the_dot & is_kind("quiet")).then(kind("quiet_on_the_dot"))
        .otherwise("kind")
    )  # fmt: skip
    rows = trades.with_columns(STAMP // quantum * quantum, kind=kinds).unique(maintain_order=True)
    return rows.group_by(*keys, "kind", maintain_order=True).agg(STAMP.sort()).explode("stamp")


def _with_members(runs: pl.DataFrame, rows: Rows) -> Collapsed:
    """Number the runs by their series and file, refuse bad rows, and drop any that don't count."""
    keys = rows.naming.keys
    opens = runs.select(changes(*keys)).to_series()
    members = rows.naming.named(runs.select(keys).filter(opens))
    if members["instrument"].has_nulls() or not _are_plausible(runs["stamp"]).all():
        _refuse_bad_row(rows)
    withheld = set(runs["origin"].filter(runs["kind"] == "withheld").unique())
    numbered = runs.drop(keys).with_columns(member=opens.cum_sum().cast(NUMBER) - 1)
    return Collapsed(
        rows.sheet.origins,
        rows.calendar,
        rows.convention,
        members.select("origin", *NAMES),
        numbered.filter(~is_kind("void", "withheld")),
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
    following = runs.select(next_member="member", next_stamp="stamp").shift(-1)
    sample = runs.hstack(following).gather_every(stride)
    origin = pl.lit(collapsed.members["origin"]).gather("member")
    within = sample.select(origin, "spacing", pairs=COUNT - 1)
    between = sample.filter(pl.col("member") == pl.col("next_member")).select(
        origin, spacing=pl.col("next_stamp") - LAST_STAMP, pairs=pl.lit(1, NUMBER)
    )
    counts = pl.concat([within, between]).filter(pl.col("spacing") > 0, pl.col("pairs") > 0)
    spacings: dict[int, Spacings] = {}
    for index, spacing, pairs in counts.group_by("origin", "spacing").sum().iter_rows():
        spacings.setdefault(index, Counter())[spacing] = pairs * stride
    return spacings
