"""Process-wide settings, for a process that only runs jobs."""

import ctypes
import os
import platform
import signal
import sys
from collections.abc import Callable
from typing import TextIO

_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# mallopt's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX: one heap for all allocations, never trimmed.
_MALLOC_OPTIONS = {-1: -1, -4: 0, -8: 1}


def configure_process() -> None:
    """Limit BLAS to one thread, and make glibc reuse freed memory. Call this before any thread starts."""
    # A multithreaded sum depends on the thread count in its last digits, and saves no time.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    if "numpy" in sys.modules:  # it has already read the environment
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)
    # glibc unmaps each large array, and at ten million rows zeroing new pages outlasts the statistics.
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def exit_on_signal(stream: TextIO, stop_display: Callable[[], None] = lambda: None) -> None:
    """On SIGINT or SIGTERM, call `stop_display`, print to `stream` and exit without waiting for jobs."""

    def handle_signal(number: int, _: object) -> None:
        stop_display()
        print("Interrupted. The same command resumes the run.", file=stream, flush=True)
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle_signal)
