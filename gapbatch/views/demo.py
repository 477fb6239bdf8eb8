"""The text of `gapbatch demo`."""

from gapbatch.api.result import Result
from gapbatch.core.json_rows import as_json_rows
from gapbatch.views.terminal import period, table_lines


def _every_absence(result: Result) -> list[str]:
    zone = result.summary()["checked"]["timezone"]
    runs = result.diagnoses.group_by(
        "start", "end", "slot_count", "classification", "reason", maintain_order=True
    ).agg("instrument")
    rows = as_json_rows(runs.sort("start", "end", "classification").collect())
    return table_lines(
        (
            period(row["start"], row["end"], zone)[11:],
            ",".join(row["instrument"]),
            row["slot_count"],
            row["classification"],
            row["reason"],
        )
        for row in rows
    )


def demo_text(day: Result, closure: Result) -> str:
    return "\n".join(
        [
            "=== A synthetic half day: three instruments, with evidence ===\n",
            repr(day),
            "\nEvery missing bar, and why",
            *_every_absence(day),
            "\n=== 5 December 2018: the NYSE closed for a day of mourning, "
            "so there are no bars ===\n",
            repr(closure),
            "\nNext: gapbatch diagnose YOUR_BARS --calendar XNYS",
        ]
    )
