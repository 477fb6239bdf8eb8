"""The text of `gapbatch demo`."""

from gapbatch.core.json_rows import as_json_rows
from gapbatch.queries.findings import Findings
from gapbatch.views.terminal import period, summary_text
from gapbatch.views.text import table_lines


def _every_absence(result: Findings) -> list[str]:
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


def demo_text(day: Findings, closure: Findings) -> str:
    return "\n".join(
        [
            "=== A synthetic half day: three instruments, with evidence ===\n",
            summary_text(day.summary()),
            "\nEvery missing bar, and why",
            *_every_absence(day),
            "\n=== 5 December 2018: the NYSE closed for a day of mourning, "
            "so there are no bars ===\n",
            summary_text(closure.summary()),
            "\nNext: gapbatch diagnose YOUR_BARS --calendar XNYS",
        ]
    )
