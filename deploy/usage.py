"""This process's memory, garbage collection and limit on open files."""

from __future__ import annotations

import gc
import sys
import time
from contextlib import suppress
from pathlib import Path

_FILES_WANTED = 10_240
_COLLECT_EVERY_S = 10.0
_COLLECT_SHARE = 0.002


def peak_mb() -> float:
    """The largest resident size so far, in units of 10^6 bytes."""
    if sys.platform == "win32":
        import psutil

        return float(psutil.Process().memory_info().peak_wset) / 1e6
    if sys.platform == "linux":
        # getrusage would give the parent's size if that was larger when it started this process.
        return _status_bytes(b"VmHWM:") / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def memory_bytes() -> int:
    if sys.platform == "linux":
        return _status_bytes(b"VmRSS:")  # Importing psutil takes a twentieth of a short run.
    import psutil

    return int(psutil.Process().memory_info().rss)


def _status_bytes(label: bytes) -> int:
    return 1024 * int(Path("/proc/self/status").read_bytes().partition(label)[2].split()[0])


class PeriodicCollector:
    """Frees crashed agents at a bounded cost. A run collects garbage so seldom that they would stay for hours."""

    def __init__(self) -> None:
        self._not_before = time.monotonic() + 3 * _COLLECT_EVERY_S
        self._collected_bytes = memory_bytes()

    def collect_if_due(self, size_bytes: int) -> None:
        began = time.monotonic()
        if began >= self._not_before and size_bytes > self._collected_bytes:
            gc.collect()
            self._collected_bytes = memory_bytes()
            self._not_before = began + max(_COLLECT_EVERY_S, (time.monotonic() - began) / _COLLECT_SHARE)


def raise_open_files() -> int:
    """Raises the soft limit as far as is allowed and useful, for this process and its children, and returns it."""
    if sys.platform == "win32":
        return _FILES_WANTED
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return soft if soft >= 0 else _FILES_WANTED
