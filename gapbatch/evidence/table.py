"""The one evidence table: reading it, and cutting it to what was knowable."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from gapbatch.core.errors import InputError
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


def read_table(source: Source, date_order: str | None) -> pl.DataFrame:
    sheets = read_sheets([source], _VOCABULARY, _REQUIRED, date_order)
    return pl.concat([SCHEMA.to_frame(), *map(_validated, sheets)])


def _validated(sheet: Sheet) -> pl.DataFrame:
    columns = {
        name: sheet.instants(name, "UTC") if kind == INSTANT else sheet.text(name)
        for name, kind in SCHEMA.items()
        if sheet.has(name) and name not in ("layer", "independent")
    }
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


def knowable(tables: Iterable[pl.DataFrame], as_of: int) -> pl.DataFrame:
    """The rows that were knowable at the cutoff and not yet withdrawn, each once, by start."""
    rows = pl.concat([SCHEMA.to_frame(), *tables])
    # Rows are chosen and ordered by their numbers, so that the wide table is copied only once.
    keys = rows.select("evidence_id", "start", "supersedes", "file", row=pl.int_range(pl.len()))
    keys = keys.filter(
        rows.select(KNOWN_AT.le(pl.lit(as_of).cast(INSTANT)).fill_null(True)).to_series()
    )
    if keys["evidence_id"].n_unique() < keys.height:
        _require_copies(rows[keys.filter(pl.col("evidence_id").is_duplicated())["row"]])
        keys = keys.unique("evidence_id", keep="first")
    kept = keys.filter(~pl.col("evidence_id").is_in(_withdrawn(keys).implode()))
    order = kept.select(pl.col("row").sort_by("start", "evidence_id")).to_series()
    return pl.DataFrame(
        [c.head(len(order)) if c.null_count() == len(c) else c.gather(order) for c in rows]
    )


def _require_copies(repeats: pl.DataFrame) -> None:
    """Rows that share an id must be the same row, as where downloads overlap."""
    rows = repeats.unique(
        [name for name in SCHEMA if name != "file"], keep="first", maintain_order=True
    )
    clashes = rows.filter(pl.col("evidence_id").is_duplicated())
    if clashes.height:
        clash = clashes.filter(pl.col("evidence_id") == clashes[0, "evidence_id"])
        raise InputError(
            f"{' and '.join(clash['file'].unique(maintain_order=True)[:2])}: column 'evidence_id': "
            f"{clash[0, 'evidence_id']!r} names two different rows.",
            "give a correction its own id, and put the old id in 'supersedes'.",
        )


def _withdrawn(rows: pl.DataFrame) -> pl.Series:
    """Ids that a knowable row supersedes. A withdrawn correction still withdraws its own target."""
    links = rows.select("evidence_id", "supersedes", "file").drop_nulls("supersedes")
    # Peel off corrections that nothing corrects; whatever remains goes round in a circle.
    looping = links
    while looping.height:
        inner = looping.filter(pl.col("evidence_id").is_in(looping["supersedes"].implode()))
        if inner.height == looping.height:
            raise InputError(
                f"{inner[0, 'file']}: column 'supersedes': {inner[0, 'evidence_id']!r} withdraws "
                "itself, directly or through other rows.",
                "let each correction supersede an earlier row.",
            )
        looping = inner
    return links["supersedes"]
