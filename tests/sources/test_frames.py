import polars as pl
import pytest

from tests.support.making import HOLED, naive, runs, xnys


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.lazy(),
        lambda frame: frame.to_arrow(),
        lambda frame: frame.to_pandas(),
        lambda frame: frame.to_pandas().set_index("timestamp"),
        lambda frame: frame.to_pandas().set_index(["symbol", "timestamp"]),
        lambda frame: frame.drop("symbol").to_pandas().set_index("timestamp").rename_axis(None),
        lambda frame: frame.with_columns(
            pl.col("symbol").cast(pl.Categorical), pl.col("close").cast(pl.Float32)
        ),
        lambda frame: frame.with_columns(
            pl.col("timestamp").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns")
        ),
        lambda frame: frame.select("timestamp"),
        lambda frame: [frame[:100], frame[100:]],
        naive,
    ],
)
def test_frames_of_any_kind(convert):
    assert runs(xnys(convert(HOLED))) == [("10:00", 2, "unknown"), ("15:59", 1, "unknown")]
