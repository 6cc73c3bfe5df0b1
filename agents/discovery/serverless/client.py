"""The client, which stands for the users: it assigns each job to a random peer, serves inputs and collects results."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator

from gridloom.agents.discovery.messages import PEER_AGENTS
from gridloom.agents.discovery.serverless import messages as m
from gridloom.protocol.agent import handles
from gridloom.protocol.packing import SERIAL, shape_of
from gridloom.protocol.scheduling.ready_queue import SchedulerAgent
from gridloom.protocol.scheduling.window import Window

TRIES_PER_DOUBLING = 20
MAX_DOUBLINGS = 6
PLACES_PER_CORE = 4
"""Of a workflow, the owners hold at most this many tasks for each core, so that the rest keep the workload's order."""


class OpenJob:
    """A job of which some tasks are ready and have not ended."""

    monitor: asyncio.Task[None]

    def __init__(self) -> None:
        self.tasks: dict[int, int] = {}
        """The number in the workload of each of those, by its index."""
        self.news: list[int] = []
        """The indexes of those that the owner may not know of."""
        self.check_now = asyncio.Event()


class OwnerState:
    """The open jobs that one peer has agreed to own. The checks of the oldest tell whether that peer has failed."""

    def __init__(self) -> None:
        self.jobs: deque[OpenJob] = deque()
        self.misses = 0

    @property
    def failed(self) -> bool:
        return self.misses >= m.MAX_MISSED_CHECKS

    def period_in_checks(self, job: OpenJob) -> int:
        """A late `Ended` of an earlier term can make the peer lose a single job, so the later jobs take turns."""
        return 1 if self.jobs[0] is job else len(self.jobs)

    def remove(self, job: OpenJob) -> None:
        was_oldest = self.jobs[0] is job
        self.jobs.remove(job)
        if was_oldest and self.jobs:
            self.jobs[0].check_now.set()


class Client(SchedulerAgent):
    """Keeps an owner for each open job, and places no task itself. Its store holds:

    - `term JOB`: the job's latest term
    - `worker NUMBER`: the worker that last fetched that task, until it ends
    """

    def __init__(self) -> None:
        self._setup: m.SchedulerSetup = self.params["setup"]
        self._open: dict[int, OpenJob] = {}
        self._owners: dict[str, OwnerState] = {}
        workload, hosts = self._setup.workload, self._setup.hosts
        held = sorted(int(key.split()[1]) for key in self.store if key.startswith("worker "))
        self._queue = self.open_queue(workload, self._hand_out, held, self._finish)
        self._window: Window | None = None
        if not workload.is_plain:
            self._window = Window(self._queue, workload.worker_memories, min(host.cores for host in hosts), held)
            for host in hosts:
                self._window.add_places(PLACES_PER_CORE * host.cores, host.memory_bytes)
        self._held = held

    async def run(self) -> None:
        numbers = [*self._held, *self._take()]
        for number in numbers if self._window else sorted(numbers):
            self._add(number)

    @handles(m.Fetch)
    def serve_input(self, fetch: m.Fetch, sender: str) -> m.Input | m.Agreed:
        number = self._wanted(fetch)
        if number is None or fetch.term != self.store.get(f"term {fetch.job}"):
            return m.Agreed(False)
        self.store[f"worker {number}"] = fetch.worker
        task = self._queue.task(number)
        return m.Input(task.flop, task.output_bytes, task.input_bytes)

    @handles(m.Wanted)
    def answer_wanted(self, wanted: m.Wanted, sender: str) -> m.Agreed:
        return m.Agreed(self._wanted(wanted) is not None)

    @handles(m.Result)
    def accept_result(self, result: m.Result, sender: str) -> m.Agreed:
        if (number := self._wanted(result)) is not None:
            job = self._open[result.job]
            del job.tasks[result.task], self.store[f"worker {number}"]
            self._queue.end_unchecked(number, sender)
            if self._window is not None:
                self._window.release(number)
                self._hand_out()
            if not job.tasks:
                self._open.pop(result.job).monitor.cancel()
        return m.Agreed()

    def _wanted(self, about: m.AboutTask) -> int | None:
        """The task's number, unless it has ended."""
        return self._open[about.job].tasks.get(about.task) if about.job in self._open else None

    def _finish(self) -> None:
        self.record("finished_s", self.now)
        self.finish()

    def _take(self) -> Iterator[int]:
        return self._window.take() if self._window else (self._queue.take() for _ in range(len(self._queue)))

    def _hand_out(self) -> None:
        for number in self._take():
            self._add(number)

    def _add(self, number: int) -> None:
        job, index = self._queue.workload.locate(number)
        if (own := self._open.get(job)) is None:
            own = self._open[job] = OpenJob()
            own.monitor = asyncio.create_task(self._monitor_owner(job))
        own.tasks[index] = number
        own.news.append(index)
        own.check_now.set()

    def _listed(self, index: int, number: int) -> int | m.Listed:
        workload = self._queue.workload
        has_shapes = workload.most_threads > 1 or workload.most_memory_bytes
        shape = shape_of(workload.task(number)) if has_shapes else SERIAL
        if self._window is None:
            return index if shape == SERIAL else m.Listed(index, number, 0.0, shape)
        return m.Listed(index, number, self._queue.rank(number), shape)

    async def _monitor_owner(self, job: int) -> None:
        """Gives the job an owner, and a new one whenever that stops answering or has lost the job."""
        own = self._open[job]
        while True:
            address, term = await self._assign(job)
            if (owner := self._owners.get(address)) is None or owner.failed:
                owner = self._owners[address] = OwnerState()
            owner.misses = 0
            owner.jobs.append(own)
            try:
                await self._check_owner(address, owner, job, term)
            finally:
                owner.remove(own)

    async def _check_owner(self, address: str, owner: OwnerState, job: int, term: int) -> None:
        """Returns once the owner has failed or has lost the job."""
        setup, own, answered = self._setup, self._open[job], True
        while not owner.failed:
            if not answered:
                await self.sleep(setup.check_s)
            elif not own.news:
                own.check_now.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(own.check_now.wait(), setup.check_s * owner.period_in_checks(own))
            if owner.failed:
                return
            told = len(own.news)
            waiting = tuple(self._listed(index, own.tasks[index]) for index in own.news if index in own.tasks)
            renew = m.Extend(job, term, waiting) if waiting else m.Renew(job, term)
            try:
                renewed = await self.request(address, renew, setup.timeout_s, setup.resend_s)
            except TimeoutError:
                answered = False
                owner.misses += owner.jobs[0] is own
                continue
            if not renewed.yes:
                return
            answered, owner.misses = True, 0
            del own.news[:told]

    async def _assign(self, job: int) -> tuple[str, int]:
        """Tries random peers until one answers. The timeout grows, in case the task list is too long for the link."""
        own, tries = self._open[job], 0
        while True:
            term = self.store[f"term {job}"] = self.store.get(f"term {job}", 0) + 1
            own.news.clear()
            states = [(self._listed(*task), self.store.get(f"worker {task[1]}")) for task in own.tasks.items()]
            waiting = tuple(task for task, worker in states if worker is None)
            running = tuple((task, worker) for task, worker in states if worker is not None)
            owner = self.random.choice(self.peers(PEER_AGENTS))
            timeout_s = self._setup.timeout_s * 2 ** min(tries // TRIES_PER_DOUBLING, MAX_DOUBLINGS)
            try:
                await self.request(owner, m.Assign(job, term, waiting, running), timeout_s, timeout_s / 3)
            except TimeoutError:
                tries += 1
                continue
            self.record("jobs_handed_over", 1)
            return owner, term
