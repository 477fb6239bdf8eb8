"""Documents and tables that change a little at each commit, stored as layers.

A layer is whole, or names the layer `under` it and holds only what differs from that. A new layer
takes in those below it that are not much larger, so that few need to be read.
"""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from gapbatch.sources.source import POLARS_FAILURES
from gapbatch.store import parts
from gapbatch.store.objects import Objects, damaged
from gapbatch.store.patches import compact_json, difference, patched

# The suffix of a table's layer that is not whole, so that nothing scans it as if it were.
PARTIAL_TABLE = "layer"
_SMALL_BYTES = 6_000
_MANY_LAYERS = 16
# A Parquet file's own description takes about half as much.
_SMALL_TABLE_BYTES = 8_000
# It numbers a table's rows, so one new row would change all that follow.
_RANK = "rank"


class Layer(NamedTuple):
    key: str
    size: int
    # The whole document or table, as this layer leaves it.
    value: Any


# From the value under a layer to its own.
Apply = Callable[[Any], Any]
# From a layer's bytes to the key of the one under it, and the way to its value.
Decode = Callable[[bytes], tuple[str | None, Apply]]
Encode = Callable[[Layer | None, Any], bytes]


def read_layers(objects: Objects, key: str, decode: Decode | None = None) -> list[Layer]:
    """A layer and those under it, the lowest first."""
    decode = decode or (_decoded_document if key.endswith(".json") else _decoded_table)
    try:
        data = objects.read(key)
        under, apply = decode(data)
    except (OSError, ValueError, *POLARS_FAILURES):
        raise damaged(f"{objects.location}/{key}") from None
    below = read_layers(objects, under, decode) if under else []
    try:
        return [*below, Layer(key, len(data), apply(below[-1].value if below else None))]
    except (LookupError, TypeError, *POLARS_FAILURES):
        raise damaged(f"{objects.location}/{key}") from None


def next_layer(
    below: Sequence[Layer], value: Any, beside: int, encode: Encode | None = None
) -> tuple[bytes, str]:
    """The bytes and suffix of a layer for a new value. Its commit writes `beside` bytes of tables.

    Taking in other layers may cost as much as those tables do, unless the layers have piled up.
    """
    is_table = not isinstance(value, dict)
    encode = encode or (_encoded_table if is_table else _encoded_document)
    if is_table and len(below) == 1 and below[0].size <= _SMALL_TABLE_BYTES:
        below = []
    bases = [None, *below]
    data = encode(bases[-1], value)
    has_piled_up = beside and len(below) >= _MANY_LAYERS
    while (top := bases[-1]) and top.size <= 2 * len(data):
        merged = encode(bases[-2], value)
        if not has_piled_up and len(merged) > max(_SMALL_BYTES, beside, 1.2 * len(data)):
            break
        data = merged
        bases.pop()
    return data, "json" if not is_table else PARTIAL_TABLE if bases[-1] else "parquet"


def _encoded_document(under: Layer | None, document: dict[str, Any]) -> bytes:
    if under is None:
        return compact_json(document)
    return compact_json({"under": under.key} | difference(under.value, document))


def _decoded_document(data: bytes) -> tuple[str | None, Apply]:
    document = json.loads(data)
    if "under" not in document:
        return None, lambda _: document
    return document["under"], lambda old: patched(old, document)


def _encoded_table(under: Layer | None, table: pl.DataFrame) -> bytes:
    """The new rows, and the `runs` of positions that pick the table from the old rows and those."""
    if under is None:
        return parts.encode(table)
    is_ranked = _RANK in table.columns and table.select(_ranks().eq(pl.col(_RANK)).all()).item()
    old, new = (
        rows.with_columns(pl.col([_RANK] if is_ranked else []) * 0) for rows in (under.value, table)
    )
    both = pl.concat([old, new]).select(row=pl.struct(pl.all()).rank("dense"))
    known, wanted = (
        side.with_columns(repeat=pl.int_range(pl.len()).over("row"))
        for side in (both.head(old.height), both.tail(new.height))
    )
    found = wanted.join(known.with_row_index("at"), known.columns, "left", maintain_order="left")
    notes = layer_notes(under.key, found["at"], old.height, is_ranked)
    return parts.encode(new.filter(found["at"].is_null()), notes)


def layer_notes(
    under: str, found: pl.Series, old_height: int, is_ranked: bool = False
) -> dict[str, str]:
    """A layer's metadata, given where the old table has each row. A null is the next new row."""
    at = found.cast(pl.Int32).fill_null(found.is_null().cum_sum().cast(pl.Int32) + (old_height - 1))
    firsts = (at.diff() != 1).fill_null(True).arg_true()
    lengths = firsts.shift(-1, fill_value=len(at)) - firsts
    runs = pl.DataFrame({"at": at.gather(firsts), "len": lengths})
    about = {"under": under, "runs": runs.rows(), "is_ranked": is_ranked}
    return {PARTIAL_TABLE: compact_json(about).decode()}


def positions_of(runs: list[list[int]]) -> pl.Series:
    spans = pl.DataFrame(runs, {"at": pl.UInt32, "len": pl.UInt32}, orient="row")
    each = pl.int_ranges("at", pl.col("at") + pl.col("len"), dtype=pl.UInt32)
    return spans.select(each.explode()).to_series().drop_nulls()


def _ranks() -> pl.Expr:
    return pl.int_range(1, pl.len() + 1)


def _decoded_table(data: bytes) -> tuple[str | None, Apply]:
    rows, about = pl.read_parquet(data), pl.read_parquet_metadata(io.BytesIO(data))
    if PARTIAL_TABLE not in about:
        return None, lambda _: rows
    layer = json.loads(about[PARTIAL_TABLE])

    def apply(old: pl.DataFrame) -> pl.DataFrame:
        table = pl.concat([old, rows])[positions_of(layer["runs"])]
        if layer["is_ranked"]:
            return table.with_columns(_ranks().cast(table.schema[_RANK]).alias(_RANK))
        return table

    return layer["under"], apply
