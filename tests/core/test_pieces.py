import random

import polars as pl
import pytest

from gapbatch.core import pieces
from gapbatch.core.pieces import Pieces


@pytest.mark.parametrize("seed", range(10))
def test_a_table_in_pieces_reads_as_the_frame_does(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(pieces, "PIECE_ROWS", rng.randint(1, 9))
    count = rng.randint(1, 60)
    frame = pl.DataFrame({"n": range(count), "word": rng.choices(["a", "b", None], k=count)})
    table = Pieces.of(frame.iter_slices(rng.randint(1, 20)))
    rows = pl.Series(rng.choices(range(count), k=15))
    assert table.collect().equals(frame)
    assert table.gather(rows).equals(frame[rows])
    assert table.gather(rows.clear(), "word").columns == ["word"]
    assert Pieces.of_file(pieces.packed(frame).file()).collect().equals(frame)


def test_a_column_can_be_added_and_left_out():
    table = Pieces.of([pl.DataFrame({"n": [1, 2]})], held_rows=0).with_text("file", "^a.*$")
    assert table.collect().rows() == [(1, "^a.*$"), (2, "^a.*$")]
    assert pl.read_parquet(table.without("n").pieces[0].file()).columns == ["file"]
