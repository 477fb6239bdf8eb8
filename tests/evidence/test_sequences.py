"""Sequence logs, against a day whose bars lack 10:00 to 10:05."""

import polars as pl
import pytest

from gapbatch.sources import source
from tests.support.holed_day import statuses, xnys
from tests.support.making import at, session


def packets(*rows):
    times = [at(row[0]) for row in rows]
    return pl.DataFrame(
        {
            "time": times,
            "seq": [r[1] for r in rows],
            "count": [r[2] for r in rows],
            "session": [(*r, "A")[3] for r in rows],
        }
    )


FINE, GAP, BLIND = "continuous", "gap", "unknown"
SEQUENCES = {
    "counts": ([("09:59", 100, 3), ("10:02", 103, 2), ("10:06", 105, 1)], [FINE] * 5),
    "a heartbeat reveals a loss": (
        [("09:59", 99, 1), ("10:01:10", 100, 3), ("10:02:10", 105, 0), ("10:06", 105, 1)],
        [FINE, GAP, GAP, FINE, FINE],
    ),
    "duplicates": (
        [("09:59", 1, 3), ("10:00", 4, 2), ("10:01", 4, 2), ("10:02", 1, 3), ("10:06", 6, 1)],
        [FINE] * 5,
    ),
    "the end of a session": (
        [("09:59", 7, 1), ("10:02", 8, 0xFFFF), ("10:02", 8, 0xFFFF)],
        [FINE] * 2 + [BLIND] * 3,
    ),
    "a reset": (
        [("09:59", 900, 1), ("10:01", 901, 1), ("10:03", 1, 1), ("10:06", 2, 1)],
        [FINE, BLIND, BLIND, FINE, FINE],
    ),
    "a loss after a reset": (
        [("09:59", 900, 1), ("10:00", 1, 1), ("10:01", 2, 1), ("10:02", 9, 1), ("10:06", 10, 1)],
        [FINE, GAP, FINE, FINE, FINE],
    ),
    "a new feed session": (
        [("09:59", 50, 1), ("10:01", 51, 1), ("10:02", 80, 1, "B"), ("10:06", 81, 1, "B")],
        [FINE, BLIND] + [FINE] * 3,
    ),
    "half a retransmission": (
        [("10:00", 1, 1), ("10:01", 4, 1), ("10:03", 2, 1), ("10:06", 5, 1)],
        [GAP] + [FINE] * 4,
    ),
}


@pytest.mark.parametrize("name", SEQUENCES)
@pytest.mark.parametrize("chunk_rows", [2, 1000])
def test_sequence_logs(name, chunk_rows, monkeypatch):
    rows, expected = SEQUENCES[name]
    monkeypatch.setattr(source, "HELD_ROWS", chunk_rows)
    assert statuses(xnys(sequences=packets(*rows)), "sequence_status") == expected


def test_a_retransmission_supersedes_its_gap_from_when_it_arrived():
    log = packets(
        ("10:00", 1, 1), ("10:01", 4, 1), ("10:06", 5, 1), ("10:30", 2, 2), ("10:40", 6, 1)
    )
    before, after = (xnys(sequences=log, as_of=at(time)) for time in ("10:29", "10:30"))
    assert (statuses(before, "sequence_status")[0], statuses(after, "sequence_status")[0]) == (
        GAP,
        FINE,
    )
    assert statuses(before, "feed_session")[0] == "A"


def test_two_captures_of_one_channel_fill_each_other_s_holes():
    line = pl.DataFrame({"time": session(), "seq": range(1, 391)})
    lines = [line.filter(pl.col("seq") != lost) for lost in (32, 34)]
    assert statuses(xnys(sequences=lines), "sequence_status") == [FINE] * 5


def test_a_restart_whose_first_packet_is_lost_hides_no_later_loss():
    log = packets(
        ("09:50", 900, 1), ("09:55", 2, 1), ("10:01", 3, 1), ("10:02", 9, 1), ("10:06", 10, 1)
    )
    assert statuses(xnys(sequences=log), "sequence_status") == [FINE, GAP, FINE, FINE, FINE]
