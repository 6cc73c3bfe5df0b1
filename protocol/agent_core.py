# Compiled with mypyc.
"""The members of `Agent` that it may use for every event. They are in a base class of their own so that they compile.

Compiled code checks an argument against a built-in type before the method runs. `Any` and `SupportsFloat` leave the
check to the kernel, whose message is clearer and is the same uncompiled.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping, MutableMapping
from random import Random
from typing import Any, SupportsFloat

from mypy_extensions import mypyc_attr

from gridloom.model.units import to_seconds
from gridloom.protocol.context import AgentContext, Job, Timer
from gridloom.protocol.message import Message


@mypyc_attr(allow_interpreted_subclasses=True)
class AgentCore:
    _gridloom_context: AgentContext

    @property
    def now(self) -> float:
        """The model time, as this host's clock shows it."""
        return self._gridloom_context.now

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

    def stream(self, purpose: Any) -> Random:
        """A random stream that draws from any other stream do not disturb."""
        return self._gridloom_context.stream(purpose)

    def peers(self, name: Any) -> tuple[str, ...]:
        """The addresses of the agents placed under a name, up or not. Those on added hosts count once they join."""
        return self._gridloom_context.peers(name if isinstance(name, str) else str(name))

    def send(self, address: Any, message: Message) -> None:
        """Sends a message, with no answer and no promise that it arrives."""
        self._gridloom_context.send(address, message)

    def request(
        self, address: Any, message: Message, timeout: Any = None, resend: Any = None
    ) -> Coroutine[Any, Any, Any]:
        """Await this for the reply, or `TimeoutError`. `resend` repeats the message that often, under one id."""
        request: Any = self._gridloom_context.request(address, message, timeout, resend)
        return request  # type: ignore[no-any-return]

    def start(self, flop: float, cores: float = 1, weight: float = 1) -> Job:
        """Starts a job that uses up to `cores` cores, and shares them with the host's other jobs by `weight`."""
        return self._gridloom_context.start(float(flop), float(cores), float(weight))

    def sleep(self, seconds: SupportsFloat | str) -> Coroutine[Any, Any, None]:
        """Await this to let model time pass."""
        sleep: Any = self._gridloom_context.sleep(seconds_of(seconds))
        return sleep  # type: ignore[no-any-return]

    def at(self, time: SupportsFloat | str, action: Callable[[], object]) -> Timer:
        """Calls `action` at a model time, or at once if that is past. It may be `async def`."""
        timer = self._gridloom_context.timer(action)
        timer.set(seconds_of(time))
        return timer

    def every(self, period: SupportsFloat | str, action: Callable[[], object], phase: SupportsFloat | str = 0) -> Timer:
        """Calls `action` in `phase` seconds and then once a period, without drift. It may be `async def`."""
        return self._gridloom_context.every(seconds_of(period), action, seconds_of(phase))

    def compute(self, flop: float) -> Coroutine[Any, Any, None]:
        """Await this to compute on one core: the short form of `await self.start(flop)`."""
        job: Any = self._gridloom_context.compute(float(flop))
        return job  # type: ignore[no-any-return]

    # Compiled, a label would clash with a parameter of its name in spite of the slash; hence the underscores.
    def record(self, _name: object, _value: float, /, **labels: object) -> None:
        """Adds a figure to the count, sum, mean, minimum and maximum kept under its name and labels."""
        self._gridloom_context.record(_name if type(_name) is str else str(_name), float(_value), labels)

    def row(self, _table: object, /, **columns: object) -> None:
        """Appends a row of numbers, strings, booleans or None to `<table>.csv`, after `time_s` and `agent`."""
        self._gridloom_context.row(
            _table if type(_table) is str else str(_table), tuple(columns), list(columns.values())
        )

    def log(self, _text: object, /, **fields: object) -> None:
        """Writes a line to the trace, if this host is traced."""
        self._gridloom_context.log(_text, fields)


def seconds_of(time: Any) -> float:
    """`to_seconds`, without a call of interpreted code for a number."""
    seconds: float = to_seconds(time) if isinstance(time, str) else time
    return float(seconds)
