# Compiled with mypyc.
"""What takes the place of the selector: a callback that waits for a socket to be ready."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any, Final

from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.tasks.timers import call_soon

READ: Final = 0
WRITE: Final = 1


class Watch:
    """A callback of `add_reader` or `add_writer`. It runs again and again while its socket is ready."""

    def __init__(self, owner: KernelContext, ready: Callable[[], bool], callback: Any, arguments: Any) -> None:
        self._owner, self._ready, self._callback, self._arguments = owner, ready, callback, arguments
        self._context = copy_context()
        self._queued = self._cancelled = False

    def check(self) -> None:
        if not (self._queued or self._cancelled) and self._ready():
            self._queued = True
            call_soon(self._owner, self._run, (), self._context)

    def cancel(self) -> None:
        self._cancelled = True

    def cancelled(self) -> bool:
        return self._cancelled

    def _run(self) -> None:
        self._queued = False
        if not self._cancelled:
            self._callback(*self._arguments)
            self.check()


class Watches:
    """A socket's watches, for reading and for writing."""

    def __init__(self) -> None:
        self._by_direction: list[Watch | None] = [None, None]

    def notify(self) -> None:
        for watch in self._by_direction:
            if watch is not None:
                watch.check()

    def replace(self, direction: int, watch: Watch | None) -> bool:
        """Returns whether that cancelled an earlier one."""
        earlier = self._by_direction[direction]
        self._by_direction[direction] = watch
        if earlier is not None:
            earlier.cancel()
        return earlier is not None
