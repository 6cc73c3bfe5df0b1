# Compiled with mypyc.
"""The methods of `VirtualLoop` that are called most often. They are in a base class so that they compile."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import Incarnation
from gridloom.kernel.tasks.timers import call_at, call_soon, later
from gridloom.simclock.tasks import Trampoline


@mypyc_attr(allow_interpreted_subclasses=True)
class LoopCore:
    def __init__(self, clock: Clock, future_class: Any) -> None:
        self.clock = clock
        self.runner = Trampoline(self)
        self._future_class = future_class
        # Callbacks from no agent come from finalizers of killed ones, and must not run.
        self._no_agent = Incarnation(clock, self.runner)
        self._no_agent.dead = True

    def time(self) -> float:
        return self.clock.now

    def call_soon(self, callback: Callable[..., object], *arguments: object, context: Context | None = None) -> Any:
        return call_soon(owner_in(self), callback, arguments, copy_context() if context is None else context)

    def call_at(
        self, when: Any, callback: Callable[..., object], *arguments: object, context: Context | None = None
    ) -> Any:
        return call_at(owner_in(self), float(when), callback, arguments, copy_context() if context is None else context)

    def call_later(
        self, delay: float, callback: Callable[..., object], *arguments: object, context: Context | None = None
    ) -> Any:
        when = later(self.clock.now, delay)
        return call_at(owner_in(self), float(when), callback, arguments, copy_context() if context is None else context)

    def create_future(self) -> Any:
        future = self._future_class(loop=self)
        self.runner.count += 1
        future.number = self.runner.count
        return future

    def get_debug(self) -> bool:
        return False


def owner_in(loop: LoopCore) -> Incarnation:
    """The agent that is running."""
    current = loop.clock.current
    return current if isinstance(current, Incarnation) else loop._no_agent
