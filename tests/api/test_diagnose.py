import subprocess
import sys
from datetime import timedelta

import polars as pl

import gapbatch
from tests.support.making import HOLED, bars, counts, evidence, session, xnys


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


def test_progress_is_reported_by_stage():
    stages = []
    xnys(
        HOLED,
        progress=lambda stage, done, total: stages.append(stage),
        reference_bars=bars(session(every=timedelta(minutes=1))),
    )
    assert stages == ["Reading bars", "Reading reference bars", "Diagnosing"]
