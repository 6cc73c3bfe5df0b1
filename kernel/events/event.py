# Compiled with mypyc.
"""The base class of everything in the event queue."""

from __future__ import annotations

from typing import Final

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events import primitives

COMPILED: Final = primitives.in_c()
"""Whether the kernel runs as a C extension."""


@mypyc_attr(allow_interpreted_subclasses=True, weakrefs=True)
class Event:
    """Something that happens at a model time. It is in the queue at most once, and may be queued again."""

    def __init__(self) -> None:
        self.ticket: i32 = -1
        """The queue's handle for cancelling it. Negative while the event is not queued."""
        self.time = 0.0

    def fire(self) -> None:
        raise NotImplementedError

    def working_set(self) -> object:
        """The memory that it will probably touch, for the queue to prefetch."""
        return None
