"""Seeded random histories of a store, with its invariants checked after every step."""

import random
from datetime import timedelta

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from gapbatch.core.vocabulary import LEDGER_CLASSES
from gapbatch.nightly import sessions
from gapbatch.queries import changes
from tests.support.making import at, bars, evidence, session
from tests.support.nightly import Project

SIZE = timedelta(minutes=30)
DAYS = ["2024-11-26", "2024-11-27", "2024-11-29", "2024-12-02"]
SETTINGS = {
    "bar_size": "30m",
    "label": "open",
    "anchor": "session",
    "start": DAYS[0],
    "assume": ["no-halts"],
    "independent": True,
}
MOST_ATTEMPTS = 2


class History:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        policy = {"max_attempts": MOST_ATTEMPTS, "bars_per_request": 9, "requests_per_run": 3}
        self.project = Project(
            folder, evidence=["evidence"], reference_bars=["reference"], **SETTINGS, **policy
        )
        self.now, self.rows, self.attempts, self.granted = at(f"{DAYS[0]} 16:05"), [], {}, {}
        self.first_day = {"A": DAYS[0], "B": DAYS[0], "LATE": DAYS[2]}
        for name in ("evidence", "reference"):
            (folder / name).mkdir()
        self.deliver("A", DAYS[0])
        self.run()

    def some_slots(self, day):
        slots, share = (
            session(day, SIZE, close="13:00" if day == DAYS[2] else "16:00"),
            self.random.choice([0.3, 0.8, 1]),
        )
        return [
            slot for index, slot in enumerate(slots) if not index or self.random.random() < share
        ]

    def deliver(self, symbol=None, day=None):
        """A file arrives or is replaced, so that bars come late, vanish or turn invalid."""
        symbol = symbol or self.random.choice(list(self.first_day))
        day = day or self.random.choice([day for day in DAYS if day >= self.first_day[symbol]])
        broken = bars([at(f"{day} 11:00")], symbol, close=99.0)[: self.random.random() < 0.2]
        self.project.write(f"{symbol}-{day}", bars(self.some_slots(day), symbol), broken)

    def reference(self):
        day = self.random.choice(DAYS)
        self.project.write(
            day,
            bars(self.some_slots(day), "A"),
            bars(self.some_slots(day), "B"),
            folder="reference",
        )

    def observe(self):
        layer, status = self.random.choice(
            [
                ("halt", "active"),
                ("halt", "conflicting"),
                ("heartbeat", "lost"),
                ("heartbeat", "healthy"),
                ("sequence", "continuous"),
            ]
        )
        start = at(f"{self.random.choice(DAYS)} 09:00") + self.random.randrange(12) * SIZE
        end = start + self.random.choice([1, 3, 300]) * SIZE
        open_ended = status in ("active", "lost") and self.random.random() < 0.4
        more = {"evidence_id": f"e{len(self.rows)}", "instrument": self.random.choice([None, "A"])}
        more["available_at"] = self.now + self.random.choice([0, 1, 40]) * SIZE
        more["supersedes"] = (
            self.random.choice(self.rows) if self.rows and self.random.random() < 0.3 else None
        )
        self.rows.append(more["evidence_id"])
        row = (layer, status, start.isoformat(), None if open_ended else end.isoformat(), more)
        self.project.write(more["evidence_id"], evidence(row), folder="evidence")

    def wait(self):
        self.now = min(self.now + self.random.choice([1, 5, 48, 48]) * SIZE, at("2024-12-04 12:00"))

    def run(self):
        self.project.run(self.now)
        folder, store = self.project.folder, self.project.store
        sources = {
            name: list((folder / where).iterdir())
            for name, where in (("evidence", "evidence"), ("reference_bars", "reference"))
        }
        settings = SETTINGS | {"independent": bool(sources["reference_bars"])}
        full = gapbatch.diagnose(
            folder / "bars", calendar="XNYS", end="latest", as_of=self.now, **sources, **settings
        )
        for table in ("diagnoses", "coverage", "anomalies"):
            ours, theirs = (
                sorted(
                    r.table(table).drop("knowledge_time", strict=False).collect().rows(), key=repr
                )
                for r in (store, full)
            )
            assert ours == theirs
        slots = full.slots().filter("expected").collect()
        missing = slots.filter(pl.col("classification").is_in(LEDGER_CLASSES))
        live = self.by_slot(store.gaps.filter(pl.col("status") != "resolved").collect())
        unexplained = live.filter(pl.col("classification").is_in(LEDGER_CLASSES))
        key = ["instrument", "start", "classification"]
        assert sorted(unexplained.select(key).rows()) == sorted(missing.select(key).rows())
        assert live.join(slots.filter(pl.col("classification") == "present"), key[:2]).is_empty()

    def by_slot(self, rows):
        start = pl.from_epoch(pl.col("gap_start_open_time_ms") + pl.col("step") * 1_800_000, "ms")
        steps = rows.with_columns(step=pl.int_ranges("missing_bars_count")).explode("step")
        return steps.with_columns(start=start.cast(pl.Datetime("us", "UTC")))

    def authorised(self):
        rows = self.project.store.ledger(as_of=self.now)
        due = pl.col("next_retry_at_ms") <= self.now.timestamp() * 1000
        return self.slots(rows.filter(pl.col("status") == "open", pl.col("hold").is_null(), due))

    def slots(self, rows):
        """Ids will not do, since a long row is split as it is claimed."""
        return set(self.by_slot(rows).select("instrument", "start").rows())

    def named(self, gap_ids):
        rows = self.project.store.gaps.filter(pl.col("gap_id").is_in(gap_ids)).collect()
        assert rows.height == len(gap_ids)
        return self.slots(rows)

    def claim(self):
        allowed = self.authorised()
        claimed = self.project.store.due(claim=True, as_of=self.now)
        slots = self.named([gap_id for ids in claimed["gap_ids"] for gap_id in ids])
        assert slots <= allowed and claimed.height <= 3
        assert not slots & self.authorised()

    def recover(self):
        # recover scans first, which can open rows that are due at once.
        self.project.run(self.now)
        allowed = self.authorised()

        def fetch(request):
            assert self.named(request.gap_ids) <= allowed
            if self.random.random() < 0.5:
                self.project.write(request.file_stem, bars([request.start], request.instrument))
            return self.random.choice(["delivered", "empty", "failed"])

        outcome = self.project.store.recover(fetch, as_of=self.now)
        assert "AssertionError" not in [request["note"] for request in outcome["requests"]]

    def decide(self):
        store = self.project.store
        live = store.gaps.filter(pl.col("status") != "resolved").collect()
        if live.height:
            row = live[self.random.randrange(live.height)]
            action = self.random.choice(["accept", "retry", "record"])
            if action == "retry":
                for slot in (
                    self.by_slot(store.ledger(row["gap_id"].item(), as_of=self.now))
                    .select("instrument", "start")
                    .iter_rows()
                ):
                    self.granted[slot] = self.granted.get(slot, 0) + 1
            try:
                act = {
                    "accept": store.accept,
                    "retry": store.retry,
                    "record": lambda ids, **clock: store.record_outcome(ids, "empty", **clock),
                }
                act[action](row["gap_id"].item(), as_of=self.now)
            except InputError as error:
                assert action == "record" and "No attempt is open" in str(error)

    def check_ledger(self):
        rows = self.project.store.gaps.collect()
        assert rows["gap_id"].n_unique() == rows.height
        most = self.by_slot(rows).group_by("instrument", "start").agg(pl.col("attempts").max())
        now = {(instrument, start): attempts for instrument, start, attempts in most.iter_rows()}
        assert all(now[slot] >= attempts for slot, attempts in self.attempts.items())
        assert all(
            attempts <= MOST_ATTEMPTS + self.granted.get(slot, 0) for slot, attempts in now.items()
        )
        self.attempts = now


@pytest.mark.parametrize("seed", range(8))
def test_invariants_hold_over_a_random_history(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "BATCH_ROWS", 10 if seed % 2 else 1000)
    monkeypatch.setattr(sessions, "_FEW", 1 if seed % 4 > 1 else 0)
    history = History(tmp_path, seed)
    steps = (
        ["deliver"] * 4
        + ["observe", "wait", "run", "recover"] * 2
        + ["reference", "claim", "decide"]
    )
    for step in [*history.random.choices(steps, k=45), "run"]:
        getattr(history, step)()
        history.check_ledger()
