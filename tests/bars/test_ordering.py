import random

import polars as pl
import pytest

from gapbatch.bars import ordering
from gapbatch.core.schemas import WORD


@pytest.mark.parametrize("cells_per_row", [0, 10**6], ids=["grouped", "transposed"])
@pytest.mark.parametrize("seed", range(12))
def test_each_series_comes_together_in_order_and_loses_no_row(seed, cells_per_row, monkeypatch):
    monkeypatch.setattr(ordering, "_CELLS_PER_ROW", cells_per_row)
    rng = random.Random(seed)
    cells = [(name, stamp) for stamp in range(30) for name in "CAB" if rng.random() < 0.8]
    if seed % 3 == 1:
        cells.insert(9, cells[9])
    if seed % 3 == 2:
        rng.shuffle(cells)
    rows = pl.DataFrame(cells, {"instrument": WORD, "stamp": pl.Int64}, orient="row")
    rows = rows.with_columns(origin=0, place=pl.int_range(pl.len()))

    found = ordering.by_series(rows, ["origin", "instrument"])

    assert found["instrument"].rle().struct["value"].to_list() == ["A", "B", "C"]
    for name in "ABC":
        theirs = sorted((stamp, at) for at, (one, stamp) in enumerate(cells) if one == name)
        assert found.filter(instrument=name)["stamp", "place"].rows() == theirs
