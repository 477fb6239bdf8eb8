import random

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from tests.support.holed_day import INDEPENDENT, SECOND, ticks, xnys
from tests.support.making import ASSUMED, DAY, MINUTE, at, bars, evidence, runs, session, stamps


def test_an_assumption_is_named_and_yields_to_any_source():
    result = xnys(evidence=evidence(("heartbeat", "lost", "10:00", "10:01")), **ASSUMED)
    assert runs(result, "heartbeat_status") == [
        ("10:00", 1, "feed_outage", "lost"),
        ("10:01", 4, "unknown", "healthy"),
    ]
    last = result.diagnoses.collect().row(1, named=True)
    assert last["evidence_ids"][2:] == ["assume:no-halts", "assume:healthy-transport"]
    assert last["warnings"] == [
        "Assumed, not observed: no-halts.",
        "Assumed, not observed: healthy-transport.",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("halt", "paused", "10:00", "10:01")], "column 'status', data row 1: found 'paused'"),
        ([("halts", "active", "10:00", "10:01")], "column 'layer'"),
        ([("halt", "inactive", "10:00", None)], "only active, lost, gap may lack one"),
        ([("halt", "active", "10:01", "10:00")], "not before the start"),
        ([("halt", "active", "10:00", "10:01", {"source": " "})], "column 'source'"),
        ([("activity", "trades", "10:00", "10:01", {"independent": "yes"})], "true or false"),
        ([("halt", "active", "10:00", "10:01", {"supersedes": "e0"})], "withdraws itself"),
        (
            [
                ("halt", "active", "10:00", "10:01"),
                ("halt", "active", "11:00", "11:01", {"evidence_id": "e0"}),
            ],
            "two different rows",
        ),
    ],
)
def test_bad_evidence_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        xnys(evidence=evidence(*rows))


@pytest.mark.parametrize("seed", range(25))
def test_a_cutoff_equals_deleting_everything_later(seed):
    rng = random.Random(seed)
    calendar, size = rng.choice(["XNYS", "24/7"]), rng.choice([5, 60]) * MINUTE
    days = [DAY, "2024-03-06"]

    def moments(count):
        return sorted(
            at(f"{rng.choice(days)} 09:20") + rng.randrange(410 * 60) * SECOND for _ in range(count)
        )

    def some_bars(every):
        opens = "09:30" if calendar == "XNYS" else "09:00"
        slots = [when for day in days for when in stamps(f"{day} {opens}", f"{day} 16:00", every)]
        frame = pl.concat(
            bars([when for when in slots if rng.random() < 0.7], symbol) for symbol in "AB"
        )
        closes = (
            pl.col("timestamp").dt.replace(hour=21, minute=0)
            if calendar == "XNYS"
            else pl.col("timestamp") + every
        )
        return frame.with_columns(known=pl.min_horizontal(pl.col("timestamp") + every, closes))

    def log(count, **columns):
        return pl.DataFrame({"timestamp": moments(count), **columns}).with_columns(
            known="timestamp"
        )

    numbers = [n - rng.choice([0] * 20 + [1, 3]) for n in range(5, 300) if rng.random() < 0.95]
    halts = log(6, symbol=rng.choices("ABC", k=6)).rename({"timestamp": "start"})
    sources = {
        "bars": some_bars(size),
        "reference_bars": some_bars(size),
        "trades": log(200, symbol=rng.choices("ABC", k=200)),
        "heartbeats": log(600),
        "sequences": log(len(numbers), seq=numbers),
        "halts": halts.with_columns(
            end=pl.col("start")
            + pl.Series([rng.choice([20, 200, 2000]) * MINUTE for _ in range(6)])
        ),
        "evidence": log(
            4,
            evidence_id=list("wxyz"),
            source="s",
            layer="halt",
            status="active",
            start=moments(4),
            end=None,
        ).rename({"timestamp": "available_at"}),
    }
    (cutoff,) = moments(1)
    earlier = {name: rows.filter(pl.col("known") <= cutoff) for name, rows in sources.items()}
    earlier["halts"] = earlier["halts"].with_columns(
        end=pl.when(pl.col("end") <= cutoff).then("end")
    )
    settings = {
        "calendar": calendar,
        "as_of": cutoff,
        "start": days[0],
        "end": days[1],
        "instrument": ["A", "B"],
        "bar_size": size,
    }
    settings |= {
        "heartbeat_timeout": "6m",
        "independent": True,
        "label": "open",
        "anchor": "session",
    }
    full, cut = (gapbatch.diagnose(**inputs, **settings) for inputs in (sources, earlier))
    for table in ("diagnoses", "coverage", "anomalies", "gaps", "evidence", "incidents"):
        assert full.table(table).collect().equals(cut.table(table).collect())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trades": ticks().drop("size"), "min_trade_size": 100}, "no 'size' column"),
        ({"trades": ticks().drop("conditions"), "trade_rules": "alpaca"}, "no 'conditions' column"),
        (
            {"trades": ticks(("10:01", 5, "I")), "trade_rules": "polygon"},
            "no rules of gapbatch's fit",
        ),
        ({"trades": ticks(("10:01", 5, "Odd lot"))}, "no rules of gapbatch's fit"),
        ({"trades": pl.DataFrame({"time": session(), "bid": 1.0})}, "quotes prove none"),
        ({"heartbeats": pl.DataFrame({"time": session()})}, "add --heartbeat-timeout"),
        (
            {"sequences": pl.DataFrame({"time": session(), "seq": range(0, 34 * 390, 34)})},
            "whole channel",
        ),
        (
            {"trades": ticks().drop("symbol"), "fail_on": "inactive", "end": DAY, **INDEPENDENT},
            "could never fail",
        ),
    ],
)
def test_a_source_that_would_be_misread_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        xnys(**settings)
