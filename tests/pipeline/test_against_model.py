"""Seeded random bars and evidence, against the naive model and against other arrangements."""

import random
from collections import Counter
from datetime import timedelta

import polars as pl
import pytest

import gapbatch
from gapbatch.bars import spool
from gapbatch.batch import partitions
from gapbatch.core.schemas import INSTANT
from tests.support import model
from tests.support.making import STATE_FIELDS, at

INSTRUMENTS = ["A", "B", "NA"]
BAR_TYPES = {
    "symbol": pl.String,
    "timestamp": INSTANT,
    "available_at": INSTANT,
    "volume": pl.Int64,
} | dict.fromkeys(("open", "high", "low", "close"), pl.Float64)
ROW_TYPES = (
    dict.fromkeys(
        ("evidence_id", "source", "layer", "status", "instrument", "supersedes"), pl.String
    )
    | dict.fromkeys(("start", "end", "available_at", "received_at"), INSTANT)
    | {"independent": pl.Boolean}
)


def random_time(rng):
    minutes = rng.choice([rng.randrange(-1, 15) * 30, rng.randrange(-30, 420)])
    return at(f"{rng.choice(list(model.CLOSES))} 09:30") + timedelta(minutes=minutes)


def random_bars(rng, size, damaged):
    rows = []
    for symbol in INSTRUMENTS:
        fill = rng.choice([0.1, 0.5, 0.9])
        for _, start, _, is_open in model.candidate_slots(size):
            while rng.random() < (fill if is_open else 0.03):
                row = {"symbol": symbol, "timestamp": start, "open": 1.0, "high": 2.0, "low": -1.0}
                row |= {"close": 1.5, "volume": rng.choice([0, 5, 5, 5]), "available_at": None}
                faults = [{"close": 9.0}, {"close": 1.25}, {"volume": -1}, {"open": None}]
                faults += [
                    dict.fromkeys(("open", "high", "low", "close")),
                    {"available_at": random_time(rng)},
                ]
                rows.append(row | (rng.choice(faults) if damaged and rng.random() < 0.15 else {}))
                if not damaged or rng.random() < 0.85:
                    break
    return rows


def random_evidence(rng):
    rows = []

    def add(layer, status, start, end, source):
        rows.append(
            {
                "evidence_id": f"e{len(rows)}",
                "source": source,
                "layer": layer,
                "status": status,
                "start": start,
                "end": end,
            }
            | {
                "instrument": rng.choice([None, None, *INSTRUMENTS[:2]])
                if source != "base"
                else None
            }
            | {"independent": layer == "activity" and rng.random() < 0.6}
            | {
                name: random_time(rng) if rng.random() < 0.12 else None
                for name in ("available_at", "received_at")
            }
            | {
                "supersedes": rng.choice(rows)["evidence_id"]
                if len(rows) > 6 and rng.random() < 0.1
                else None
            }
        )

    for layer in ("halt", "heartbeat", "sequence"):
        middle = random_time(rng)
        add(layer, model.LAYERS[layer][0], at("2024-11-27 00:00"), middle, "base")
        add(layer, model.LAYERS[layer][0], middle, at("2024-12-03 00:00"), "base")
    for _ in range(rng.randrange(5, 40)):
        layer = rng.choice(list(model.LAYERS))
        status = rng.choice([*model.LAYERS[layer] * 3, "unknown", "conflicting"])
        start = random_time(rng)
        end = start + timedelta(minutes=rng.choice([0, 7, 30, 45, 60, 200, 3000]))
        open_ended = status in ("active", "lost", "gap") and rng.random() < 0.2
        add(
            layer,
            status,
            start,
            None if open_ended else end,
            rng.choice(["base", "other", "third"]),
        )
    return rows


def random_case(seed):
    rng = random.Random(seed)
    size = timedelta(minutes=rng.choice([30, 60]))
    bars, rows, reference = (
        random_bars(rng, size, True),
        random_evidence(rng),
        random_bars(rng, size, False),
    )
    as_of = rng.choice([at("2024-12-05 00:00"), random_time(rng)])
    settings = {"calendar": "XNYS", "bar_size": size, "instrument": INSTRUMENTS, "as_of": as_of}
    settings |= {"start": "2024-11-27", "end": "2024-12-02", "label": "open", "anchor": "session"}
    settings |= {
        "independent": rng.random() < 0.7,
        "evidence": pl.DataFrame(rows, ROW_TYPES),
        "reference_bars": pl.DataFrame(reference, BAR_TYPES),
    }
    return bars, rows, reference, settings


@pytest.mark.parametrize("seed", range(60))
def test_pipeline_agrees_with_the_naive_model(seed):
    bars, rows, reference, settings = random_case(seed)
    result = gapbatch.diagnose(pl.DataFrame(bars, BAR_TYPES), **settings)
    expected = model.diagnose(
        bars,
        rows,
        reference,
        INSTRUMENTS,
        settings["bar_size"],
        settings["as_of"],
        settings["independent"],
    )
    slots = result.slots().collect()
    found = {
        (slot["instrument"], slot["start"]): ("present",)
        if slot["classification"] == "present"
        else (
            slot["classification"],
            {f: slot[f] for f in STATE_FIELDS},
            {i for i in slot["evidence_ids"] if ":" not in i},
        )
        for slot in slots.iter_rows(named=True)
    }
    assert found == expected
    assert slots.height == len(expected)
    assert +Counter(result.summary()["slots"]) == Counter(answer[0] for answer in expected.values())
    unexplained = slots.filter(
        "expected",
        ~pl.col("classification").is_in(["present", "closed_session", "expected_halt", "inactive"]),
    )
    assert result.gaps.collect()["missing_bars_count"].sum() == unexplained.height


def comparable(result):
    tables = [
        result.table(name).collect() for name in ("diagnoses", "coverage", "gaps", "incidents")
    ]
    # These bars hardly move, so a small file of them may not show that they do. The last test here
    # compares repeated bars across arrangements.
    anomalies = result.summary()["anomalies"] | {"repeated_bar": None}
    return [sorted(table.rows(), key=repr) for table in tables], anomalies


@pytest.mark.parametrize("seed", range(100, 120))
def test_row_order_file_split_and_partition_size_change_nothing(seed, tmp_path, monkeypatch):
    bars, _, _, settings = random_case(seed)
    frame = pl.DataFrame(bars, BAR_TYPES)
    whole = comparable(gapbatch.diagnose(frame, **settings))

    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    for number, part in enumerate(shuffled.iter_slices(17)):
        write = part.write_parquet if number % 2 else part.write_csv
        write(tmp_path / f"{number}.{'parquet' if number % 2 else 'csv'}")
    settings["evidence"] = settings["evidence"].reverse()
    monkeypatch.setitem(partitions.BUDGET, "instrument_days", 1 + seed % 7)
    monkeypatch.setattr(partitions, "SHARDS_FROM", seed % 2 * 5)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    assert comparable(gapbatch.diagnose(tmp_path, **settings)) == whole


def bars_with_hidden_gaps(rng, symbol, size):
    rows, today, bar, copies_to_come = [], None, {}, 0
    for number, (day, start, end, _) in enumerate(model.candidate_slots(size)):
        if day != today or not copies_to_come:
            low = 0.0 if rng.random() < 0.05 else 1.0 + number
            high = low + (low and rng.choice([0, 1, 1]))
            bar = {"symbol": symbol, "open": low, "high": high, "low": low, "close": high}
            bar["volume"] = rng.choice([0, 7, 200, 231, 231])
            copies_to_come = 1 + rng.choice([0, 0, 0, 0, 1, 2, 3, 5, 6, 29, 30])
        today, copies_to_come = day, copies_to_come - 1
        wait = timedelta(seconds=rng.choice([-100, -3, -2, *[1] * 20]))
        row = bar | {"timestamp": start, "available_at": end + wait}
        rows += [row] * rng.choice([0, 2, *[1] * 40])
        if rng.random() < 0.02:
            rows.append(row | {"high": 9000.0 + number, "available_at": end + timedelta(hours=1)})
    return rows


@pytest.mark.parametrize("seed", range(16))
def test_hidden_gaps_agree_with_the_naive_model(seed, tmp_path, monkeypatch):
    rng, size = random.Random(seed), timedelta(minutes=5)
    bars = {symbol: bars_with_hidden_gaps(rng, symbol, size) for symbol in INSTRUMENTS}
    frame = pl.DataFrame([row for rows in bars.values() for row in rows], BAR_TYPES)
    orders = [
        frame,
        frame.sort("timestamp"),
        frame.reverse(),
        frame.sample(fraction=1, shuffle=True, seed=seed),
    ]
    for number, part in enumerate(orders[seed % 4].iter_slices(rng.choice([100, 300, 2000]))):
        part.write_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setitem(partitions.BUDGET, "instrument_days", 1 + seed)
    result = gapbatch.diagnose(tmp_path, calendar="XNYS", bar_size=size, label="open")
    rows = result.anomalies.select("kind", "instrument", "start", "bar_count").collect().rows()
    for kind, expected in (
        ("repeated_bar", model.repeated_bars),
        ("unfinished_bar", model.unfinished_bars),
    ):
        found = [
            (name, start + step * size)
            for k, name, start, count in rows
            if k == kind
            for step in range(count)
        ]
        assert sorted(found) == sorted(
            (name, start) for name in bars for start in expected(bars[name], size)
        )
