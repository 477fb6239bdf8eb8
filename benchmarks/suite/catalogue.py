"""Every feature, as a command and as a Python call."""

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.suite import states
from benchmarks.suite.market import LAST_NIGHT

Check = Callable[[dict[str, Any]], bool]


class Feature(NamedTuple):
    # Functions of bar_files.py or evidence_files.py. Each one's files are in ../NAME.
    inputs: tuple[str, ...]
    command: str | None
    call: str | None
    state: states.State = states.nothing
    # Python that runs before the clock starts.
    setup: str = ""
    # Whether the command's JSON shows that it did the work that the row claims.
    check: Check | None = None
    note: str = ""


def _found_gaps(summary: dict[str, Any]) -> bool:
    return summary["slots"]["present"] > summary["missing"] > 0


def _diagnosed(sessions: int) -> Check:
    return lambda outcome: outcome["jobs"]["us"]["versioned_sessions"] == sessions


def _recovered(outcome: dict[str, Any]) -> bool:
    outcomes = [request["outcome"] for request in outcome["requests"]]
    return outcomes == ["delivered"] * states.REQUESTS


def _reading(name: str, file: str = "") -> Feature:
    return Feature(
        (name,),
        f"diagnose ../{name}/{file} --calendar XNYS --out result --json",
        f"gapbatch.diagnose('../{name}/{file}', calendar='XNYS', out='result')",
        check=_found_gaps,
    )


def _beside_bars(name: str, flags: str = "", keywords: str = "") -> Feature:
    """By default, the input is named after its setting."""
    flags = flags or f"--{name.replace('_', '-')}"
    return Feature(
        ("parquet", name),
        f"diagnose ../parquet --calendar XNYS --out result --json {flags} ../{name}",
        f"gapbatch.diagnose('../parquet', calendar='XNYS', out='result', "
        f"{keywords or name}='../{name}')",
        check=_found_gaps,
    )


def _frame(library: str) -> Feature:
    setup = f"import {library}; frame = {library}.read_parquet('../parquet')"
    call = "gapbatch.diagnose(frame, calendar='XNYS')"
    return Feature(("parquet",), None, call, setup=setup, note="as one frame")


def _run(name: str, state: states.State, sessions: int, note: str) -> Feature:
    command, call = f"run --json --as-of {LAST_NIGHT}", f"gapbatch.run(as_of='{LAST_NIGHT}')"
    return Feature((name,), command, call, state, check=_diagnosed(sessions), note=note)


def _database(engine: str) -> dict[str, Feature]:
    filled, stored = states.Table(engine), states.Table(engine, with_store=True)
    return {
        engine: Feature(
            ("table_rows",),
            "diagnose {address} --calendar XNYS --out result --json",
            "gapbatch.diagnose({address!r}, calendar='XNYS', out='result')",
            filled,
            check=_found_gaps,
        ),
        f"{engine}_first_run": _run("table_rows", filled, 20, "a job's first run"),
        f"{engine}_next_night": _run("table_rows", stored, 1, "one session is new"),
    }


def _on_result(command: str | None, call: str, setup: str = "") -> Feature:
    setup = f"result = gapbatch.open('result'); {setup}"
    return Feature(("parquet",), command, call, states.result, setup, note="their result")


def _on_store(command: str, call: str) -> Feature:
    inputs, setup = ("parquet", "late_evidence"), "store = gapbatch.open('gapbatch.toml')"
    return Feature(inputs, command, call, states.store_after_evidence, setup, note="their store")


_FILES = ("parquet", "csv", "compressed", "shuffled", "small_files", "small_csv_files")
_FILES += ("one_second", "duplicates", "delta", "json_replies")
_MORNING = "2023-02-14T12:00Z"
FEATURES = {
    "help": Feature((), "--help", None),
    "demo": Feature((), "demo", "gapbatch.demo_day(); gapbatch.demo_closure()"),
    **{name: _reading(name) for name in _FILES},
    "workbook": _reading("workbook", "bars.xlsx"),
    "polars_frame": _frame("polars"),
    "pandas_frame": _frame("pandas"),
    **_database("sqlite"),
    **_database("duckdb"),
    **_database("postgres"),
    **{name: _beside_bars(name) for name in ("daily_bars", "evidence", "trades", "sequences")},
    "reference_bars": _beside_bars(
        "second_vendor", "--independent --reference-bars", "independent=True, reference_bars"
    ),
    "compare": Feature(
        ("parquet", "second_vendor"),
        "compare ../parquet ../second_vendor --calendar XNYS --json",
        "gapbatch.compare('../parquet', '../second_vendor', calendar='XNYS')",
    ),
    "lab": Feature((), "lab --no-open", "gapbatch.write_lab('lab.html')"),
    "calendar_infer": Feature(
        ("parquet",),
        "calendar infer ../parquet --timezone America/New_York --out calendar.toml",
        "gapbatch.infer_calendar('../parquet', timezone='America/New_York', out='calendar.toml')",
    ),
    "calendar_show": Feature(
        (),
        "calendar show XNYS --start 2004-01-01 --end 2023-12-31 --json",
        "gapbatch.calendar_days(gapbatch.load_calendar('XNYS'), '2004-01-01', '2023-12-31')",
        note="20 years",
    ),
    "classify": Feature(
        ("states",),
        "classify ../states/states.parquet --out classes.parquet",
        "gapbatch.classify('../states/states.parquet', out='classes.parquet')",
    ),
    "diagnose_gap": Feature(
        ("states",),
        None,
        "for state in states: gapbatch.diagnose_gap(state)",
        setup="states = pl.read_parquet('../states').to_dicts()",
        note="a call for each",
    ),
    "slots": _on_result(None, "result.slots().group_by('classification').len().collect()"),
    "mask": _on_result(
        None,
        "result.mask(frame, '2m')",
        "frame = pl.read_parquet('../parquet', columns=['ticker', 'time'])",
    ),
    "incidents": _on_result(None, "assert len(result.incidents())"),
    "explain": _on_result(
        "explain result 0.X '2023-01-18 10:00'", "result.explain('0.X', '2023-01-18 10:00')"
    ),
    "plot": _on_result(None, "result.plot().to_json()", "import altair"),
    "report": _on_result("report result", "result.report('report.html')"),
    "first_run": _run("parquet", states.new_job, 20, "a job's first run"),
    "next_night": _run("parquet", states.store_with_new_session, 1, "one session is new"),
    "idle_run": _run("parquet", states.store, 0, "nothing is new"),
    "recover": Feature(
        ("parquet",),
        f"recover --json --as-of {_MORNING}",
        f"store.recover(as_of='{_MORNING}')",
        states.store_with_provider,
        "store = gapbatch.open('gapbatch.toml')",
        _recovered,
        f"{states.REQUESTS} requests to a local command",
    ),
    "gaps_due": _on_store(f"gaps due --json --as-of {_MORNING}", f"store.due(as_of='{_MORNING}')"),
    "gaps_list": _on_store(
        f"gaps list --json --as-of {_MORNING}", f"store.ledger(as_of='{_MORNING}')"
    ),
    "incidents_list": _on_store("incidents list --json", "store.list_incidents()"),
    "store_report": _on_store("report store", "store.report('report.html')"),
    "history": _on_store("history --json", "store.history()"),
    "diff": _on_store("diff --json", "store.diff()"),
    "export": _on_store("export store --out exported", "store.export('exported')"),
    "compact": _on_store("compact --keep 0s", "store.compact(keep='0s')"),
}
