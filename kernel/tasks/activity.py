"""What an agent has pending, kept in one list so that a pause can hold it and a crash can end it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import TYPE_CHECKING, Any, Final

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event

if TYPE_CHECKING:
    from gridloom.kernel.tasks.awaitables import Wait

SURVEY_EVERY: Final = 256


@mypyc_attr(allow_interpreted_subclasses=True)
class Driver:
    """What differs between the runtimes: how coroutines are run, and what machine is underneath."""

    def spawn(self, owner: Owner, awaitable: Any, then: Callable[[object], None] | None) -> None:
        """Runs it as a task that nothing awaits. Its result goes to `then`; an exception stops the run."""
        raise NotImplementedError

    def suspend(self, wait: Wait) -> Iterator[Any]:
        """The iterator behind `await wait`."""
        raise NotImplementedError

    def stopwatch(self, owner: Owner) -> float:
        return owner.clock.now

    def benchmark(self, work: Callable[[], object], modelled_s: float) -> float:
        return modelled_s


class Belongings:
    """What an incarnation has only if it needs it. A run may have millions that do not."""

    def __init__(self) -> None:
        self.store: Any = None
        self.streams: dict[str, Random] = {}
        self.orphans: list[Any] | None = None
        self.generators: Any = None


class Owner:
    """One incarnation of an agent, as its tasks, timers and jobs see it."""

    def __init__(self, clock: Clock, driver: Driver) -> None:
        self.clock = clock
        self.driver = driver
        self.working_set: object = None
        self.newest: Activity | None = None
        self.overdue: list[Activity] | None = None
        """What fell due since the host was paused. None while it is not paused."""
        self.kept: Belongings | None = None
        self.steps: i32 = 0
        self.unawaited: i32 = 0
        self.dead = False

    @property
    def address(self) -> str:
        return ""

    def true_time(self, time: float) -> float:
        """When the host's clock will show that time."""
        return time

    def belongings(self) -> Belongings:
        if self.kept is None:
            self.kept = Belongings()
        return self.kept

    def freeze(self) -> None:
        if self.overdue is None:
            self.overdue = []

    def thaw(self) -> None:
        overdue = self.overdue
        self.overdue = None
        if overdue is not None:
            for activity in overdue:
                if activity.held:
                    self.clock.schedule(activity, self.clock.now)

    def kill(self) -> None:
        """Ends all activities. Code that still runs, in `finally` blocks, can no longer affect anything."""
        self.dead = True
        self.overdue = None
        self.clock.current = self
        while self.newest is not None:
            self.newest.kill()
        if self.kept is not None and self.kept.generators is not None:
            self.kept.generators.close()
        self.clock.current = None


@mypyc_attr(weakrefs=True)
class Activity(Event):
    """A task, timer, job or request. From `hold` to `release` it keeps the run from ending."""

    def __init__(self, owner: Owner) -> None:
        super().__init__()
        self.owner = owner
        self.older: Activity | None = None
        self.newer: Activity | None = None
        self.held = False

    def hold(self) -> None:
        owner = self.owner
        if owner.dead:
            return
        self.held = True
        older = self.older = owner.newest
        if older is not None:
            older.newer = self
        owner.newest = self
        owner.clock.pending += 1

    def release(self) -> None:
        clock = self.owner.clock
        clock.cancel(self)
        if not self.held:
            return
        self.held = False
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
        self.release()

    def fire(self) -> None:
        if not self.held:
            return
        owner = self.owner
        overdue = owner.overdue
        if overdue is None:
            owner.steps += 1
            if owner.steps == 4 or owner.steps & (SURVEY_EVERY - 1) == 40:
                owner.working_set = primitives.survey(owner)
            owner.clock.current = owner
            self.act()
        else:
            overdue.append(self)

    def working_set(self) -> object:
        return self.owner.working_set

    def act(self) -> None:
        raise NotImplementedError


class Lifeline(Activity):
    """Stands in the list for a task that a runtime keeps in its own way."""

    def __init__(self, owner: Owner, cut: Callable[[], None]) -> None:
        super().__init__(owner)
        self._cut = cut
        self.hold()

    def kill(self) -> None:
        self.release()
        self._cut()
