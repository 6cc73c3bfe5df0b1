"""The agent contract: all that an agent can see and do, on either clock."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping, MutableMapping
from random import Random
from typing import Any, ClassVar, TypeVar

from gridloom.model.units import to_seconds
from gridloom.protocol.agent_core import AgentCore
from gridloom.protocol.context import AgentContext, Job, Timer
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
    Everything here already works in `__init__`, as do `now`, `compute`, `record` and `row`, which it inherits.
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
    def address(self) -> str:
        return self._gridloom_context.address

    @property
    def host(self) -> str:
        """The name of the host."""
        return self._gridloom_context.host_model.name

    @property
    def index(self) -> int:
        """The agent's index among the agents of its name."""
        return self._gridloom_context.index

    @property
    def speed(self) -> float:
        """Flop/s of one core, before any speed profile."""
        return self._gridloom_context.host_model.speed

    @property
    def cores(self) -> int:
        return self._gridloom_context.host_model.cores

    @property
    def incarnation(self) -> int:
        """0 at first, and one more after each crash."""
        return self._gridloom_context.incarnation

    @property
    def params(self) -> Mapping[str, Any]:
        """The scenario's `params`, read-only."""
        return self._gridloom_context.params

    @property
    def store(self) -> MutableMapping[str, Any]:
        """Strings to immutable values: all that survives a crash. Assignment saves."""
        return self._gridloom_context.store

    @property
    def may_crash(self) -> bool:
        """False if nothing can ever build this agent afresh. Use it only to skip work done for `store` alone."""
        return self._gridloom_context.may_crash

    @property
    def random(self) -> Random:
        return self._gridloom_context.stream("")

    @property
    def traced(self) -> bool:
        """Whether `log` lines of this host are kept. Use it only to skip work done for `log` alone."""
        return self._gridloom_context.traced

    def context(self) -> AgentContext:
        """The lower-level interface behind these methods, for an agent's busiest code."""
        return self._gridloom_context

    def stream(self, purpose: str) -> Random:
        """A random stream that draws from any other stream do not disturb."""
        return self._gridloom_context.stream(purpose)

    def peers(self, name: str) -> tuple[str, ...]:
        """The addresses of the agents placed under a name, up or not. Those on added hosts count once they join."""
        return self._gridloom_context.peers(name)

    def send(self, address: str, message: Message) -> None:
        """Sends a message, with no answer and no promise that it arrives."""
        self._gridloom_context.send(address, message)

    def request(
        self, address: str, message: Message, timeout: float | None = None, resend: float | None = None
    ) -> Coroutine[Any, Any, Any]:
        """Await this for the reply, or `TimeoutError`. `resend` repeats the message that often, under one id."""
        return self._gridloom_context.request(address, message, timeout, resend)  # type: ignore[return-value]

    def start(self, flop: float, cores: float = 1, weight: float = 1) -> Job:
        """Starts a job that uses up to `cores` cores, and shares them with the host's other jobs by `weight`."""
        return self._gridloom_context.start(float(flop), float(cores), float(weight))

    def sleep(self, seconds: float | str) -> Coroutine[Any, Any, None]:
        """Await this to let model time pass."""
        length = to_seconds(seconds) if type(seconds) is str else float(seconds)
        return self._gridloom_context.sleep(length)  # type: ignore[return-value]

    def at(self, time: float | str, action: Callable[[], object]) -> Timer:
        """Calls `action` at a model time, or at once if that is past. It may be `async def`."""
        timer = self._gridloom_context.timer(action)
        timer.set(to_seconds(time) if type(time) is str else float(time))
        return timer

    def every(self, period: float | str, action: Callable[[], object], phase: float | str = 0) -> Timer:
        """Calls `action` in `phase` seconds and then once a period, without drift. It may be `async def`."""
        return self._gridloom_context.every(to_seconds(period), action, to_seconds(phase))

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

    def log(self, text: str, /, **fields: object) -> None:
        """Writes a line to the trace, if this host is traced."""
        self._gridloom_context.log(text, fields)
