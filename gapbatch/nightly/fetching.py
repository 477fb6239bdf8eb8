"""Calling the user's fetcher. It writes the bars; gapbatch only learns how the call went."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gapbatch import clock
from gapbatch.errors import InputError, first_line
from gapbatch.ledger.actions import OUTCOMES

# The exit status by which a command says that the provider had nothing.
EMPTY_STATUS = 3


@dataclass(frozen=True)
class Request:
    """The bars of one series from `start` up to `end`, both in UTC."""

    job: str
    venue: str
    feed: str
    instrument: str
    bar_size: str
    session_scope: str
    start: datetime
    end: datetime
    missing_bars: int
    proven: bool
    attempt: int
    gap_ids: list[str]

    @property
    def file_stem(self) -> str:
        """A name for the reply that is safe as a file's, whatever the instrument is called."""
        name = re.sub(
            r"^-|\.", lambda found: f"%{ord(found[0]):02X}", quote(self.instrument, safe="")
        )
        return f"{name}-{self.start:%Y%m%dT%H%M%S}-{self.attempt}"

    def as_text(self) -> dict[str, Any]:
        times = {name: clock.micros(getattr(self, name)) for name in ("start", "end")}
        spelt = {name: clock.iso(value) for name, value in times.items()}
        millis = {f"{name}_ms": value // clock.MILLISECOND for name, value in times.items()}
        return asdict(self) | spelt | millis | {"file_stem": self.file_stem}


Fetch = Callable[[Request], Any] | Sequence[str] | str
# From a request to its outcome and a note.
Fetcher = Callable[[Request], tuple[str, str | None]]


def make_fetcher(fetch: Fetch | None, folder: Path, timeout: timedelta) -> Fetcher:
    """Check the fetcher before any attempt is spent on it."""
    if callable(fetch):
        return partial(_call, fetch)
    if isinstance(fetch, str) and re.fullmatch(r"[\w.]+:\w+", fetch):
        return partial(_call, _imported(fetch, folder))
    if not fetch or isinstance(fetch, str):
        raise InputError(
            "No fetcher is set."
            if not fetch
            else f"fetch: found {fetch!r}; a command never goes through a shell.",
            'write fetch = ["python", "fetch.py", "{instrument}", "{start}", "{end}"], '
            'or "module:function".',
        )
    if not shutil.which(fetch[0] if Path(fetch[0]).name == fetch[0] else folder / fetch[0]):
        raise InputError(
            f"fetch: there is no program {fetch[0]!r}.", "name one on the PATH, or give its path."
        )
    return partial(_spawn, list(fetch), folder, timeout)


def _imported(name: str, folder: Path) -> Any:
    module, function = name.split(":")
    sys.path.insert(0, str(folder))
    try:
        return getattr(import_module(module), function)
    except Exception as error:
        raise InputError(
            f"fetch: cannot load {name}: {first_line(error)}.", f"put {module}.py in {folder}."
        ) from None
    finally:
        sys.path.remove(str(folder))


def _call(fetch: Callable[[Request], Any], request: Request) -> tuple[str, str | None]:
    try:
        reply = fetch(request)
    except Exception as error:
        # The message may quote an address with a key in it, so only the type is stored.
        print(f"The fetcher failed: {first_line(error)!r}", file=sys.stderr)
        return "failed", type(error).__name__
    if isinstance(reply, str) and reply in OUTCOMES:
        return reply, None
    nothing = not len(reply) if isinstance(reply, Sized) else reply is not None and not reply
    return "empty" if nothing else "delivered", None


def _spawn(
    command: list[str], folder: Path, timeout: timedelta, request: Request
) -> tuple[str, str | None]:
    values = request.as_text()
    arguments = [
        re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), part)
        for part in command
    ]
    if any(
        filled.startswith("-") and not part.startswith("-")
        for part, filled in zip(command, arguments, strict=True)
    ):
        return "failed", "a name would be read as an option; pass it as --name={instrument}"
    try:
        # The command's output goes to stderr, so that --json stays one object.
        done = subprocess.run(
            arguments,
            input=json.dumps(values).encode(),
            stdout=2,
            cwd=folder,
            timeout=timeout.total_seconds(),
        )
    except (subprocess.TimeoutExpired, OSError, ValueError) as error:
        return "failed", type(error).__name__
    outcome = {0: "delivered", EMPTY_STATUS: "empty"}.get(done.returncode, "failed")
    return outcome, f"exit status {done.returncode}" if outcome == "failed" else None
