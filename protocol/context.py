# Compiled with mypyc.
"""The interface between an agent and its runtime. The kernel implements it in `kernel/hosts/context.py`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping, MutableMapping, Sequence
from random import Random
from typing import Any

from mypy_extensions import mypyc_attr, trait

from gridloom.model.hosts.host import Host


@mypyc_attr(allow_interpreted_subclasses=True)
class Callback:
    """An action as an object. Compiled code calls a compiled subclass directly, which is faster than a bound method."""

    def __call__(self) -> object:
        raise NotImplementedError(f"{type(self).__name__} is a Callback, and must define __call__(self)")


@trait
class Timer:
    """A call at a later model time."""

    @abstractmethod
    def set(self, time: float) -> None:
        """Moves the call to this time, in seconds on the host's clock, or to now if that is past.

        A timer that has fired or was cancelled can be set again. One from `every` repeats from the new time.
        """

    @abstractmethod
    def cancel(self) -> None: ...


@trait
class Operation:
    """Something that takes model time. Await it for its end; after `cancel()`, that raises `CancelledError`."""

    done: bool

    @abstractmethod
    def __await__(self) -> Generator[Any, Any, Any]: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def on_done(self, action: Callable[[], object]) -> None:
        """Starts it, if it has not started, and calls `action` when it ends, unless it is cancelled."""


@trait
class Job(Operation):
    """A computation on the agent's host."""

    @property
    @abstractmethod
    def remaining(self) -> float:
        """Flop still to do."""

    @property
    @abstractmethod
    def cpu_s(self) -> float:
        """Core-seconds used so far."""

    @abstractmethod
    def suspend(self) -> None:
        """Gives up the processor, keeping the progress made."""

    @abstractmethod
    def resume(self) -> None: ...


@trait
class Request(Operation):
    """A message that waits for its reply. Awaiting it gives the reply, or raises `TimeoutError`."""

    reply: Any
    """None until the reply has come, and after a time-out."""


@trait
class RecordHandle:
    """A record's name and labels, looked up once."""

    @abstractmethod
    def add(self, value: float) -> None: ...


@trait
class AgentContext:
    """All that one incarnation of an agent can ask of its runtime. `Agent.context()` returns it.

    `Agent`'s members call the ones of the same names here, and describe them. An agent's busiest code can call these
    directly: they have no defaults, and with `on_done` and timers they need no asyncio task.
    """

    @property
    @abstractmethod
    def address(self) -> str: ...

    @property
    @abstractmethod
    def host_model(self) -> Host: ...

    @property
    @abstractmethod
    def index(self) -> int: ...

    @property
    @abstractmethod
    def incarnation(self) -> int: ...

    @property
    @abstractmethod
    def params(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def peers(self, name: str) -> tuple[str, ...]: ...

    @abstractmethod
    def all_peers(self, name: str) -> Sequence[str]:
        """By index, with the added hosts that have yet to join. It grows in place, so its length must not matter."""

    @abstractmethod
    def stream(self, purpose: object) -> Random: ...

    @property
    @abstractmethod
    def store(self) -> MutableMapping[str, Any]: ...

    @property
    @abstractmethod
    def may_crash(self) -> bool: ...

    @property
    @abstractmethod
    def may_miss_on_end(self) -> bool:
        """Whether a crash can keep `on_end` from running. Unlike `may_crash`, `--encode` does not make it true."""

    @property
    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def sleep(self, seconds: float) -> Operation: ...

    @abstractmethod
    def soon(self, action: Callable[[], object]) -> None:
        """Calls `action` at this instant, after the running code and before any timer or message."""

    @abstractmethod
    def timer(self, action: Callable[[], object]) -> Timer:
        """A timer that is not set yet."""

    @abstractmethod
    def every(self, period: float, action: Callable[[], object], phase: float) -> Timer: ...

    @abstractmethod
    def compute(self, flop: float) -> Operation:
        """It starts when it is awaited, or by `on_done`. For a job that can be suspended, use `start`."""

    @abstractmethod
    def start(self, flop: float, cores: float, weight: float) -> Job: ...

    @abstractmethod
    def start_on_gpu(self, kind: str, flop: float, gpus: float) -> Job:
        """Starts a job on up to `gpus` of the host's GPUs of a kind, at their peak speed. Its `cpu_s` is GPU time."""

    @abstractmethod
    def send(self, address: object, message: object) -> None: ...

    @abstractmethod
    def request(self, address: object, message: object, timeout: Any, resend: Any) -> Request:
        """The message is sent when the request is awaited, or by `on_done`.

        `resend` may also be a function, which gets the number of copies sent so far and returns the wait for the next.
        """

    @abstractmethod
    def record(self, name: str, value: float, labels: dict[str, object]) -> None: ...

    @abstractmethod
    def record_handle(self, name: str, labels: dict[str, object]) -> RecordHandle: ...

    @abstractmethod
    def row(self, table: str, columns: tuple[str, ...], cells: list[object]) -> None: ...

    @property
    @abstractmethod
    def traced(self) -> bool: ...

    @abstractmethod
    def log(self, text: object, fields: dict[str, object]) -> None: ...

    @abstractmethod
    def stopwatch(self) -> float: ...

    @abstractmethod
    def benchmark(self, work: Callable[[], object], flop: float) -> float: ...

    @abstractmethod
    def finish(self) -> None: ...
