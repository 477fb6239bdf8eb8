"""Runs come back from the spool as they went in, from memory and from disk."""

import random
import sys

import polars as pl
import psutil
import pytest

from gapbatch import InputError
from gapbatch.bars import spool
from gapbatch.bars.runs import RUNS
from gapbatch.core.clock import DAY, MINUTE
from tests.support.making import HOLED, xnys

FIRST = 19_000 * DAY


def random_runs(rng):
    """Each column is all one value, or spans one of the widths that it may be packed to."""
    count, spans = rng.choice([1, 2, 50]), [1, 2, 256, 257, 65_537, 2**31 - 1]
    series, files, step = rng.choice(spans), rng.choice(spans), rng.choice([MINUTE, 1])
    kinds = rng.choice([["traded"], ["traded", "invalid"]])
    rows = [
        {
            "series": rng.choice([0, series - 1]),
            "stamp": FIRST + rng.randrange(3) * DAY + rng.randrange(1000) * step,
            "count": rng.randrange(1, 300),
            "kind": rng.choice(kinds),
            "file": rng.choice([None, 3]) if files == 2 else rng.randrange(files),
            "spacing": MINUTE,
            "close_label": False,
        }
        for _ in range(count)
    ]
    return pl.DataFrame(rows, RUNS)


def loaded(kept, *wanted):
    pages = kept.pages(FIRST, FIRST + 3 * DAY, *wanted)
    return sorted(pl.concat([RUNS.to_frame(), *pages]).rows(), key=repr)


@pytest.mark.parametrize("memory", [0, spool.MEMORY_BYTES])
def test_any_runs_come_back_whole(memory, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", memory)
    for seed in range(40):
        rng, kept = random.Random(seed), spool.Spool()
        frames = [random_runs(rng) for _ in range(3)]
        for runs in frames:
            kept.add(runs.drop("close_label"), close_label=False)
            kept.flush()
        assert loaded(kept) == sorted(pl.concat(frames).rows(), key=repr)
        kept.close()


@pytest.mark.parametrize(("series", "expected"), [([0, 1, 2], [1]), ([1], [1]), ([2], [])])
def test_only_the_wanted_series_are_unpacked(series, expected):
    runs = pl.DataFrame({"series": series}).with_columns(
        stamp=FIRST, count=1, kind=pl.lit("traded"), file=0, spacing=MINUTE, close_label=False
    )
    kept = spool.Spool()
    kept.add(runs.cast(RUNS).drop("close_label"), close_label=False)
    kept.flush()
    assert [row[0] for row in loaded(kept, pl.Series([False, True, False]))] == expected


def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match="set TMPDIR"):
        xnys(HOLED)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts the bytes that are read.")
def test_loading_a_page_reads_none_of_those_after_it(monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    kept, day = spool.Spool(), pl.DataFrame({"series": range(20_000)})
    for number in range(30):
        runs = day.with_columns(
            stamp=FIRST + number * DAY, count=1, kind=pl.lit("traded"), file=0, spacing=MINUTE
        )
        kept.add(runs.with_columns(close_label=False).cast(RUNS).drop("close_label"), False)
        kept.flush()

    before = psutil.Process().io_counters().read_chars
    (page,) = kept.pages(FIRST + DAY, FIRST + DAY + 1)

    assert page.height == 20_000
    # A page has two bytes for each run.
    assert psutil.Process().io_counters().read_chars - before < 100_000
    kept.close()
