"""`ReadyQueue`: the one place from which every scheduler takes ready tasks, and to which it reports their ends."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import Any

import msgspec

from gridloom.model.workload import FiniteWorkload, Task
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.scheduling.messages import CloseWorkload, JobEnded, Receipt, SubmitJob
from gridloom.protocol.scheduling.release import DONE, FAILED, READY, TAKEN, WAITING, Release
from gridloom.protocol.submission import SUBMISSIONS_TABLE, ScenarioWorkload, draw_error, record_task

_PREFIX = "workload/"
_WORD = 32
"""The states of this many tasks are stored under one key."""


class ReadyQueue:
    """The tasks whose parents are done and that the scheduler has not taken yet, best first. `len` counts them.

    A task is known by its number in `workload`. The queue keeps its state in the agent's store, under `workload/`.
    """

    def __init__(
        self,
        agent: Agent,
        workload: ScenarioWorkload,
        on_ready: Callable[[], object],
        held: Iterable[int],
        on_finished: Callable[[], object],
    ) -> None:
        self._agent, self._given = agent, workload
        self._on_ready, self._on_finished = on_ready, on_finished
        self._store = agent.store if agent.may_crash else None
        self._release = Release(workload)
        self.workload: FiniteWorkload = self._release.workload
        """The scenario's jobs, and those that have come since."""
        self._closed = not workload.is_open
        self._intakes = 0
        self._later_taken: set[int] = set()
        self._later_seen = 0
        self._later: list[tuple[float, int]] = []
        self._submitted: dict[str, int] = {}
        self._ends_s: dict[int, float] = {}
        """When each job that was submitted or has dependants ended."""
        self._waiters: dict[int, asyncio.Event] = {}
        self._timer, self._timer_at = agent.context().timer(self._wake), math.inf
        self._restore(held)
        self._note_later()
        self._catch_up()
        self._wake_at(agent.now)
        workload.on_later = self._note_later

    def __len__(self) -> int:
        return self._release.ready

    @property
    def finished(self) -> bool:
        """Whether all tasks have ended, and no more can come."""
        return self._closed and not (self._release.left or self._later)

    def peek(self, memory_bytes: float = math.inf) -> int | None:
        """The best ready task that fits in a worker of that memory, or None. The first task has the number 0."""
        return self._release.peek(memory_bytes)

    def take(self, memory_bytes: float = math.inf) -> int:
        """Removes the task that `peek` gives. Raises `IndexError` if there is none."""
        return self._release.take(memory_bytes)

    def put_back(self, number: int) -> None:
        """Makes a task that was taken ready again, in its old place. It does not call `on_ready`."""
        if self._release.states[number] == TAKEN:
            self._release.make_ready(number)

    def task(self, number: int) -> Task:
        return self.workload.task(number)

    def rank(self, number: int) -> float:
        """Of a task that has not ended. The lowest goes first, and among equals the lowest number."""
        return self._release.rank(number)

    def has_ended(self, number: int) -> bool:
        return self._release.states[number] >= DONE

    def end(self, number: int, done: bool = True, wrong: bool = False) -> bool:
        """Accepts a task's result, once its output is on the server, or gives the task up. False if it had ended."""
        release, workload = self._release, self.workload
        if self.has_ended(number):
            return False
        job, index = workload.locate(number)
        if release.states[number] == WAITING:
            raise ValueError(f"{workload.name_of(job, index)} cannot end, since it has not been released")
        ready, ended = release.ready - (release.states[number] == READY), [number]
        record_task(self._agent, job, index, done, wrong, self.task(number).name)
        if done:
            release.complete(number, self._agent.now)
        else:
            cause = workload.name_of(job, index)
            for other in release.fail(number):
                record_task(self._agent, *workload.locate(other), done=False, name=self.task(other).name, cause=cause)
                ended.append(other)
        self._save_ended(ended)
        if not release.tasks_left[job]:
            self._end_job(job)
        self._wake_at(self._agent.now if release.ready > ready else release.next_due_s())
        if self.finished:
            self._on_finished()
        return True

    def end_unchecked(self, number: int, worker: str) -> bool:
        """`end` for a scheduler that accepts any result. It is wrong at the rate of the host at address `worker`."""
        return not self.has_ended(number) and self.end(number, wrong=draw_error(self._agent, worker))

    async def run_job(self, submitted: SubmitJob) -> JobEnded:
        """Takes in a job, unless it has it already, and waits for its end."""
        if submitted.key not in self._submitted:
            self._take_in(submitted)
            self._wake_at(self._agent.now)
        job = self._submitted[submitted.key]
        if job not in self._ends_s:
            await self._waiters[job].wait()
        numbers = self.workload.numbers(job)
        failed = tuple(number - numbers.start for number in numbers if self._release.states[number] == FAILED)
        return JobEnded(job, self._ends_s[job] - self.workload.bags[job].arrival_s, failed)

    def close(self) -> None:
        self._closed = True
        self._save("closed", True)
        self._wake_at(self._agent.now)

    def _wake(self) -> None:
        self._timer_at = math.inf
        self._catch_up()
        self._wake_at(min(self._release.next_due_s(), self._later[0][0] if self._later else math.inf))
        if self.finished:
            self._on_finished()
        elif self._release.ready:
            self._agent.context().soon(self._on_ready)

    def _wake_at(self, time_s: float) -> None:
        if time_s < self._timer_at:
            self._timer_at = time_s
            self._timer.set(time_s)

    def _catch_up(self) -> None:
        while self._later and self._later[0][0] <= self._agent.now:
            self._take_in(heappop(self._later)[1])
        self._release.advance(self._agent.now)

    def _note_later(self) -> None:
        if self._given.is_plain and self._given.tasks > self.workload.tasks:
            self._release.replace_future(self._given)
            self._wake_at(self._release.next_due_s())
        for entry in range(self._later_seen, len(self._given.later)):
            if entry not in self._later_taken:
                heappush(self._later, (self._given.later[entry].at_s, entry))
                self._wake_at(self._later[0][0])
        self._later_seen = len(self._given.later)

    def _take_in(self, source: SubmitJob | int) -> None:
        """`source` is a submitted job, or a position in the workload's `later`. The row tells the launcher of it."""
        later, text = (source, "") if isinstance(source, int) else (None, msgspec.json.encode(source).decode())
        now = self._agent.now
        self._agent.row(SUBMISSIONS_TABLE, job=len(self.workload.bags), arrival_s=now, later=later, submitted=text)
        self._save(f"intake/{self._intakes}", (source, now))
        self._add(source, now)

    def _add(self, source: SubmitJob | int, arrival_s: float) -> None:
        self._intakes += 1
        if isinstance(source, int):
            self._later_taken.add(source)
            self._release.add(self._given.later[source].bags)
        else:
            job = self._submitted[source.key] = len(self.workload.bags)
            self._waiters[job] = asyncio.Event()
            self._release.add([source.bag(arrival_s)])

    def _end_job(self, job: int) -> None:
        if job in self._waiters or job in self._release.dependants:
            self._ends_s[job] = self._agent.now
            self._save(f"job/{job}", (job, self._agent.now))
        if job in self._waiters:
            self._waiters.pop(job).set()

    def _save(self, key: str, value: object) -> None:
        if self._store is not None:
            self._store[_PREFIX + key] = value

    def _save_ended(self, numbers: list[int]) -> None:
        for first in dict.fromkeys(number - number % _WORD for number in numbers if self._store is not None):
            self._save(f"tasks/{first}", (first, bytes(self._release.states[first : first + _WORD])))

    def _restore(self, held: Iterable[int]) -> None:
        store = self._store or {}

        def under(kind: str) -> Iterator[Any]:
            return (store[key] for key in store if key.startswith(f"{_PREFIX}{kind}/"))

        while f"{_PREFIX}intake/{self._intakes}" in store:
            self._add(*store[f"{_PREFIX}intake/{self._intakes}"])
        self._closed |= f"{_PREFIX}closed" in store
        self._ends_s.update(under("job"))
        saved = (each for first, states in under("tasks") for each in enumerate(states, first))
        self._release.restore((each for each in saved if each[1] >= DONE), ())
        done = [(job, end_s) for job, end_s in self._ends_s.items() if self._release.is_done(job)]
        self._release.restore(((number, TAKEN) for number in held), done)


class SchedulerAgent(Agent):
    """A base for the agent, on the workload's server, that hands out the tasks. Jobs are submitted to it."""

    def open_queue(
        self,
        workload: ScenarioWorkload,
        on_ready: Callable[[], object] = lambda: None,
        held: Iterable[int] = (),
        on_finished: Callable[[], object] | None = None,
    ) -> ReadyQueue:
        """Call it once, in `__init__`. After a crash, the tasks that were taken are ready again, except those `held`.

        `on_ready` is called at the instant at which tasks become ready, but never within a call of yours.
        `on_finished`, by default `finish`, is called when all tasks have ended and no more can come.
        """
        self.__queue = ReadyQueue(self, workload, on_ready, held, on_finished or self.finish)
        return self.__queue

    @handles(SubmitJob, once=True)
    async def _run_submitted_job(self, submitted: SubmitJob, sender: str) -> JobEnded:
        return await self.__queue.run_job(submitted)

    @handles(CloseWorkload)
    def _close_workload(self, closing: CloseWorkload, sender: str) -> Receipt:
        self.__queue.close()
        return Receipt()
