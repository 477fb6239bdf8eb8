"""What each file of a chunk holds, in brief: its stamps' span, its instruments, and a sample."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from gapbatch.bars.collapse import Collapsed, collapse
from gapbatch.bars.reading import Reading
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP, cut_at_midnight
from gapbatch.bars.size import Spacings
from gapbatch.bars.validity import is_kind
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.frames import lookup
from gapbatch.sources.source import Chunk

FEW_INSTRUMENTS = 20
_SAMPLED_SERIES = 4


class FileContents(NamedTuple):
    origin: int
    # The first and last stamp; and the same without those at the epoch or in the future.
    first: int
    last: int
    first_real: int
    last_real: int
    middle: int
    # No more than shows that there are more than a few.
    instruments: list[str]
    spacings: Spacings


class Contents(NamedTuple):
    """The runs stay within a day in UTC. The members say `has_volume` and `has_quiet_bars`."""

    collapsed: Collapsed
    # Of the files that have runs.
    files: list[FileContents]
    # The runs of each file's densest series, with their `origin`.
    sample: pl.DataFrame


def read_contents(chunk: Chunk, reading: Reading) -> list[Contents]:
    return [_contents(*outcome, reading.far_future) for outcome in collapse(chunk, reading)]


def _contents(collapsed: Collapsed, spacings: dict[int, Spacings], far_future: int) -> Contents:
    runs = cut_at_midnight(collapsed.runs).set_sorted("member")
    totals = runs.group_by("member").agg(
        first=STAMP.min(),
        last=LAST_STAMP.max(),
        rows=COUNT.sum(),
        runs=pl.len(),
        has_volume=is_kind("traded").any(),
        has_quiet_bars=is_kind("quiet").any(),
    )
    members = collapsed.members.with_row_index("member").cast({"member": runs.schema["member"]})
    members = members.join(totals, "member", "left", maintain_order="left")
    filled = members.drop_nulls("rows").with_columns(reached=pl.col("runs").cum_sum())
    files = filled.group_by("origin", maintain_order=True).agg(
        pl.col("first").min(),
        pl.col("last").max(),
        middle=pl.col("reached").last() - (pl.col("runs").sum() + 1) // 2,
        instruments=pl.col("instrument").unique().head(FEW_INSTRUMENTS + 1),
        densest=pl.col("member").top_k_by(["rows", "member"], _SAMPLED_SERIES),
    )
    with_origin = lookup(members["origin"], "member")
    sample = runs.filter(pl.col("member").is_in(files["densest"].explode().implode()))

    def real_span(origin: int, first: int, last: int) -> tuple[int, int]:
        """Stamps at the epoch or in the future would make a file seem to span every session."""
        if last < far_future and not -DAY <= first < DAY:
            return first, last
        real = runs.filter(with_origin == origin, far_future > STAMP, STAMP.abs() >= DAY)
        ends = real.select(STAMP.min().fill_null(NEVER), last=LAST_STAMP.max().fill_null(ALWAYS))
        return ends.row(0)

    described = files.with_columns(middle=lookup(runs["stamp"], "middle")).drop("densest")
    return Contents(
        collapsed._replace(runs=runs, members=members),
        [
            FileContents(
                origin, first, last, *real_span(origin, first, last), middle, instruments,
                spacings.get(origin, Counter()),
            )
            for origin, first, last, middle, instruments in described.iter_rows()
        ],
        sample.select(with_origin, "stamp", "count", "spacing"),
    )  # fmt: skip
