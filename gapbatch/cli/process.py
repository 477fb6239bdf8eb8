"""Settings for a process that gapbatch has to itself. As a library, it touches none of these."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
_MALLOC_OPTIONS = {-1: 256 << 20, -3: 32 << 20}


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
        try:
            sys.stdout.flush()
        except OSError:
            status[0] = status[0] or 2
        sys.stderr.flush()
        os._exit(status[0])


def _tune() -> None:
    # The collector's passes find nothing in a short run, and no matrix is ever multiplied.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        # Memory that one step frees is kept for the next, since fresh pages are slow to get.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)
