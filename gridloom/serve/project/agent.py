"""Runs the server agent of the simulations on Unix time.

The answer that the agent votes on is the SHA-256 of an output. Its decisions come back as the rows of its tables.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gridloom.agents.boinc.messages import CANCELLED, WorkReply, WorkRequest
from gridloom.agents.boinc.server.agent import Server
from gridloom.agents.boinc.server.units import ANY_PLATFORM, Unit
from gridloom.agents.boinc.server.work_generator import AppsWorkload
from gridloom.kernel.engine import Backend
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import TaskRunner
from gridloom.model.hosts.host import Host
from gridloom.model.workload import Bag, Task
from gridloom.protocol.output import Output, Progress, Rows
from gridloom.protocol.plan import Placement
from gridloom.serve.project.project_file import ProjectFile
from gridloom.serve.project.state import State
from gridloom.serve.standalone import standalone_engine
from gridloom.simclock.cpu.processor import Cpu
from gridloom.simclock.links.sharing import LinkSharing

INPUT_COPIES = 3.0
"""A host has an input among the project's files, in the task's slot, and in the application's working folder."""
SHORTEST_RUN_S = 1.0
"""A shorter run time is learnt as this. The stock client reports 0 for some."""

_STEPS = 10_000


def client_name(host: int) -> str:
    return f"host {host}"


class RealServer(Server):
    """Adds what only real work needs: new inputs, withdrawn units and tasks, and answers that a validator changes."""

    def __init__(self) -> None:
        super().__init__()
        self.params["runner"].server = self

    def know(self, host: int, account: str) -> str:
        """Makes the agent's record of a host, if it has none, and returns its name for the host."""
        client, hosts = client_name(host), self.transitioner.hosts
        if client not in hosts.by_name:
            hosts.seen(self.now, client, WorkRequest(0.0, 0.0, 0.0, (), 0, user=account))
        return client

    def give_work_in(self, versions: Collection[tuple[int, int]], request: WorkRequest, client: str) -> WorkReply:
        """`versions` are those that the host has a program for, each as its application's index and its own."""
        for app in self.backlog.apps:
            for version in app.versions:
                version.platforms = None if (app.index, version.index) in versions else ()
        reply: WorkReply = self.give_work(request, client)
        return reply

    def has_learnt(self) -> bool:
        return any(average.count for average in self.transitioner.hosts.scales.values())

    def take_new_work(self) -> None:
        self.backlog.next_arrival = self.now
        self.scheduler.wake()

    def release(self, tasks: Iterable[int]) -> None:
        """Ends live tasks without an answer, and blames nobody."""
        for number in tasks:
            if task := self.transitioner.live.get(number):
                self.transitioner.abandon(task, CANCELLED)
        self.scheduler.commit()

    def hold(self, task: int) -> None:
        """For a reported task whose answer is not known yet. It cannot time out, and its unit needs no other."""
        if task in self.transitioner.live:
            self.transitioner.hold(self.transitioner.live[task])

    def hand_over(self, number: int, client: str, other: str) -> None:
        """The unit counts as had by `other`, and no longer by `client`."""
        if unit := self.backlog.units.get(number):
            unit.clients = tuple(other if one == client else one for one in unit.clients)

    def withdraw(self, places: Collection[tuple[int, int]]) -> None:
        """Closes open units without an answer. Each is given as its batch and its index in that batch."""
        backlog = self.backlog
        for part in [part for batch in {batch for batch, _ in places} for part in backlog.batches[batch].parts]:
            while part.created < part.count:
                backlog.create(part)
        for unit in [unit for unit in backlog.units.values() if (unit.batch, unit.index) in places]:
            self.release([task.number for task in unit.live])
            unit.done = True
            backlog.complete(unit)
            backlog.requeue(unit)
        self.scheduler.commit()

    def count_stranded(self, hosts: Collection[Any]) -> int:
        """Counts the open units that have no live task, and that none of these rows of `hosts` can get."""
        by_account = self.project.server_rules.one_per_user
        takers = {(host["account"] if by_account else client_name(host["id"]), host["platform"]) for host in hosts}

        def can_get(unit: Unit, taker: str, platform: str) -> bool:
            is_new = taker in unit.details.returned or taker not in (unit.details.users if by_account else unit.clients)
            return is_new and unit.details.platform in (ANY_PLATFORM, platform)

        idle = [unit for unit in self.backlog.units.values() if unit.clients and not unit.live]
        return sum(not any(can_get(unit, *taker) for taker in takers) for unit in idle)

    def relabel(self, number: int, answers: Mapping[int, str]) -> None:
        """Replaces some of an open unit's answers, given by task, and counts its votes again. That can finish it."""
        unit = self.backlog.units[number]
        for answer in unit.answers:
            answer.value = answers.get(answer.task, answer.value)
        votes = Counter(answer.value for answer in unit.answers)
        ranked, unit.answers = sorted(unit.answers, key=lambda answer: -votes[answer.value]), ()
        judged = tuple(one for answer in ranked for one in self.transitioner.validator.add_answer(unit, answer))
        if unit.done:
            self.backlog.complete(unit)
            self.records.verdicts(unit, ranked[0], judged, True)
        self.backlog.requeue(unit)
        self.scheduler.commit()


class _DatabaseWorkload(AppsWorkload):
    """Has a bag for each batch in the table `units`. A batch's units are all of one application."""

    def __init__(self, state: State, file: ProjectFile) -> None:
        self.is_open = False
        """Until it is, the agent finds no batch, so that the earlier ones can be restored first."""
        self._state = state
        self._apps = file.apps

    def bag(self, number: int) -> Bag | None:
        count, app = self._state.row("SELECT count(*), app FROM units WHERE batch = ?", number)

        def task(index: int) -> Task:
            (size,) = self._state.row("SELECT size FROM units WHERE batch = ? AND place = ?", number, index)
            return Task(self._apps[app].task_flop, INPUT_COPIES * size)

        return Bag(0.0, count, task, name=app) if count and self.is_open else None

    def parts(self, number: int, whole: Bag) -> list[Bag]:
        return [whole if name == whole.name else replace(whole, count=0) for name in self._apps]


class AgentRunner:
    """One incarnation of the server agent. It starts empty, and `restore` fills it from the database.

    The agent never waits, so callers advance the clock and then call the handlers of `server` directly.
    """

    server: RealServer

    def __init__(self, state: State, file: ProjectFile) -> None:
        self._outputs: list[Output] = []
        self._earlier_totals = state.totals()
        self.totals = dict(self._earlier_totals)
        """The count and the sum of each record, over all incarnations."""
        workload = _DatabaseWorkload(state, file)
        apps = tuple(replace(app, same_files=False) for app in file.setup.apps)
        params = {"setup": replace(file.setup, apps=apps, workload=workload), "runner": self}
        clock, placement = Clock(), Placement("server", "boinc", RealServer, [0], [params])
        backend = Backend(clock, TaskRunner(), LinkSharing(clock), Cpu, self._outputs.append)
        self._engine = standalone_engine([Host("here")], [placement], backend)
        self._run_until(0.0)
        workload.is_open = True

    def advance(self, now: float) -> None:
        """If the wall clock is set back, the agent's clock stands still."""
        now = max(now, self._engine.clock.now)
        self.server.at(now, lambda: None)
        self._run_until(now)

    def take_rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Updates `totals`, and returns each row that the agent has written since the last call, with its table."""
        self._outputs.append(self._engine.progress(self._engine.clock.now))
        for total in [total for output in self._outputs if isinstance(output, Progress) for total in output.changed]:
            count, amount = self._earlier_totals.get(total.name, (0, 0.0))
            self.totals[total.name] = count + total.count, amount + total.sum
        taken = [output for output in self._outputs if isinstance(output, Rows)]
        self._outputs.clear()
        return ((rows.table, dict(zip(rows.columns, row, strict=True))) for rows in taken for row in rows.rows)

    def _run_until(self, now: float) -> None:
        while not self._engine.advance(now, _STEPS):
            if (failure := self._engine.clock.failure) is not None:
                raise RuntimeError(f"the server agent failed: {failure.text}")
