"""For a process that runs agents, and takes its orders on standard input."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import IO, TypeVar

from gridloom.deploy.streams import DiscardingStream

T = TypeVar("T")


def detach_stdio() -> tuple[IO[bytes], IO[bytes]]:
    """Standard input, unbuffered, and standard output. Agents may read and print, and must not do so on these."""
    pipes = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr = DiscardingStream(sys.stderr)
    return pipes


def read_in_thread(orders: Iterable[T], take: Callable[[T], object]) -> threading.Thread:
    """A thread, so that the process ends with its orders even if an agent never yields."""

    def hear() -> None:
        for order in orders:
            take(order)
        os._exit(0)

    thread = threading.Thread(target=hear, daemon=True)
    thread.start()
    return thread
