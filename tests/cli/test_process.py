"""What the command sets for a process of its own."""

import os
import re
import subprocess
import sys

import polars as pl
import pytest

from benchmarks.measure import gapbatch_with_threads
from tests.support.making import bars, session

POLICY_AFTER_TUNING = """
import os
from gapbatch.cli.process import own_process
with own_process():
    print(os.sched_getscheduler(0))
"""


def test_many_cores_unpack_only_four_files_at_once(tmp_path):
    for number in range(20):
        # Files that are long enough to be streamed.
        symbols = [f"S{number}X{other}" for other in range(100)]
        day = bars(session()).drop("symbol").join(pl.DataFrame({"symbol": symbols}), how="cross")
        day.write_parquet(tmp_path / f"{number}.parquet")
    command = [*gapbatch_with_threads(16), "diagnose", tmp_path, "--calendar", "XNYS"]
    environment = os.environ | {"POLARS_VERBOSE": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert max(map(int, re.findall(r"max_concurrent_scans: (\d+)", done.stderr))) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the batch policy")
@pytest.mark.parametrize(("command", "is_batch"), [("diagnose", True), ("lab", False)])
def test_a_command_that_may_start_a_browser_keeps_its_scheduling_policy(command, is_batch):
    policy = subprocess.check_output([sys.executable, "-c", POLICY_AFTER_TUNING, command])
    assert int(policy) == (os.SCHED_BATCH if is_batch else os.sched_getscheduler(0))
