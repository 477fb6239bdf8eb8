import polars as pl

from tests.support.holed_day import HOLED, xnys
from tests.support.making import bars, counts, evidence, session, stamps, totals


def test_flat_bars_during_an_outage_are_present_but_suspect():
    flat = bars(stamps("10:00", "10:05"), open=9.0, high=9.0, close=9.0, volume=0)
    settings = {"evidence": evidence(("heartbeat", "lost", "10:00", "10:05")), "assume": "no-halts"}
    filled = xnys([HOLED, flat], **settings)
    assert (totals(filled), counts(filled, "anomalies")) == (
        (390, 0),
        {"during_outage": 5, "suspected_filler": 5},
    )
    assert counts(xnys(**settings)) == {"feed_outage": 5}


def test_during_halt_needs_the_whole_slot_and_during_outage_any_overlap():
    rows = evidence(
        ("halt", "active", "11:00:30", "11:03:30"), ("sequence", "gap", "12:00:50", "12:01:20")
    )
    assert counts(xnys(evidence=rows), "anomalies") == {"during_halt": 2, "during_outage": 2}


def test_zero_volume_bars_that_trades_contradict():
    frame = [
        bars(stamps("09:30", "10:00")),
        bars(stamps("10:00", "10:13"), volume=0),
        bars(stamps("10:13", "16:00")),
    ]
    result = xnys(
        frame, trades=pl.DataFrame({"symbol": "SPY", "time": session()}), independent=True
    )
    assert (totals(result), counts(result, "anomalies")) == ((390, 0), {"contradicts_trades": 13})
