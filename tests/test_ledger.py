import sys
from datetime import timedelta

import polars as pl
import pytest
from making import at, bars, evidence, session, stamps
from nightly import EVENING, Project

import gapbatch
from gapbatch import InputError

HOLE = ["10:00", "10:01", "10:02", "10:03", "10:04"]
HOUR = timedelta(hours=1)


def later(hours):
    return at(EVENING) + hours * HOUR


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.night("2024-03-05", HOLE)
    project.run()
    return project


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


def test_a_hole_that_the_provider_never_fills_is_given_up(tmp_path):
    project = Project(tmp_path, calendar="24/7")
    day = bars(stamps("2024-03-05T00:00Z", "2024-03-06T00:00Z", without=["2024-03-05T15:00Z"]))
    project.write("page", day)
    project.run(later(2))
    calls = []

    def same_page_again(request):
        calls.append(request.attempt)
        project.write("page", day)

    for hours in range(3, 12):
        project.store.recover(same_page_again, as_of=later(hours))
    assert calls == [1, 2, 3]
    assert project.ledger("reason", "attempts", "next_retry_at_ms") == [
        ("10:00", 1, "exhausted", "provider_omitted", 3, None)
    ]
    assert project.store.due(as_of=later(12)).is_empty()


def test_the_last_hourly_bar_is_pending_and_then_resolved(tmp_path):
    project = Project(tmp_path)
    project.write("day", bars(session(every=HOUR)[:-1]))
    assert project.run(at("16:05"))["expected"] == 7
    assert project.ledger() == [("15:30", 1, "pending")]
    assert project.run(at("16:20"))["gaps"]["open"] == 1
    project.write("day", bars(session(every=HOUR)))
    project.run(later(13))
    assert project.ledger() == [("15:30", 1, "resolved")]
    assert project.store.at(1).gaps.collect()["status"].to_list() == ["pending"]


def test_declared_maintenance_is_explained_once(tmp_path):
    project = Project(tmp_path, calendar="24/7", evidence=["evidence"])
    project.write(
        "day", bars(stamps("2024-03-05T00:00Z", "2024-03-06T00:00Z", HOUR, ["2024-03-05T15:00Z"]))
    )
    project.write("notice", evidence(("halt", "active", "10:00", "11:00")), folder="evidence")
    assert project.run(later(2))["slots"]["expected_halt"] == 1
    diagnoses = project.store.diagnoses.collect()
    assert not any(project.run(later(3))["slots"].values())
    assert project.store.diagnoses.collect().equals(diagnoses)
    assert project.ledger() == []


def test_a_late_bar_splits_an_exhausted_gap(project):
    project.configure(max_attempts=1)
    project.store.recover(lambda request: "empty", as_of=later(1))
    (parent,) = project.store.gaps.collect()["gap_id"]
    project.write("late", bars([at("10:02")]))
    project.run(later(2))
    assert project.ledger("attempts", "parent_gap_id") == [
        ("10:00", 2, "exhausted", 1, parent),
        ("10:02", 1, "resolved", 1, parent),
        ("10:03", 2, "exhausted", 1, parent),
    ]
    assert project.store.retry(parent, as_of=later(3)) == 2
    assert project.store.due(as_of=later(3))["missing_bars"].to_list() == [4]


def test_a_bar_that_vanishes_again_opens_a_new_generation(project):
    project.store.recover(lambda request: project.night("2024-03-05"), as_of=later(1))
    project.night("2024-03-05", HOLE)
    project.run(later(2))
    assert project.ledger("attempts") == [("10:00", 5, "open", 1), ("10:00", 5, "resolved", 1)]
    assert project.store.gaps.collect()["gap_id"].n_unique() == 2


def test_a_truncated_reply_leaves_the_rest_open(project):
    outcome = project.store.recover(
        lambda r: project.write(r.file_stem, bars([r.start])), as_of=later(1)
    )
    assert outcome["outcomes"] == {"delivered": 1}
    assert project.ledger("attempts") == [("10:00", 1, "resolved", 1), ("10:01", 4, "open", 1)]


def test_an_attempt_is_committed_before_the_fetch_and_a_crash_is_a_failure(project):
    def crash(request):
        assert project.ledger("attempts") == [("10:00", 5, "open", 1)]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        project.store.recover(crash, as_of=later(1))
    assert (
        project.store.ledger(as_of=later(1.5))["blocked_by"].item()
        == "lease: claimed until 2024-03-06T01:00:00Z"
    )
    project.run(later(3))
    assert project.ledger("reason", "attempts") == [("10:00", 5, "open", "provider_error", 1)]


def test_back_off_doubles(project):
    waits = []
    for hours in (1, 2):
        project.store.recover(lambda request: 1 / 0, as_of=later(hours))
        waits.append(project.ledger("reason", "next_retry_at_utc")[0][3:])
    assert waits == [
        ("provider_error", "2024-03-06T00:30:00Z"),
        ("provider_error", "2024-03-06T02:00:00Z"),
    ]


@pytest.mark.parametrize(
    ("policy", "why"),
    [
        ({"active": False}, "job: it is not active"),
        ({"eligible_classes": ["feed_outage"]}, "policy: the class unknown is not eligible"),
        (
            {"eligible_reasons": ["provider_error"]},
            "policy: the reason pending_finalization is not eligible",
        ),
        ({"oldest_date": "2024-03-06"}, "policy: the provider serves nothing before 2024-03-06"),
        ({"oldest_date": "1h"}, "policy: the provider serves nothing before 2024-03-06"),
        ({"start": "2024-03-06"}, "job: it starts on 2024-03-06"),
        ({"finality_delay": "1d"}, "time: not due until 2024-03-06T15:05:00Z"),
    ],
)
def test_each_condition_blocks_recovery_and_is_named(project, run_cli, policy, why):
    project.configure(**policy)
    (gap_id,) = project.store.gaps.collect()["gap_id"]
    assert run_cli("gaps", "due", "--claim", "--as-of", later(5), "--json").json == []
    assert (
        run_cli("gaps", "due", "--why", gap_id, "--as-of", later(5), "--json").json[0]["blocked_by"]
        == why
    )


def test_due_makes_the_fewest_requests_that_fit(tmp_path):
    project = Project(tmp_path, bars_per_request=100, requests_per_run=4, hold_hints=[])
    project.night("2024-03-05", ["09:40", "11:19", "11:21", "15:59"])
    project.write("next", bars(stamps("2024-03-06 09:31", "2024-03-06 13:30")))
    project.run(later(24))
    times = pl.col("start", "end").dt.convert_time_zone("America/New_York").dt.to_string("%d %H:%M")
    assert project.store.due(as_of=later(24)).select(times, "missing_bars").rows() == [
        ("06 13:30", "06 15:10", 100),
        ("06 15:10", "06 16:00", 50),
        ("05 09:40", "05 11:20", 2),
        ("05 15:59", "06 09:31", 2),
    ]
    assert project.store.recover(lambda request: [], as_of=later(24))["outcomes"] == {"empty": 4}
    assert sorted(row[3] for row in project.ledger("attempts")) == [0, 1, 1, 1, 1, 1]


def test_claim_record_and_accept_by_hand(project, run_cli):
    clock = ("--as-of", later(1))
    (gap_id,) = project.store.gaps.collect()["gap_id"]
    assert run_cli("gaps", "record", gap_id, "--outcome", "empty", *clock).status == 2
    assert run_cli("gaps", "due", "--claim", "--json", *clock).json[0]["gap_ids"] == [gap_id]
    project.write("late", bars([at("10:02")]))
    project.run(later(1))
    assert (
        run_cli("gaps", "record", gap_id, "--outcome", "failed", *clock).out
        == "Recorded failed for 3 rows.\n"
    )
    assert run_cli("gaps", "accept", gap_id, "--note", "vendor confirmed", *clock).status == 0
    project.run(later(2), rescan=True)
    rows = run_cli("gaps", "list", "--status", "open", "--json", "--as-of", later(2)).json
    assert [(r["hold"], r["reason"], r["note"]) for r in rows] == [
        ("accepted", "provider_error", "vendor confirmed")
    ] * 2
    assert "no gap 'g123'" in run_cli("gaps", "retry", "g123").err


def test_a_command_gets_names_as_arguments_and_never_a_shell(tmp_path, run_cli):
    script = "import sys; open('asked', 'a').write(repr(sys.argv[1:])); sys.exit(3)"
    project = Project(
        tmp_path, fetch=[sys.executable, "-c", script, "{instrument}", "{start}", "{file_stem}"]
    )
    project.write(
        "day",
        bars(session(without=HOLE), "../$(touch x); y"),
        bars(session(without=["12:00"]), "-rf"),
    )
    project.run()
    assert run_cli("recover", "--dry-run", "--as-of", later(1)).out.startswith(
        "Would make 2 requests"
    )
    assert project.store.history().height == 1
    assert run_cli("recover", "--as-of", later(1), "--json").json["outcomes"] == {
        "empty": 1,
        "failed": 1,
    }
    asked = [
        "../$(touch x); y",
        "2024-03-05T15:00:00Z",
        "%2E%2E%2F%24%28touch%20x%29%3B%20y-20240305T150000-1",
    ]
    assert (tmp_path / "asked").read_text() == repr(asked)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "fetch",
    [
        None,
        "python fetch.py",
        ["no-such-program"],
        "no_module:fetch",
        "os:sep",
        ["echo", "{symbol}"],
    ],
)
def test_a_fetcher_that_cannot_run_costs_no_attempt(project, fetch):
    with pytest.raises(InputError, match="fetch"):
        project.store.recover(fetch, as_of=later(1))
    assert project.ledger("attempts") == [("10:00", 5, "open", 0)]


def test_rows_that_are_no_longer_expected_keep_their_class(project):
    project.configure(instrument=["QQQ"])
    project.run(later(1))
    assert ("10:00", 5, "open", "unknown", "explained") in project.ledger("classification", "hold")


def test_recover_first_looks_for_a_late_file(project):
    project.night("2024-03-05")
    assert project.store.recover(pytest.fail, as_of=later(1))["requests"] == []
    assert project.ledger("attempts") == [("10:00", 5, "resolved", 0)]


def test_a_long_row_is_asked_for_whole_or_left_for_the_next_run(tmp_path):
    project = Project(
        tmp_path, bars_per_request=200, requests_per_run=3, instrument=["A", "B"], bar_size="1m"
    )
    project.run()
    assert project.store.due(as_of=later(1)).select("instrument", "missing_bars").rows() == [
        ("A", 200),
        ("A", 190),
    ]


def test_failed_fetches_can_fail_the_gate(project, run_cli):
    project.configure(fetch=["false"], fail_on=["failed_fetch"])
    done = run_cli("recover", "--as-of", later(1))
    assert (done.status, done.out.endswith("Failed: us: failed_fetch: 1, more than 0\n")) == (
        1,
        True,
    )


def test_fetchers_may_be_async_print_or_exit(project, capsys):
    async def nothing(request):
        print("asking")
        return []

    outcomes = [
        project.store.recover(fetch, as_of=later(n))["outcomes"]
        for n, fetch in ((1, nothing), (2, lambda r: sys.exit(1)))
    ]
    assert (outcomes, capsys.readouterr().out) == ([{"empty": 1}, {"failed": 1}], "")
