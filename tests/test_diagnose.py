import json
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest
from making import DAY, at, bars, counts, evidence, naive, runs, session, stamps, totals

import gapbatch
from gapbatch import InputError
from gapbatch.core import clock
from gapbatch.core.datasets import dataset
from gapbatch.core.schemas import TABLES
from gapbatch.core.settings import Settings

HOLED = bars(session(without=["10:00", "10:01", "15:59"]))


def xnys(frame, **settings):
    return gapbatch.diagnose(frame, calendar="XNYS", **settings)


def test_the_day_of_mourning_is_78_closed_slots(run_cli):
    window = ("--start", "2018-12-05", "--end", "2018-12-05")
    summary = run_cli(
        "diagnose",
        "--calendar",
        "XNYS",
        "--bar-size",
        "5m",
        "--instrument",
        "SPY",
        *window,
        "--json",
    ).json
    assert (totals(summary), counts(summary)) == ((0, 0), {"closed_session": 78})
    derived = json.loads(dataset("historical-closure-case.json").read_text())["derivation"]
    closure = gapbatch.demo_closure().diagnoses.select("start", "end", "slot_count").collect()
    assert closure.rows() == [
        (at(derived["start"]), at(derived["end"]), derived["candidate_slots"])
    ]


def test_the_demo_shows_all_eight_classes(run_cli):
    assert gapbatch.demo_day().summary()["slots"] == {
        "present": 111,
        "closed_session": 108,
        "expected_halt": 2,
        "feed_outage": 6,
        "inactive": 4,
        "bar_builder_error": 1,
        "unknown": 1,
        "conflicting_evidence": 1,
    }
    assert "11:20-11:25  ACME" in run_cli("demo").out


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.lazy(),
        lambda frame: frame.to_arrow(),
        lambda frame: frame.to_pandas(),
        lambda frame: frame.to_pandas().set_index("timestamp"),
        lambda frame: frame.to_pandas().set_index(["symbol", "timestamp"]),
        lambda frame: frame.drop("symbol").to_pandas().set_index("timestamp").rename_axis(None),
        lambda frame: frame.with_columns(
            pl.col("symbol").cast(pl.Categorical), pl.col("close").cast(pl.Float32)
        ),
        lambda frame: frame.with_columns(
            pl.col("timestamp").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns")
        ),
        lambda frame: frame.select("timestamp"),
        lambda frame: [frame[:100], frame[100:]],
        naive,
    ],
)
def test_frames_of_any_kind(convert):
    assert runs(xnys(convert(HOLED))) == [("10:00", 2, "unknown"), ("15:59", 1, "unknown")]


def test_folders_globs_and_hive_partitions(tmp_path):
    for symbol in ("BTC%2FUSD", "0700"):
        folder = tmp_path / f"symbol={symbol}" / f"date={DAY}"
        folder.mkdir(parents=True)
        HOLED.drop("symbol").write_parquet(folder / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, f"{tmp_path}/**/*.parquet"):
        assert xnys(source).coverage.select("instrument", "missing").collect().rows() == [
            ("0700", 3),
            ("BTC/USD", 3),
        ]


@pytest.mark.parametrize(
    ("size", "expected"),
    [("1s", 23_400), ("7s", 3343), ("5m", 78), ("65m", 6), ("1h", 7), ("4h", 2), ("1d", 1)],
)
def test_bar_sizes(size, expected):
    every = clock.parse_duration(size)
    days = ("2024-03-08", "2024-03-11")
    times = [stamp for day in days for stamp in session(day, every)]
    result = xnys(bars(times[1:]), start=days[0], end=days[1], bar_size=size, instrument="SPY")
    assert totals(result) == (2 * expected, 1)
    assert xnys(bars(times)).summary()["checked"]["bar_size"] == size


def test_windows_and_the_cutoff():
    assert totals(xnys(HOLED, start=at("10:01"), end=at("11:00"))) == (59, 1)
    assert totals(xnys(HOLED, as_of=at("10:01:59"))) == (31, 1)
    assert totals(xnys(HOLED, end="latest", as_of=at("2024-03-07 15:59"))) == (780, 393)
    assert totals(xnys(HOLED, end="latest", as_of=at("2024-03-07 16:00"))) == (1170, 783)


def test_only_an_inferred_window_has_input_edges():
    part = bars(stamps("10:00", "15:00"))
    assert runs(xnys(part), "hint") == [
        ("09:30", 30, "unknown", "input_edge"),
        ("15:00", 60, "unknown", "input_edge"),
    ]
    assert [run[3] for run in runs(xnys(part, start=DAY, end=DAY), "hint")] == [
        "session_start",
        "session_end",
    ]


@pytest.mark.parametrize(
    ("rows", "state", "anomalies"),
    [
        ([{"volume": 0}], None, {}),
        ([{"open": -3.0, "low": -4.0}], None, {}),
        ([dict.fromkeys(("open", "high", "low", "close"), float("nan"))], "absent", {}),
        ([{"close": 12.0}], "unknown", {"invalid": 1}),
        ([{"high": float("nan")}], "unknown", {"invalid": 1}),
        ([{"high": float("inf")}], "unknown", {"invalid": 1}),
        ([{"volume": -1}], "unknown", {"invalid": 1}),
        ([{"close": 12.0}, {}], None, {"invalid": 1}),
        ([{}, {}, {}], None, {"duplicate": 2}),
        ([{}, {"close": 10.25}], "unknown", {"conflicting_duplicate": 1}),
        ([{"open": 9.0, "high": 9.0, "close": 9.0, "volume": 0}], None, {"suspected_filler": 1}),
    ],
)
def test_bar_states(rows, state, anomalies, tmp_path):
    frame = pl.concat(
        [bars(session(without=["10:00"])), *(bars([at("10:00")], **row) for row in rows)]
    )
    frame.write_parquet(tmp_path / "bars.parquet")
    result = xnys(tmp_path / "bars.parquet")
    assert runs(result, "bar_state") == ([("10:00", 1, "unknown", state)] if state else [])
    assert counts(result, "anomalies") == anomalies


def test_a_later_download_corrects_an_earlier_one_only_when_asked():
    downloads = [bars(session()), bars([at("10:00")], close=10.25)]
    assert totals(xnys(downloads)) == (390, 1)
    corrected = xnys(downloads, duplicates="last")
    assert (totals(corrected), counts(corrected, "anomalies")) == ((390, 0), {"duplicate": 1})


def test_fillers_are_absent_only_when_the_user_says_so():
    flat = {"open": 9.0, "high": 9.0, "close": 9.0}
    frame = pl.concat([HOLED, bars([at("10:00"), at("10:01")], volume=0, **flat)])
    assert (totals(xnys(frame)), totals(xnys(frame, fillers="absent"))) == ((390, 1), (390, 3))
    assert counts(xnys(frame.with_columns(volume=0), fillers="absent"), "anomalies") == {}


def test_off_grid_rows_fill_no_slot():
    result = xnys(pl.concat([HOLED, bars([at("10:00:30")])]))
    assert (totals(result), counts(result, "anomalies")) == ((390, 3), {"off_grid": 1})


@pytest.mark.parametrize("stray", ["1970-01-01T00:00Z", "2099-06-01T15:00Z", "2001-02-03T15:00Z"])
def test_a_stray_stamp_is_an_anomaly_and_stretches_nothing(stray):
    result = xnys(pl.concat([HOLED, bars([at(stray)])]))
    assert (totals(result), counts(result)) == ((390, 3), {"unknown": 3})
    assert result.anomalies.select("start", "kind").collect().rows() == [
        (at(stray), "outside_session")
    ]


def test_feeds_and_venues_stay_apart():
    frame = pl.concat(
        [HOLED.with_columns(feed=pl.lit("a")), bars(session(), feed="b")]
    ).with_columns(venue=pl.lit("ARCX"))
    rows = evidence(("sequence", "gap", "10:00", "10:01", {"feed": "a"}))
    result = xnys(frame, evidence=rows, assume="no-halts")
    assert result.coverage.select("venue", "feed", "missing", "feed_outage").collect().rows() == [
        ("ARCX", "a", 3, 1),
        ("ARCX", "b", 0, 0),
    ]
    assert counts(result, "anomalies") == {}


def test_out_holds_plain_tables_and_every_evidence_id_resolves(tmp_path):
    gapbatch.demo_day(tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text())
    for name, schema in TABLES.items():
        assert pl.read_parquet(f"{tmp_path}/out/{name}/*.parquet").schema == pl.Schema(schema)
        assert pq.read_table(tmp_path / "out" / name).column_names == list(schema)
    result = gapbatch.open(tmp_path / "out")
    cited = set(result.diagnoses.collect()["evidence_ids"].explode())
    assert cited - set(result.evidence.collect()["evidence_id"]) == set(record["sources"])
    assert record["summary"] == result.summary() and record["inputs"]["bars"][0]["size"] > 0


BAD_FILES = {
    "missing.csv": (None, "no data file|No such file"),
    "empty.csv": (b"", "is empty"),
    "cut.parquet": (b"PAR1\x15\x04\x15", "truncated"),
    "cut.csv": (
        b"time,open,high,low,close\n2024-03-05 09:30,1,1,1,1\n2024-03-05 09:31,1,1",
        "data row 2 stops after 3 of 5",
    ),
    "cut.csv.gz": (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x2b\xc9\xcc", "truncated"),
    "people.csv": (b"name,age\nAda,36\n", "no 'timestamp' column.*'name', 'age'"),
    "header.csv": (b"time,close\n", "no bars"),
    "time.csv": (
        b"time,close\n2024-03-05 09:30,1\nsoon,1\n",
        "column 'time', data row 2: found 'soon'",
    ),
    "price.csv": (
        b"time,close\n2024-03-05 09:30,1\n2024-03-05 09:31,#DIV/0!\n",
        "column 'close', data row 2: found '#DIV/0!'",
    ),
    "page.csv": (b"<html><body>429 Too Many Requests</body></html>", "no 'timestamp' column"),
    "wide.csv": ("time,close\n".encode("utf-16"), "UTF-8"),
    "reply.json": (b'{"status": "ERROR", "results": []}', "holds no bars"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_input_gets_one_message_and_leaves_out_whole(name, run_cli, tmp_path):
    HOLED.write_csv("good.csv")
    run_cli("diagnose", "good.csv", "--calendar", "XNYS", "--out", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    content, message = BAD_FILES[name]
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = run_cli("diagnose", name, "--calendar", "XNYS", "--out", "out")
    assert (done.status, done.out, done.err.count("\n"), name in done.err) == (2, "", 2, True)
    assert pl.Series([done.err]).str.contains(f"(?s)({message}).*\nFix: ").item()
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")} == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"calendar": "XNSY"}, "Did you mean.*XNYS"),
        (
            {"start": "2024-03-06", "end": "2024-03-05"},
            "--end 2024-03-05 is before --start 2024-03-06",
        ),
        ({"start": "2024-03-06", "end": "2024-03-05T12:00Z"}, "is before --start"),
        ({"start": "2024-03-06"}, "No bar lies after --start"),
        ({"start": "03/05/2024"}, "--start: found '03/05/2024'"),
        ({"bar_size": "1w"}, "--bar-size"),
        ({"bar_size": "2d"}, "from 1s to 1d"),
        ({"timezone": "America/NewYork"}, "Did you mean America/New_York"),
        ({"lable": "close"}, "Did you mean label"),
        ({"instrument": "SPYY"}, "there are bars of SPY"),
        ({"start": "1901-01-01", "end": "2024-03-05"}, "the limit is 36,600"),
        ({"start": "1990-01-01", "end": "2024-03-05", "bar_size": "1s"}, "steps of 1s; the limit"),
        ({"fail_on": "unknown"}, "needs --end"),
        ({"fail_on": "feed_outage", "end": DAY}, "could never fail"),
        ({"fail_on": "incidents", "end": DAY}, "Did you mean incident"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        gapbatch.diagnose(HOLED, **({"calendar": "XNYS"} | settings))


def test_out_never_deletes_what_gapbatch_did_not_write(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/run.json").write_text("{}")
    with pytest.raises(InputError, match="not a gapbatch result"):
        xnys(HOLED, out=tmp_path / "mine")
    xnys(HOLED, out=tmp_path / "out")
    for name in ("notes.txt", "gaps/mine.txt"):
        (tmp_path / "out" / name).write_text("keep")
    assert xnys(bars(session("2024-03-06")), out=tmp_path / "out").diagnoses.collect().is_empty()
    assert [(tmp_path / "out" / name).read_text() for name in ("notes.txt", "gaps/mine.txt")] == [
        "keep"
    ] * 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "out"]


@pytest.mark.parametrize(
    ("gate", "status"),
    [("unknown", 1), ("unknown:2", 1), ("unknown:3", 0), ("duplicate,incident", 0)],
)
def test_fail_on_sets_the_exit_status(run_cli, gate, status):
    HOLED.write_csv("bars.csv")
    assert (
        run_cli(
            "diagnose", "bars.csv", "--calendar", "XNYS", "--end", DAY, "--fail-on", gate
        ).status
        == status
    )


def test_the_summary_says_what_was_assumed_and_what_is_missing(run_cli):
    naive(HOLED).with_columns(symbol=pl.lit("[red]<img src=x onerror=alert(1)>\x1b[2J")).write_csv(
        "bars.csv"
    )
    done = run_cli("diagnose", "bars.csv", "--calendar", "XNYS")
    assert done.out.startswith("3 of 390 expected bars are missing (0.77%).")
    assert "2024-03-05 10:00-10:02  [red]<img src=x onerror=alert(1)>\\x1b[2J  2" in done.out
    assert "America/New_York, for stamps without one" in done.out and "add --halts" in done.out
    assert done.err == ""


def test_every_setting_is_a_flag(run_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = run_cli("diagnose", "--help").out
    assert [
        name for name in Settings.model_fields if f"--{name.replace('_', '-')} " not in text
    ] == ["bars"]


def test_a_warm_run_imports_no_pandas_and_help_no_polars(tmp_path):
    gapbatch.demo_day()

    def imported(code):
        command = [sys.executable, "-c", f"import sys, gapbatch; {code}; print(*sys.modules)"]
        return set(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        )

    HOLED.write_parquet(tmp_path / "bars.parquet")
    warm = imported(f"gapbatch.demo_day(); gapbatch.diagnose({str(tmp_path)!r}, calendar='XNYS')")
    assert not warm & {"pandas", "exchange_calendars", "typer", "altair"}
    assert not imported("import gapbatch.cli.app") & {"polars", "pyarrow"}


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
def test_classify_keeps_the_order(run_cli, kind):
    fixture = json.loads(dataset("states.json").read_text())
    assert run_cli("classify", dataset("states.json"), "--out", f"states.{kind}").status == 0
    answers = run_cli("classify", f"states.{kind}").json
    assert [(a["classification"], a["evidence_ids"]) for a in answers] == [
        (s["expected_classification"], s["evidence_ids"]) for s in fixture
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("halt_status", "paused"),
        ("bar_state", None),
        ("activity_independent", 1),
        ("activity_independent", "true"),
        ("evidence_ids", []),
    ],
)
def test_classify_names_the_row_and_field(run_cli, tmp_path, field, value):
    states = json.loads(dataset("states.json").read_text())
    states[1][field] = value
    (tmp_path / "states.json").write_text(json.dumps(states))
    done = run_cli("classify", "states.json")
    assert (done.status, f"row 2: field {field!r}" in done.err) == (2, True)
    with pytest.raises(InputError, match=f"column '{field}', data row 1"):
        gapbatch.classify(pl.DataFrame(states[1:2]))


def test_progress_is_reported_by_stage():
    stages = []
    xnys(
        HOLED,
        progress=lambda stage, done, total: stages.append(stage),
        reference_bars=bars(session(every=timedelta(minutes=1))),
    )
    assert stages == ["Reading bars", "Reading reference bars", "Diagnosing"]
