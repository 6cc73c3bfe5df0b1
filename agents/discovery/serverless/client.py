"""The client, which stands for the users: it assigns each job to a random peer, serves inputs and collects results."""

from __future__ import annotations

import asyncio

from gridloom.agents.discovery.messages import PEER_AGENTS
from gridloom.agents.discovery.serverless import messages
from gridloom.agents.discovery.serverless.messages import Agreed, Assign, Fetch, Input, Renew, Result, Wanted
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.submission import record_unchecked_task

TRIES_PER_DOUBLING = 20
MAX_DOUBLINGS = 6
_DONE = -1


class Client(Agent):
    """Keeps an owner for each open job, and places no task itself. Its store holds:

    - `next`: the next job to arrive
    - `open JOB`: an open job's term, and its number of unfinished tasks
    - `JOB TASK`: the worker that last fetched that task, or `_DONE`
    """

    def __init__(self) -> None:
        self._setup: messages.SchedulerSetup = self.params["setup"]
        self._jobs = self._setup.workload.bags
        self._monitors: dict[int, asyncio.Task[None]] = {}

    async def run(self) -> None:
        for job in sorted(int(key.split()[1]) for key in self.store if key.startswith("open")):
            self._monitors[job] = asyncio.create_task(self._monitor_owner(job))
        for job in range(self.store.get("next", 0), len(self._jobs)):
            await self.sleep(max(0.0, self._jobs[job].arrival_s - self.now))
            self.store["next"], self.store[f"open {job}"] = job + 1, (0, len(self._tasks(job)))
            self._monitors[job] = asyncio.create_task(self._monitor_owner(job))

    @handles(Fetch)
    def serve_input(self, fetch: Fetch, sender: str) -> Input | Agreed:
        if not self._is_wanted(fetch.job, fetch.task) or fetch.term != self.store[f"open {fetch.job}"][0]:
            return Agreed(False)
        self.store[f"{fetch.job} {fetch.task}"] = fetch.worker
        task = self._jobs[fetch.job].task(fetch.task)
        return Input(task.flop, task.output_bytes, task.input_bytes)

    @handles(Wanted)
    def answer_wanted(self, wanted: Wanted, sender: str) -> Agreed:
        return Agreed(self._is_wanted(wanted.job, wanted.task))

    @handles(Result)
    def accept_result(self, result: Result, sender: str) -> Agreed:
        job = result.job
        if self._is_wanted(job, result.task):
            record_unchecked_task(self, job, result.task, sender)
            term, left = self.store[f"open {job}"]
            self.store[f"open {job}"], self.store[f"{job} {result.task}"] = (term, left - 1), _DONE
            if left == 1:
                self._close(job)
        return Agreed()

    def _tasks(self, job: int) -> range:
        return range(self._jobs[job].count or 0)

    def _is_wanted(self, job: int, task: int) -> bool:
        return f"open {job}" in self.store and self.store.get(f"{job} {task}") != _DONE

    def _close(self, job: int) -> None:
        for key in (f"open {job}", *(f"{job} {task}" for task in self._tasks(job))):
            del self.store[key]
        if job in self._monitors:
            self._monitors.pop(job).cancel()
        if len(self.store) == 1 and self.store["next"] == len(self._jobs):
            self.record("finished_s", self.now)
            self.finish()

    async def _monitor_owner(self, job: int) -> None:
        """Gives the job an owner, and a new one whenever that stops answering or has lost the job."""
        setup = self._setup
        while True:
            owner, term = await self._assign(job)
            misses = 0
            while misses < messages.MAX_MISSED_CHECKS:
                await self.sleep(setup.check_s)
                try:
                    renewed = await self.request(owner, Renew(job, term), setup.timeout_s, setup.resend_s)
                    misses = 0 if renewed.yes else messages.MAX_MISSED_CHECKS
                except TimeoutError:
                    misses += 1

    async def _assign(self, job: int) -> tuple[str, int]:
        """Tries random peers until one answers. The timeout grows, in case the task list is too long for the link."""
        tries = 0
        while True:
            term, left = self.store[f"open {job}"]
            self.store[f"open {job}"] = term + 1, left
            states = [(task, self.store.get(f"{job} {task}")) for task in self._tasks(job)]
            waiting = tuple(task for task, state in states if state is None)
            running = tuple((task, state) for task, state in states if state not in (None, _DONE))
            owner = self.random.choice(self.peers(PEER_AGENTS))
            timeout_s = self._setup.timeout_s * 2 ** min(tries // TRIES_PER_DOUBLING, MAX_DOUBLINGS)
            try:
                await self.request(owner, Assign(job, term + 1, waiting, running), timeout_s, timeout_s / 3)
            except TimeoutError:
                tries += 1
                continue
            self.record("jobs_handed_over", 1)
            return owner, term + 1
