import pytest

import gapbatch
from tests.support.making import DAY, at, bars, empty, evidence, session


def test_a_ledger_row_spans_the_lunch_break():
    assert empty("XHKG", DAY).gaps.collect()["missing_bars_count"].to_list() == [330]


def first_seen(as_of, rows=None, **settings):
    result = gapbatch.diagnose(
        bars(session(without=["10:00", "10:01"])),
        calendar="XNYS",
        as_of=at(as_of),
        evidence=rows,
        assume="no-halts",
        **settings,
    )
    return result.gaps.collect().row(0, named=True)


def test_a_first_seen_row_has_exactly_these_values():
    assert first_seen("10:10") == {
        "venue": "XNYS",
        "feed": "default",
        "instrument": "SPY",
        "bar_size": "1m",
        "session_scope": "regular",
        "session_date": at("10:00").date(),
        "classification": "unknown",
        "hold": None,
        "parent_gap_id": None,
        "gap_start_open_time_ms": 1709650800000,
        "gap_start_open_time_utc": "2024-03-05T15:00:00Z",
        "gap_id": "g78c69215dd4e1918",
        "gap_end_close_time_ms": 1709650920000,
        "gap_end_close_time_utc": "2024-03-05T15:02:00Z",
        "missing_bars_count": 2,
        "reason": "pending_finalization",
        "status": "pending",
        "next_retry_at_ms": 1709651820000,
        "next_retry_at_utc": "2024-03-05T15:17:00Z",
        "attempts": 0,
    }


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        (None, {}, ("pending_finalization", "open", None, "2024-03-05T15:17:00Z")),
        (None, {"confirmed": True}, ("provider_omitted", "open", None, "2024-03-05T15:47:00Z")),
        (
            evidence(("sequence", "gap", "10:00", "10:02")),
            {},
            ("provider_error", "open", None, "2024-03-05T15:47:00Z"),
        ),
        (
            evidence(("halt", "conflicting", "10:00", "10:02")),
            {},
            ("pending_finalization", "open", "quarantined", None),
        ),
    ],
)
def test_states_once_finality_is_due(rows, settings, expected):
    row = first_seen("17:00", rows, **settings)
    assert (row["reason"], row["status"], row["hold"], row["next_retry_at_utc"]) == expected
