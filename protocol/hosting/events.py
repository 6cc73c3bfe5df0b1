"""Events, and the parts that run them: in C if the kernel is compiled, and otherwise in Python."""

from __future__ import annotations

from importlib import import_module
from types import FunctionType
from typing import Any, Final

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True, weakrefs=True)
class Event:
    """Something that happens at a model time. It is in the queue at most once, and may be queued again."""

    def __init__(self) -> None:
        self.time = 0.0
        self.ticket = -1
        """Negative while the event is not queued."""

    def fire(self) -> None:
        raise NotImplementedError

    def working_set(self) -> bytes | None:
        """The memory that it will probably touch, for the queue to fetch ahead of time."""
        return None


COMPILED: Final = not isinstance(vars(Event)["fire"], FunctionType)
"""Whether the kernel runs as a C extension."""

parts: Final[Any] = import_module("gridloom.protocol.hosting." + ("_native" if COMPILED else "plain"))
"""A module with the contents of `plain`."""
