"""Printing: results on stdout; progress and errors on stderr."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gapbatch.parallel import Progress
from gapbatch.views.terminal import harmless, table_lines

_PATIENCE_SECONDS = 1.0


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_frame(frame: Any, as_json: bool = False, if_empty: str = "None.") -> None:
    from gapbatch.summary import as_json_rows

    rows = as_json_rows(frame)
    if as_json:
        print_json(rows)
    else:
        print(
            "\n".join(table_lines([frame.columns, *(list(row.values()) for row in rows)], ""))
            if rows
            else if_empty
        )


def print_error(message: str) -> None:
    problem, _, fix = message.rpartition("\nFix: ")
    print(f"{harmless(problem)}\nFix: {harmless(fix)}", file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar that appears once a run turns out to be long, and only on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    started, shown = time.monotonic(), []
    with ExitStack() as stack:

        def report(stage: str, done: int, total: int) -> None:
            if not shown and time.monotonic() - started > _PATIENCE_SECONDS:
                import rich.console
                import rich.progress

                bar = rich.progress.Progress(
                    console=rich.console.Console(stderr=True), transient=True
                )
                shown.append((stack.enter_context(bar), bar.add_task(stage)))
            for bar, task in shown:
                bar.update(task, description=stage, completed=done, total=total)

        yield report
