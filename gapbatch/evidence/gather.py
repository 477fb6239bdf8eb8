"""From the evidence settings to the one table, as it stood at the cutoff."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from gapbatch.evidence.context import Context
from gapbatch.evidence.halts import halt_evidence, read_halts
from gapbatch.evidence.heartbeats import heartbeat_evidence, read_heartbeats
from gapbatch.evidence.sequences import read_sequences, sequence_evidence
from gapbatch.evidence.table import knowable, read_table
from gapbatch.sources.source import Source


class Extract(NamedTuple):
    """One file boiled down.

    If `withheld`, it holds later rows, so a later run must read it again.
    """

    rows: pl.DataFrame
    withheld: bool = False


class Adapter(NamedTuple):
    read: Callable[[Source, Context], tuple[pl.DataFrame, bool]]
    # From the extracts of all the source's files to rows of the evidence table.
    combine: Callable[[pl.DataFrame, Context], pl.DataFrame]


ADAPTERS = {
    "evidence": Adapter(
        lambda source, context: (read_table(source, context.settings.date_order), False),
        lambda rows, _: rows,
    ),
    "halts": Adapter(lambda source, context: (read_halts(source, context), False), halt_evidence),
    "heartbeats": Adapter(read_heartbeats, heartbeat_evidence),
    "sequences": Adapter(read_sequences, sequence_evidence),
}


def extract(flag: str, source: Source, context: Context) -> Extract:
    return Extract(*ADAPTERS[flag].read(source, context))


def evidence_table(extracts: Mapping[str, pl.DataFrame], context: Context) -> pl.DataFrame:
    tables = [ADAPTERS[flag].combine(rows, context) for flag, rows in extracts.items()]
    return knowable(tables, context.as_of)
