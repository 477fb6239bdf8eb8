"""Tables as JSON shows them."""

from typing import Any

import polars as pl

from gapbatch.core import clock
from gapbatch.core.schemas import INSTANT


def json_ready(frame: pl.DataFrame) -> pl.DataFrame:
    times = pl.col(INSTANT).dt.to_string(clock.ISO_FORMAT)
    return frame.with_columns(times, pl.col(pl.Date).cast(pl.String))


def as_json_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return json_ready(frame).to_dicts()
