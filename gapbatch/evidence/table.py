"""The one evidence table, and reading it."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from gapbatch.core import pieces
from gapbatch.core.schemas import EVIDENCE, INSTANT
from gapbatch.core.vocabulary import LAYERS, OPEN_ENDED_STATUSES
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, read_sheets
from gapbatch.sources.source import Source

SCHEMA = pl.Schema(EVIDENCE)
_VOCABULARY = Vocabulary(
    "evidence tables",
    {name: [name.replace("_", " ")] for name in SCHEMA if name != "file"}
    | {"instrument": ["instrument", "symbol|ticker"]},
)
_REQUIRED = ("evidence_id", "source", "layer", "status", "start", "end")
_TIMES = [name for name, kind in SCHEMA.items() if kind == INSTANT]
_TEXTS = [name for name, kind in SCHEMA.items() if kind == pl.String and name != "layer"]
KNOWN_AT = pl.coalesce("available_at", "received_at")


def evidence_rows(frame: pl.DataFrame, **columns: Any) -> pl.DataFrame:
    """Rows of the evidence table; a column that is not given is empty. Text is a literal."""
    given = {n: pl.lit(c) if isinstance(c, str) else c for n, c in columns.items()}
    rows = frame.with_columns(**given)
    cells = (pl.col(n) if n in rows.columns else pl.lit(None) for n in SCHEMA)
    typed = [
        cell.cast(kind).alias(n) for cell, (n, kind) in zip(cells, SCHEMA.items(), strict=True)
    ]
    return (
        rows.with_columns(typed)
        .select(*SCHEMA)
        .with_columns(pl.col("independent").fill_null(False))
    )


def read_table(source: Source, date_order: str | None) -> Iterator[pl.DataFrame]:
    yield SCHEMA.to_frame()
    for sheet in read_sheets([source], _VOCABULARY, _REQUIRED, date_order):
        # Any of a column's times may show how all of them are written.
        times = pl.DataFrame([sheet.instants(name, "UTC") for name in _TIMES if sheet.has(name)])
        for at in range(0, times.height, pieces.PIECE_ROWS):
            some = sheet.with_rows(sheet.rows.slice(at, pieces.PIECE_ROWS))
            yield _validated(some, times.slice(at, pieces.PIECE_ROWS))


def _validated(sheet: Sheet, times: pl.DataFrame) -> pl.DataFrame:
    columns = times.to_dict() | {name: sheet.text(name) for name in _TEXTS if sheet.has(name)}
    layer = sheet.word("layer", [layer.name for layer in LAYERS])
    status = columns["status"].str.to_lowercase()
    for name in ("evidence_id", "source", "start"):
        sheet.require(columns[name].is_not_null(), name, f"give every row its {name}.")
    for known in LAYERS:
        fix = f"in the {known.name} layer, write one of {', '.join(known.statuses)}."
        sheet.require((layer != known.name) | status.is_in(known.statuses), "status", fix)
    open_ended = columns["end"].is_null()
    fix = f"give the row an end; only {', '.join(OPEN_ENDED_STATUSES)} may lack one."
    sheet.require(~open_ended | status.is_in(OPEN_ENDED_STATUSES), "end", fix)
    ordered = open_ended | (columns["end"] >= columns["start"])
    sheet.require(ordered, "end", "give an end that is not before the start.")
    independent = sheet.boolean("independent") & (layer == "activity")
    frame = pl.DataFrame(columns)
    return evidence_rows(
        frame, layer=layer, status=status, independent=independent, file=sheet.file
    )
