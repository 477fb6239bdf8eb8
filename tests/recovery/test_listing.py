"""`gaps list` starts with the rows that are worth acting on."""

import pytest

from tests.support.making import bars, counts, session, stamps
from tests.support.nightly import later

THIN_HOLES = ["09:50", "10:50", "11:50", "12:50", "13:50", "14:20", "14:50", "15:50"]


@pytest.fixture
def listed(project, run_cli):
    """THIN's gaps are held. SPY has a short gap, then a loss of 10 bars, then one of 40."""
    lost = {*stamps("10:00", "10:01"), *stamps("11:00", "11:10"), *stamps("13:00", "13:40")}
    spy = bars([time for time in session() if time not in lost])
    project.write("night", spy, bars(session(without=THIN_HOLES), "THIN"))
    project.run()

    def listed(*flags):
        rows = run_cli("gaps", "list", "--json", "--as-of", later(1), *flags).json
        return [(row["instrument"], row["missing_bars_count"], row["hold"]) for row in rows]

    return listed


ACTIVE = [("SPY", 40, None), ("SPY", 10, None), ("SPY", 1, None)]
HELD = [("THIN", 1, "policy")] * 8


def test_the_largest_loss_comes_first_and_held_rows_last(listed):
    assert listed() == ACTIVE + HELD


def test_held_rows_are_not_open(listed, project):
    assert (listed("--status", "open"), listed("--status", "held")) == (ACTIVE, HELD)
    assert counts(project.store, "gaps") == {"open": 3, "held": 8}


def test_json_written_in_pieces_is_one_array(listed, monkeypatch):
    monkeypatch.setattr("gapbatch.views.ledger._JSON_ROWS", 3)
    assert listed() == ACTIVE + HELD
