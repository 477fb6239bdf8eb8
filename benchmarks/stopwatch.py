"""Run a command, and then print its seconds and peak megabytes on a line of their own.

On Linux a process starts with its parent's peak memory. This small script stands between the
benchmark and the command, so that the peak is the command's own.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    seconds = time.perf_counter() - began
    # macOS counts bytes, and Linux kilobytes.
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    print(f"\n{seconds} {megabytes}")
    sys.exit(os.waitstatus_to_exitcode(status))
