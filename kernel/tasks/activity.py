# Compiled with mypyc.
"""An incarnation of an agent, and the base classes of its tasks, timers, jobs and requests.

Each incarnation keeps those in one list, so that a pause can postpone them all and a crash can end them all.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator, Iterator
from random import Random
from types import CoroutineType
from typing import Any, Final

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.protocol.context import Callback, Operation

_REFRESH_WORKING_SET_EVERY: Final = 512
_COROUTINE: Final[Any] = CoroutineType


@mypyc_attr(allow_interpreted_subclasses=True)
class TaskRunner:
    """Runs agents' coroutines. Each runtime has its own subclass, which also says how real time is measured."""

    def __init__(self) -> None:
        self.stdlib: Any = None
        """The run's `StandardLibrary`. None where agents use the real one, as in `gridloom serve`."""
        self.warnings: list[str] = []
        self._warned_of: set[str] = set()

    def warn(self, subject: str, text: str) -> None:
        """Keeps the first warning on each subject."""
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            self.warnings.append(text)

    def spawn(self, owner: Incarnation, awaitable: Any, then: Callable[[object], None] | None) -> None:
        """Runs it as a task that nothing awaits. Its result goes to `then`; an exception stops the run."""
        raise NotImplementedError

    def suspend(self, waitable: Waitable) -> Iterator[Any]:
        """The iterator behind `await waitable`."""
        raise NotImplementedError

    def stopwatch(self, owner: Incarnation) -> float:
        return owner.clock.now

    def benchmark(self, work: Callable[[], object], modelled_s: float) -> float:
        return modelled_s


class IncarnationState:
    """The parts of an incarnation that are created on first use, since millions of agents may never need them."""

    def __init__(self) -> None:
        self.store: Any = None
        self.streams: dict[str, Random] = {}
        self.unretrieved: Any = None
        """Its `UnretrievedException`s, as the keys of a weak dictionary."""
        self.generators: Any = None
        """Its `AsyncGenerators`."""
        self.sockets: Any = None
        """Its `SocketLoop`."""


class Incarnation:
    """One life of an agent, from its start to its crash or the end of the run. It owns the agent's activities."""

    def __init__(self, clock: Clock, runner: TaskRunner) -> None:
        self.clock = clock
        self.runner = runner
        self.working_set: object = None
        self.newest: Activity | None = None
        """The head of the doubly linked list of its activities."""
        self.overdue: list[Activity] | None = None
        """What fell due since the host was paused. None while it is not paused."""
        self.optional_state: IncarnationState | None = None
        self.steps: i32 = 0
        self.unawaited: i32 = 0
        """The number of its `Waitable`s that were made but never started."""
        self.dead = False
        self.serving = False
        """Whether it listens on a socket. Its tasks then wait for clients, and do not keep the run from ending."""

    @property
    def address(self) -> str:
        return ""

    def true_time(self, time: float) -> float:
        """The model time at which the host's clock, which may be skewed, shows `time`."""
        return time

    def state(self) -> IncarnationState:
        if self.optional_state is None:
            self.optional_state = IncarnationState()
        return self.optional_state

    def call(self, action: Callable[[], object]) -> None:
        result = action.__call__() if isinstance(action, Callback) else action()  # The first compiles to a direct call.
        if needs_a_task(result):
            self.runner.spawn(self, result, None)

    def activities(self) -> list[Activity]:
        """From the newest to the oldest."""
        found = []
        activity = self.newest
        while activity is not None:
            found.append(activity)
            activity = activity.older
        return found

    def set_serving(self, serving: bool) -> None:
        if serving != self.serving:
            self.serving = serving
            tasks = len([activity for activity in self.activities() if isinstance(activity, TaskActivity)])
            self.clock.pending += -tasks if serving else tasks

    def pause(self) -> None:
        if self.overdue is None:
            self.overdue = []

    def resume(self) -> None:
        overdue = self.overdue
        self.overdue = None
        if overdue is not None:
            for activity in overdue:
                if activity.active:
                    self.clock.schedule_ranked(activity, self.clock.now, 0)

    def kill(self) -> None:
        """Ends all activities. Code that still runs, in `finally` blocks, can no longer affect anything."""
        self.dead = True
        self.overdue = None
        self.clock.current = self
        while self.newest is not None:
            self.newest.kill()
        if self.optional_state is not None and self.optional_state.generators is not None:
            self.optional_state.generators.close()
        self.clock.current = None


@mypyc_attr(weakrefs=True)
class Activity(Event):
    """A task, timer, job or request. From `activate` to `deactivate` it keeps the run from ending."""

    def __init__(self, owner: Incarnation) -> None:
        super().__init__()
        self.owner = owner
        self.older: Activity | None = None
        self.newer: Activity | None = None
        self.active = False

    def activate(self) -> None:
        owner = self.owner
        if owner.dead:
            return
        self.active = True
        older = self.older = owner.newest
        if older is not None:
            older.newer = self
        owner.newest = self
        owner.clock.pending += 1

    def schedule(self, time: float) -> None:
        """Activates it, and queues it for that model time."""
        if not self.active:
            self.activate()
        if self.active:  # Otherwise its agent is dead.
            self.owner.clock.schedule(self, time)

    def deactivate(self) -> None:
        clock = self.owner.clock
        clock.cancel(self)
        if not self.active:
            return
        self.active = False
        clock.pending -= 1
        older = self.older
        newer = self.newer
        if newer is None:
            self.owner.newest = older
        else:
            newer.older = older
        if older is not None:
            older.newer = newer
        self.older = self.newer = None

    def kill(self) -> None:
        self.deactivate()

    def fire(self) -> None:
        if not self.active:
            return
        owner = self.owner
        overdue = owner.overdue
        if overdue is None:
            owner.steps += 1
            if owner.steps == 4 or owner.steps & (_REFRESH_WORKING_SET_EVERY - 1) == 40:
                owner.working_set = primitives.find_working_set(owner)
            owner.clock.current = owner
            self.run()
        else:
            overdue.append(self)

    def working_set(self) -> object:
        return self.owner.working_set

    def run(self) -> None:
        raise NotImplementedError


@mypyc_attr(weakrefs=True)
class TaskActivity(Activity):
    """A task. It counts as pending only while its agent is not `serving`."""

    def begin_task(self) -> None:
        self.activate()
        if self.owner.serving and self.active:
            self.owner.clock.pending -= 1

    def end_task(self) -> None:
        if self.owner.serving and self.active:
            self.owner.clock.pending += 1
        self.deactivate()

    def task(self) -> Any:
        """What `asyncio.current_task` gives while it runs."""
        return self


class Waitable(Activity, Operation):
    """An awaitable that needs no asyncio Future: a sleep, a job or a request.

    Like a coroutine, it does nothing until it is awaited. Cancelling a task that awaits it cancels it too.
    """

    def __init__(self, owner: Incarnation) -> None:
        super().__init__(owner)
        self.started = False
        self.done = False
        self.cancelled = False
        self._waiters: Activity | list[Activity] | None = None
        owner.unawaited += 1

    def __await__(self) -> Generator[Any, Any, Any]:
        self.ensure_started()
        steps: Any = self.owner.runner.suspend(self)
        return steps  # type: ignore[no-any-return]

    def ensure_started(self) -> None:
        if not self.started:
            self.started = True
            self.owner.unawaited -= 1
            self.activate()
            if self.active:
                self.begin()

    def begin(self) -> None:
        """Does the work of starting. It is called at most once, and not for a dead agent."""
        raise NotImplementedError

    def close(self) -> None:
        """As for a coroutine: says that it will not be awaited after all."""
        self.cancel()

    def cancel(self) -> None:
        if not self.started:
            self.started = True
            self.owner.unawaited -= 1
        if not self.done:
            self.cancelled = True
            waiter = self._waiters
            if isinstance(waiter, _DoneCallback) and self.owner.overdue is None:  # It would only cost an event.
                self._waiters = None
                waiter.deactivate()
            self.finish()

    def on_done(self, action: Callable[[], object]) -> None:
        check_action(action)
        self.ensure_started()
        callback = _DoneCallback(self, action)
        callback.activate()
        self.attach(callback)

    def attach(self, waiter: Activity) -> None:
        """Makes `waiter` ready when this is done."""
        waiters = self._waiters
        if self.done:
            self.owner.clock.soon(waiter)
        elif waiters is None:
            self._waiters = waiter
        elif isinstance(waiters, list):
            waiters.append(waiter)
        else:
            self._waiters = [waiters, waiter]

    def finish(self) -> None:
        self.done = True
        self.deactivate()
        waiters = self._waiters
        self._waiters = None
        if isinstance(waiters, list):
            for waiter in waiters:
                self.owner.clock.soon(waiter)
        elif waiters is not None:
            self.owner.clock.soon(waiters)

    def value(self) -> object:
        """What awaiting it gives."""
        return None

    def failure(self) -> BaseException | None:
        """What awaiting it raises."""
        return asyncio.CancelledError() if self.cancelled else None

    def result(self) -> object:
        error = self.failure()
        if error is not None:
            raise error
        return self.value()


@mypyc_attr(free_list_len=1)
class _DoneCallback(Activity):
    """The call that `on_done` makes. It costs far less than a task that awaits."""

    def __init__(self, waitable: Waitable, action: Callable[[], object]) -> None:
        super().__init__(waitable.owner)
        self._waitable = waitable
        self._action = action

    def run(self) -> None:
        self.deactivate()
        if not self._waitable.cancelled:
            self.owner.call(self._action)


def check_action(action: object) -> None:
    """Raises where the agent gives the action: when it is due, no line of the agent's would be in the traceback."""
    if not (isinstance(action, Callback) or callable(action)):  # Compiled, the first test is the quicker.
        raise TypeError(f"an action must be a function, not {action!r:.100}: pass self.tick, not self.tick()")


def needs_a_task(result: object) -> bool:
    """Whether a handler or an action returned something that only runs if it is awaited."""
    if result is None:
        return False
    return type(result) is _COROUTINE or (isinstance(result, Waitable) and not result.started)
