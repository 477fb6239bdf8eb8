"""Settings for a process that gapbatch has to itself. As a library, it touches none of these."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MOST_FILES_AT_ONCE = 4


@contextmanager
def own_process() -> Iterator[None]:
    _tune()
    status: list[int] = []
    # Registered first, so it runs after every other clean-up.
    atexit.register(_leave, status)
    try:
        yield
    except SystemExit as stop:
        status += [stop.code] if isinstance(stop.code, int) else []
        raise


def _leave(status: list[int]) -> None:
    """Skip the interpreter's teardown, which spends a tenth of a second on freeing memory."""
    if status:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            # The status already says whether the output was delivered.
            with suppress(OSError):
                stream.flush()
        os._exit(status[0])


def _tune() -> None:
    # The collector's passes find nothing in a short run.
    gc.set_threshold(200_000)
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # polars' allocator keeps what one step frees for the next, since fresh pages are slow to get.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,narenas:1")
    # Each worker's query would hold a file open for every core, unpacked.
    files_at_once = min(os.cpu_count() or 1, _MOST_FILES_AT_ONCE)
    os.environ.setdefault("POLARS_MAX_CONCURRENT_SCANS", str(files_at_once))
    # Linux then lets a thread finish its step before one that it wakes takes the core. The policy
    # is inherited, so commands that may start a browser keep theirs.
    if sys.platform == "linux" and set(sys.argv[1:2]) & {"diagnose", "run", "compare"}:
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
