"""The agent contract. With `agent_core.py`, it has all that an agent can see and do, on either clock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from gridloom.protocol.agent_core import AgentCore
from gridloom.protocol.message import Message

Method = TypeVar("Method", bound=Callable[..., Any])


def handles(kind: type[Message], *, once: bool = False) -> Callable[[Method], Method]:
    """Makes a method `(self, message, sender)` the handler of a message class and its subclasses.

    It may be `def` or `async def`; an async handler blocks no other. A message that it returns is the reply.
    With `once`, a repeated copy of a message is answered from a bounded cache and the method is not run again.
    """
    if not (isinstance(kind, type) and issubclass(kind, Message)):
        raise TypeError(f"@handles takes a Message class, as in @handles(Ask), not {kind!r}")

    def mark(method: Method) -> Method:
        vars(method).setdefault("_handles", []).append((kind, once))
        return method

    return mark


class Agent(AgentCore):
    """One actor on one host. Times are model seconds, and an address is `"<agents' name>@<host>"`.

    A time that you give may also be a text with a unit, such as `"1min"`.
    The runtime builds an agent, with no arguments, when its host first comes on and again after each crash.
    Everything here already works in `__init__`, as does all that it inherits from `AgentCore`.
    """

    __handlers__: ClassVar[dict[type, tuple[str, bool]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__handlers__ = {}
        for base in reversed(cls.__mro__):
            own: dict[type, tuple[str, bool]] = {}
            for name, member in vars(base).items():
                for kind, once in getattr(member, "_handles", ()) if callable(member) else ():
                    if kind in own:
                        raise TypeError(f"{base.__name__}.{own[kind][0]} and .{name} both handle {kind.__name__}")
                    own[kind] = (name, once)
            cls.__handlers__ |= own

    async def run(self) -> None:
        """Starts when the host is first on, and again after each crash."""

    def on_pause(self, kind: str) -> None:
        """Runs before a "suspend" or a "pause". The messages that it sends still leave."""

    def on_resume(self) -> None:
        """Runs when a suspend or pause ends, before overdue timers."""

    def on_end(self) -> None:
        """Runs when the run ends, unless the agent is lost in a crash just then. It can only record."""

    def snapshot(self) -> Any:
        """What an observer sees of this agent. It must change nothing."""
        return None

    @property
    def speed(self) -> float:
        """Flop/s of one core, before any speed profile."""
        return self._gridloom_context.host_model.speed

    @property
    def cores(self) -> int:
        return self._gridloom_context.host_model.cores

    def finish(self) -> None:
        """Declares that this agent's system has finished: all its agents run `on_end` and stop, timers and all."""
        self._gridloom_context.finish()

    def stopwatch(self) -> float:
        """Seconds from any start, for timing the machine and network underneath: the model's, or live the real ones."""
        return self._gridloom_context.stopwatch()

    def benchmark(self, work: Callable[[], object], flop: float) -> float:
        """The seconds that the machine underneath takes for `work`, which stands for `flop` on a modelled one.

        It takes no model time. A real machine runs each function once, for all its agents.
        """
        return self._gridloom_context.benchmark(work, float(flop))
