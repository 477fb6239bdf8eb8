"""Timing a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

GAPBATCH = (sys.executable, "-m", "gapbatch")


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(command: Sequence[object], folder: Path) -> Measured:
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, cwd=folder, text=True
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Measured(time.perf_counter() - began, usage.ru_maxrss / 1024, output)
