"""The bundled examples, run through the ordinary pipeline."""

import json
from pathlib import Path

from gapbatch.api.diagnose import diagnose
from gapbatch.api.result import Result
from gapbatch.core.datasets import dataset


def demo_day(out: str | Path | None = None) -> Result:
    """A synthetic half day of three instruments that shows all eight classes.

    >>> gapbatch.demo_day().coverage.collect().height
    3
    """
    day = dataset("demo")
    return diagnose(
        day / "bars.csv",
        calendar="XNYS",
        start="2024-11-29",
        end="2024-11-29",
        evidence=day / "evidence.csv",
        trades=day / "trades.csv",
        independent=True,
        out=out,
    )


def demo_closure() -> Result:
    """The NYSE's day of mourning in 2018, with no bars at all.

    >>> gapbatch.demo_closure().summary()["slots"]["closed_session"]
    78
    """
    case = json.loads(dataset("historical-closure-case.json").read_text())
    day, assumed = case["sourced_fact"]["closed_on"], case["assumption"]
    return diagnose(
        start=day, end=day, **{key: assumed[key] for key in ("calendar", "instrument", "bar_size")}
    )
