"""From the evidence settings to the one table, as it stood at the cutoff."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from gapbatch.core.pieces import Pieces
from gapbatch.evidence.context import Context
from gapbatch.evidence.cutoff import knowable
from gapbatch.evidence.halts import halt_evidence, read_halts
from gapbatch.evidence.heartbeats import heartbeat_evidence, read_heartbeats
from gapbatch.evidence.sequences import read_sequences, sequence_evidence
from gapbatch.evidence.table import read_table
from gapbatch.sources.source import Source


class Extract(NamedTuple):
    """One file boiled down.

    If `withheld`, it holds later rows, so a later run must read it again.
    """

    rows: Pieces
    withheld: bool = False


class Adapter(NamedTuple):
    """For a raw source, whose extracts are short."""

    read: Callable[[Source, Context], tuple[pl.DataFrame, bool]]
    # From the extracts of all the source's files to rows of the evidence table.
    combine: Callable[[pl.DataFrame, Context], pl.DataFrame]


_RAW = {
    "halts": Adapter(lambda source, context: (read_halts(source, context), False), halt_evidence),
    "heartbeats": Adapter(read_heartbeats, heartbeat_evidence),
    "sequences": Adapter(read_sequences, sequence_evidence),
}
ADAPTERS = ("evidence", *_RAW)
# There may be thousands of files, so all but the shortest extracts are compressed.
_HELD_ROWS = 200


def extract(flag: str, source: Source, context: Context) -> Extract:
    if flag not in _RAW:
        return Extract(Pieces.of(read_table(source, context.settings.date_order), _HELD_ROWS))
    rows, withheld = _RAW[flag].read(source, context)
    return Extract(Pieces.of([rows]), withheld)


def evidence_table(extracts: Mapping[str, Pieces], context: Context) -> Pieces:
    tables = [
        Pieces.of([_RAW[flag].combine(rows.collect(), context)]) if flag in _RAW else rows
        for flag, rows in extracts.items()
    ]
    return knowable(tables, context.as_of)
