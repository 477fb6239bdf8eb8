"""Settings for a process that gapbatch has to itself. As a library, it touches none of these."""

import ctypes
import gc
import os
import sys

# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_MALLOC_OPTIONS = {-1: 256 << 20, -3: 32 << 20, -8: 1}


def tune_process() -> None:
    # The collector's passes find nothing in a short run, and no matrix is ever multiplied.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        # Memory that one step frees is kept for the next, since fresh pages are slow to get.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)
