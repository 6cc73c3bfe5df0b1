"""Standard input and output of a process that runs agents and takes its commands on them."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import IO, TypeVar

from gridloom.deploy.streams import DiscardingStream

T = TypeVar("T")


def detach_stdio() -> tuple[IO[bytes], IO[bytes]]:
    """Returns standard input, unbuffered, and standard output. What agents then print goes to standard error."""
    pipes = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr = DiscardingStream(sys.stderr)
    return pipes


def read_in_thread(commands: Iterable[T], handle: Callable[[T], object]) -> threading.Thread:
    """Ends the process when the commands end. It is a thread, so that this works even if an agent never yields."""

    def read() -> None:
        for command in commands:
            handle(command)
        os._exit(0)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread
