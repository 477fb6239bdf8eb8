"""The second pass over one side: its rows with their values, dealt out to the partitions."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from gapbatch.bars.daily import session_opens
from gapbatch.bars.headers import VALUES
from gapbatch.bars.reading import Reading
from gapbatch.bars.rows import Rows, read_rows
from gapbatch.bars.runs import STAMP
from gapbatch.bars.validity import is_kind, kind
from gapbatch.comparison.plan import Plan
from gapbatch.comparison.settings import speaking_of
from gapbatch.comparison.sides import Side
from gapbatch.core.clock import DAY
from gapbatch.core.errors import needing_temporary_room
from gapbatch.core.frames import count_up_to, lookup
from gapbatch.core.repeats import distinct
from gapbatch.core.schemas import NAMES
from gapbatch.sources.source import HELD_ROWS, Chunk

_BATCH_ROWS = 400_000
_MEMORY_BYTES = 16 << 20
_NUMBER = pl.col("number")


class Dealt(NamedTuple):
    """What became of one batch of rows."""

    # Each partition's rows, encoded.
    pieces: dict[int, bytes]
    # For rows beyond the overlap: their `number`, `where`, count, and `first` and `last` stamp.
    uncovered: pl.DataFrame
    misdated: int
    columns: set[str]


class ValueSpool:
    """One side's rows by partition: in memory at first, and then in a temporary file."""

    def __init__(self) -> None:
        self.uncovered: list[pl.DataFrame] = []
        self.misdated = 0
        # The values for which the side has a column.
        self.columns: set[str] = set()
        self.places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES, prefix="gapbatch-")  # noqa: SIM115

    def fill(self, side: Side, plan: Plan) -> None:
        deal = partial(_deal, plan, side.name, side.plausible_span)
        sources = side.inputs.sources["bars"]
        with speaking_of(side.name):
            for dealt in side.scan.read(sources, deal, f"Reading {side.name} values", HELD_ROWS):
                for partition, piece in dealt.pieces.items():
                    self.places[partition].append(self._kept(piece))
                self.uncovered.append(dealt.uncovered)
                self.misdated += dealt.misdated
                self.columns |= dealt.columns

    def _kept(self, piece: bytes) -> tuple[int, int]:
        with needing_temporary_room():
            return self._file.tell(), self._file.write(piece)

    def pieces(self, partition: int) -> list[bytes]:
        found = []
        for offset, length in self.places.get(partition, ()):
            self._file.seek(offset)
            found.append(self._file.read(length))
        return found

    def close(self) -> None:
        self._file.close()


def decoded(pieces: Sequence[bytes]) -> list[pl.DataFrame]:
    return [pl.read_ipc_stream(piece) for piece in pieces]


def _deal(
    plan: Plan, side: str, plausible: tuple[int, int], chunk: Chunk, reading: Reading
) -> list[Dealt]:
    found = []
    for rows in read_rows(chunk, reading):
        sheet = rows.sheet
        columns = [role for role in VALUES if sheet.has(role)]
        query = sheet.rows.filter(~is_kind("void", "withheld")).select(
            *rows.naming.keys,
            "stamp",
            "kind",
            *(["available"] if sheet.has("available_at") else []),
            *(pl.col(role).cast(pl.Float64).fill_nan(None) for role in columns),
        )
        for batch in sheet.batches(query, _BATCH_ROWS):
            dated = batch.filter(STAMP.is_between(*plausible, "left"))
            pieces, uncovered = _dealt_out(_numbered(dated, rows, plan, side), plan)
            found.append(Dealt(pieces, uncovered, batch.height - dated.height, set(columns)))
    return found


def _numbered(batch: pl.DataFrame, rows: Rows, plan: Plan, side: str) -> pl.DataFrame:
    """The rows with their instrument's `number`, and with a stamp that lies in their slot."""
    keys, member = distinct(batch, rows.naming.keys)
    series = rows.naming.named(keys).join(
        plan.series.filter(side=side), NAMES, "left", nulls_equal=True, maintain_order="left"
    )
    batch = batch.drop(rows.naming.keys).with_columns(
        series["number"][member], close_label=rows.convention.label == "close"
    )
    if "volume" in batch.columns and not series["reports_volume"].all():
        # A series that never reports volume has none to compare, and no fillers.
        reports = pl.lit(series["reports_volume"][member])
        batch = batch.with_columns(
            volume=pl.when(reports).then("volume"),
            kind=pl.when(~reports & is_kind("filler")).then(kind("quiet")).otherwise("kind"),
        )
    if plan.specs[side].size == DAY and batch.height:
        opens = session_opens(batch["stamp"], batch["close_label"], rows.calendar)
        batch = batch.with_columns(opens, close_label=False)
    return batch


def _dealt_out(rows: pl.DataFrame, plan: Plan) -> tuple[dict[int, bytes], pl.DataFrame]:
    rows = rows.filter(STAMP.is_between(*plan.window, "left"))
    start, end = (lookup(plan.instruments[edge], _NUMBER) for edge in ("start", "end"))
    is_compared = rows.select(((start <= STAMP) & (STAMP < end)).fill_null(False)).to_series()
    where = pl.when(STAMP < start).then(pl.lit("before")).when(STAMP >= end).then(pl.lit("after"))
    uncovered = (
        rows.filter(~is_compared)
        .with_columns(where=where.otherwise(pl.lit("whole")))
        .group_by("number", "where")
        .agg(rows=pl.len().cast(pl.Int64), first=STAMP.min(), last=STAMP.max())
    )
    period = count_up_to(plan.periods["start"], STAMP).cast(pl.Int64) - 1
    partition = lookup(plan.partitions, period * plan.instruments.height + _NUMBER)
    shares = rows.filter(is_compared).with_columns(partition=partition)
    pieces = {
        number: share.write_ipc_stream(None, compression="lz4").getvalue()
        for (number,), share in shares.partition_by(
            "partition", as_dict=True, include_key=False
        ).items()
    }
    return pieces, uncovered
