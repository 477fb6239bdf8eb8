"""The text of nightly runs and recoveries."""

from collections.abc import Mapping
from typing import Any

from gapbatch.views.text import harmless, plural, table_lines

NOTHING_DUE = "Nothing is due. `gapbatch gaps list` says what blocks each gap."
CHANGE_COLUMNS = (
    "instrument",
    "start",
    "end",
    "slot_count",
    "before",
    "after",
    "evidence_added",
    "evidence_removed",
)
REQUEST_COLUMNS = ("job", "instrument", "start", "end", "missing_bars", "attempt", "gap_ids")
LEDGER_COLUMNS = (
    *("gap_id", "instrument", "gap_start_open_time_utc", "missing_bars_count"),
    *("classification", "reason", "status", "attempts", "blocked_by"),
)


def _job_text(news: Mapping[str, Any]) -> str:
    # Imported here, so that `--help` need not load polars.
    from gapbatch.views.terminal import summary_text

    title = harmless(f"Job {news['job']}" + (f", commit {news['run']}" if news["run"] else ""))
    if not news["run"]:
        return f"{title}\n{summary_text(news)}"
    if (
        not any(count for key in ("slots", "gaps", "anomalies") for count in news[key].values())
        and not news["incident_count"]
    ):
        return "\n".join(
            [
                f"{title}: nothing new up to {news['checked']['last_session']}.",
                *table_lines([note] for note in news["notes"]),
            ]
        )
    return f"{title}: what is new since the last run\n{summary_text(news)}"


def run_text(outcome: Mapping[str, Any]) -> str:
    skipped = (harmless(f"Job {name} is not active.") for name in outcome.get("inactive", ()))
    return "\n\n".join([*map(_job_text, outcome["jobs"].values()), *skipped])


def recovery_text(outcome: Mapping[str, Any]) -> str:
    requests = outcome["requests"]
    ending = [
        *(f"\n{run_text(scan)}" for scan in outcome["scans"]),
        *map(harmless, outcome["notes"]),
    ]
    ending += [
        harmless(f"Failed: {failure}") for failure in outcome["failed"] if "failed_fetch" in failure
    ]
    if not requests:
        return "\n".join([NOTHING_DUE, *ending])
    counts = ", ".join(f"{count:,} {name}" for name, count in outcome["outcomes"].items())
    title = (
        f"Made {plural(len(requests), 'request')}: {counts}."
        if counts
        else f"Would make {plural(len(requests), 'request')}."
    )
    rows = (
        (
            r["job"],
            r["instrument"],
            r["start"],
            r["end"],
            r["missing_bars"],
            "missing",
            f"attempt {r['attempt']}",
            r.get("outcome"),
            r.get("note"),
        )
        for r in requests
    )
    return "\n".join([title, *table_lines(rows), *ending])
