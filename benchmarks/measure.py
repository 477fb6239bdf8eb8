"""Timing a whole process."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

GAPBATCH = (sys.executable, "-m", "gapbatch")
_STOPWATCH = (sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"))
# gapbatch asks Python for the number of cores. polars and Arrow read these variables as they load.
_WITH_CORES = """\
import os, runpy
os.cpu_count = lambda: {0}
os.environ.update(POLARS_MAX_THREADS="{0}", OMP_NUM_THREADS="{0}")
runpy.run_module("gapbatch", run_name="__main__")
"""


class Failed(Exception):
    """A command failed or gave a wrong answer, so its time means nothing."""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def gapbatch_with_threads(threads: int) -> tuple[str, ...]:
    """The command, with the threads that it would start on a machine with so many cores."""
    return sys.executable, "-c", _WITH_CORES.format(threads)


def measure(command: Sequence[object], folder: Path) -> Measured:
    """Run a command in a folder. Its first word is the full path of a program."""
    words = list(map(str, command))
    done = subprocess.run(
        [*_STOPWATCH, *words], cwd=folder, env=_environment(), capture_output=True, text=True
    )
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    if done.returncode:
        raise Failed(f"{shlex.join(words)} exited {done.returncode}.\n{output}{done.stderr}")
    seconds, megabytes = map(float, figures.split())
    return Measured(seconds, megabytes, output)


def _environment() -> dict[str, str]:
    """The command runs in another folder, where a relative PYTHONPATH would mean something else."""
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    absolute = os.pathsep.join(str(Path(entry).resolve()) for entry in entries)
    return {**os.environ, "PYTHONPATH": absolute}
