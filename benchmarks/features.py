"""Time every feature through the command and through Python, on small and large inputs.

    python -m benchmarks.features [FEATURE]... [--size small]

Command times are whole processes. Python times are of the call alone, with imports done. Memory is
each process's peak, which includes any frame that is passed in or returned.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.generated import bench_folder, generate
from benchmarks.markdown import print_header, print_row
from benchmarks.measure import GAPBATCH, Failed, measure
from benchmarks.suite.catalogue import FEATURES, Feature
from benchmarks.suite.databases import Databases, Unavailable
from benchmarks.suite.states import Workplace

SCALES = {"small": 1, "large": 10}
# gapbatch loads its parts on first use, so the star import keeps that off the clock.
_TIMED_CALL = """\
import time, polars as pl, gapbatch
from gapbatch import *
{setup}
began = time.perf_counter()
{call}
print(time.perf_counter() - began)
"""


@contextmanager
def workplace(size: str) -> Iterator[Workplace]:
    inputs = bench_folder() / f"features-{size}"
    inputs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=inputs) as copies, Databases() as databases:
        try:
            yield Workplace(Path(f"{copies}-work"), Path(copies), databases)
        finally:
            shutil.rmtree(f"{copies}-work", ignore_errors=True)


def provide_inputs(feature: Feature, folder: Path, scale: int) -> str:
    """Make the inputs that the folder lacks, and say what they all hold."""
    for name in feature.inputs:
        generate(folder / name, "benchmarks.suite.make_input", name, scale)
    sizes = " and ".join((folder / f"{name}.txt").read_text() for name in feature.inputs)
    return "; ".join(filter(None, (sizes, feature.note)))


def with_address(text: str, place: Workplace) -> str:
    """A database's address is known only once its state is made."""
    return text.format(address=(place.folder / "address").read_text()) if "{" in text else text


def time_command(feature: Feature, place: Workplace) -> list[str]:
    if not feature.command:
        return ["", ""]
    place.reset(feature.state)
    arguments = [with_address(word, place) for word in shlex.split(feature.command)]
    timed = measure([*GAPBATCH, *arguments], place.folder)
    if feature.check and not feature.check(json.loads(timed.output)):
        raise Failed(f"The command did not do the expected work.\n{timed.output}")
    return [f"{timed.seconds:.2f}", f"{timed.megabytes:.0f}"]


def time_call(feature: Feature, place: Workplace) -> list[str]:
    if not feature.call:
        return ["", ""]
    place.reset(feature.state)
    script = _TIMED_CALL.format(setup=feature.setup, call=with_address(feature.call, place))
    timed = measure([sys.executable, "-c", script], place.folder)
    return [f"{float(timed.output):.2f}", f"{timed.megabytes:.0f}"]


def time_feature(name: str, size: str, place: Workplace) -> bool:
    """Print a feature's row, and say whether it worked. A failure does not stop the other rows."""
    feature, worked = FEATURES[name], True
    try:
        cells = [provide_inputs(feature, place.folder.parent, SCALES[size])]
        cells += [*time_command(feature, place), *time_call(feature, place)]
    except Unavailable as reason:
        cells = [f"Skipped: {reason}", "", "", "", ""]
    except Failed as failure:
        print(f"{name}: {failure}", file=sys.stderr)
        cells, worked = ["Failed", "", "", "", ""], False
    print_row(f"`{name}`", size, *cells)
    return worked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--size", choices=SCALES, help="default: small, and then large")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.features if name not in FEATURES]:
        parser.error(f"there is no feature {unknown[0]}; choose from {', '.join(FEATURES)}")

    print_header(["Feature", "Size", "Input"], ["Command s", "MB", "Python s", "MB"])
    worked = []
    for size in [options.size] if options.size else SCALES:
        with workplace(size) as place:
            worked += [time_feature(name, size, place) for name in options.features or FEATURES]
    sys.exit(0 if all(worked) else 1)


if __name__ == "__main__":
    main()
