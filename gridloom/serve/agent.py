"""The server agent on the wall clock, with the few things that only real work asks of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from gridloom.agents.boinc.server.agent import Server
from gridloom.agents.boinc.server.transitioner import Report
from gridloom.agents.boinc.server.units import ANY_PLATFORM
from gridloom.agents.boinc.settings import ProjectSetup
from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import TaskRunner
from gridloom.model.hosts.host import Host
from gridloom.model.workload import Bag, IdenticalTasks, Task, Workload
from gridloom.protocol.codec import pack_value, unpack_value
from gridloom.protocol.output import Output, Progress, Rows, Total
from gridloom.protocol.plan import Options, Placement
from gridloom.serve.stage import endless_plan
from gridloom.serve.state import State
from gridloom.simclock.cpu.processor import Cpu
from gridloom.simclock.links.sharing import LinkSharing

_STEPS = 10_000


class ProjectServer(Server):
    """Its answers are the hashes of real outputs. Sending, timing out and validating are all its base's."""

    def __init__(self) -> None:
        super().__init__()
        self.params["born"](self)

    def take_new_work(self) -> None:
        self.backlog.next_arrival = self.now
        self.scheduler.wake()

    def take_failure(self, task: int) -> None:
        if task in self.transitioner.live:
            self.transitioner.abandon(self.transitioner.live[task])
            self.scheduler.commit()

    def withdraw(self, places: Collection[tuple[int, int]]) -> None:
        """Closes open units with no answer. Each is given by its batch and its place there."""
        backlog, transitioner = self.backlog, self.transitioner
        for batch in {batch for batch, _ in places}:
            backlog.create_all(backlog.batches[batch])
        self.scheduler.commit()
        for unit in [unit for unit in backlog.units.values() if (unit.batch, unit.index) in places]:
            for task in unit.live:
                transitioner.abandon(transitioner.live[task])
            unit.done = True
            backlog.complete(unit)
            backlog.requeue(unit)
        self.scheduler.commit()

    def stranded_among(self, clients: Collection[str]) -> int:
        """The open units that are with nobody, and that none of these clients can get."""
        platforms = self.transitioner.platforms
        return sum(
            all(one in unit.clients or unit.platform not in (ANY_PLATFORM, platforms.get(one)) for one in clients)
            for unit in self.backlog.units.values()
            if unit.clients and not unit.live
        )

    def reconsider(self, flop: float) -> None:
        """Brings the open units under settings that have changed. A lower quorum can finish some."""
        for unit in [unit for unit in self.backlog.units.values() if not unit.done]:
            unit.flop, unit.trusted, unit.need = flop, "", self.project.settings.quorum
            unit.platform = unit.platform if self.project.settings.homogeneous_redundancy else ANY_PLATFORM
            votes = Counter(answer.value for answer in unit.answers)
            answers, unit.answers = sorted(unit.answers, key=lambda answer: -votes[answer.value]), ()
            judged = tuple(one for answer in answers for one in self.transitioner.validator.add_answer(unit, answer))
            if unit.done:
                self.backlog.complete(unit)
                self.records.report(self.now, Report(unit, None, True, judged), answers[0].client, unit.canonical)
            self.backlog.requeue(unit)
        self.scheduler.commit()


class _Inputs(Workload):
    def __init__(self, state: State, flop: float) -> None:
        self._state = state
        self._task = IdenticalTasks(Task(flop))

    def bag(self, number: int) -> Bag | None:
        (count,) = self._state.row("SELECT count(*) FROM units WHERE batch = ?", number)
        return Bag(0.0, count, self._task) if count else None

    def uniform(self) -> bool:
        return True


class Life:
    """One incarnation of the agent, built from the database. Model time is Unix time.

    The agent never waits, so whoever holds it calls its handlers, and the clock is moved only before such a call.
    """

    server: ProjectServer

    def __init__(self, state: State, setup: ProjectSetup, flop: float) -> None:
        self._state = state
        self._unsaved: dict[str, bytes | None] = {}
        self._rows: list[Rows] = []
        self._earlier = {name: (count, total) for name, count, total in state.rows("SELECT * FROM totals")}
        self.totals = dict(self._earlier)
        """The count and the sum of each record, over all lives."""
        self._recorded: set[str] = set()
        params = {"setup": replace(setup, workload=_Inputs(state, flop)), "born": self._born}
        plan = endless_plan([Host("here")], [Placement("server", "boinc", ProjectServer, [0], [params])])
        clock = Clock()
        self._engine = Engine(plan, Options(), Backend(clock, TaskRunner(), LinkSharing(clock), Cpu, self._take, self))
        self._advance(0.0)

    def reach(self, now: float) -> None:
        """A wall clock that is set back leaves the agent's standing."""
        now = max(now, self._engine.clock.now)
        self.server.at(now, lambda: None)
        self._advance(now)

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Those that the agent has written since the last call, each with its table."""
        self._take(self._engine.progress(self._engine.clock.now))
        taken, self._rows = self._rows, []
        return ((rows.table, dict(zip(rows.columns, row, strict=True))) for rows in taken for row in rows.rows)

    def write_store(self) -> None:
        for key, value in self._unsaved.items():
            if value is None:
                self._state.run("DELETE FROM store WHERE key = ?", key)
            else:
                self._state.run("REPLACE INTO store VALUES (?, ?)", key, value)
        self._unsaved.clear()

    def write_totals(self) -> None:
        while self._recorded:
            name = self._recorded.pop()
            self._state.run("REPLACE INTO totals VALUES (?, ?, ?)", name, *self.totals[name])

    def load(self, address: str) -> dict[str, Any]:
        return {key: unpack_value(value) for key, value in self._state.rows("SELECT * FROM store")}

    def save(self, address: str, key: str, value: object) -> None:
        self._unsaved[key] = pack_value(value)

    def delete(self, address: str, key: str) -> None:
        self._unsaved[key] = None

    def _born(self, server: ProjectServer) -> None:
        self.server = server

    def _advance(self, now: float) -> None:
        while not self._engine.advance(now, _STEPS):
            if (failure := self._engine.clock.failure) is not None:
                raise RuntimeError(f"the server agent failed: {failure.text}")

    def _take(self, output: Output) -> None:
        if isinstance(output, Rows):
            self._rows.append(output)
        elif isinstance(output, Progress):
            for total in output.changed:
                self._add(total)

    def _add(self, total: Total) -> None:
        count, amount = self._earlier.get(total.name, (0, 0.0))
        self.totals[total.name] = count + total.count, amount + total.sum
        self._recorded.add(total.name)
