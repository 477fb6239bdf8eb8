"""A ledger of any length as text, piece by piece."""

from collections.abc import Iterator

import polars as pl

from gapbatch.core.json_rows import as_json_rows, json_ready
from gapbatch.recovery.listing import Listing
from gapbatch.store.saving import csv_text
from gapbatch.views.nightly import LEDGER_COLUMNS
from gapbatch.views.text import table_lines

_SHOWN_ROWS = 1000
# Their text stays in the processor's cache while it is copied and encoded.
_JSON_ROWS = 2000


def ledger_texts(listing: Listing, form: str) -> Iterator[str]:
    """`form` is "text", which shows only the first rows; or "json" or "csv"."""
    return {"text": _table, "json": _json, "csv": _csv}[form](listing)


def _table(listing: Listing) -> Iterator[str]:
    shown = pl.DataFrame()
    for rows in listing.batches():
        shown = pl.concat([shown, rows.select(LEDGER_COLUMNS).head(_SHOWN_ROWS - shown.height)])
        if shown.height == _SHOWN_ROWS:
            break
    cells = [list(row.values()) for row in as_json_rows(shown)]
    yield "\n".join(table_lines([LEDGER_COLUMNS, *cells], "")) if cells else "No such gaps."
    if shown.height == _SHOWN_ROWS and (more := listing.count() - _SHOWN_ROWS):
        yield f"\nand {more:,} more; --json prints them all."
    yield "\n"


def _json(listing: Listing) -> Iterator[str]:
    opening = "["
    for rows in listing.batches():
        for some in json_ready(rows).iter_slices(_JSON_ROWS):
            yield opening
            # Lines are written on all cores, and an array on one.
            yield some.write_ndjson()[:-1].replace("\n", ",")
            opening = ","
    yield "[]\n" if opening == "[" else "]\n"


def _csv(listing: Listing) -> Iterator[str]:
    for number, rows in enumerate(listing.batches()):
        yield csv_text(rows).partition("\n")[2] if number else csv_text(rows)
