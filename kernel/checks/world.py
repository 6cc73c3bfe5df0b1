# Compiled with mypyc.
"""`World`, the argument of a check. It notes what the check reads, so that the check runs only when that changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gridloom.kernel.checks.errors import AgentsOutOfReach
from gridloom.kernel.checks.history import Row, Table
from gridloom.model.errors import suggest


class RunState:
    """What all the checks of a run read. On its own it has no agents, as in a live run."""

    def __init__(self, agent_names: Iterable[str], healed_at: float) -> None:
        self.now = 0.0
        self.healed_at = healed_at
        self.tables: defaultdict[str, Table] = defaultdict(Table)
        self.steps = dict.fromkeys(agent_names, 0)
        """By the agents' name, a number that rises whenever one of them may have changed."""

    def lend_agents(self, name: str) -> list[Any]:
        raise AgentsOutOfReach

    def absent_agent(self) -> str:
        """The address of an agent that `lend_agents` has left out during this call, if there is one."""
        return ""

    def take_back_agents(self) -> str:
        """Called after each check. Returns the attribute that the check has changed, if any."""
        return ""


class World:
    """A run so far, as one check sees it."""

    def __init__(self, run: RunState) -> None:
        self.state: dict[Any, Any] = {}
        """This check's own dict, which is kept from one of its calls to the next."""
        self._run = run
        self._counts: dict[str, int] = {}
        self._steps: dict[str, int] = {}
        self._time_s: float | None = None
        """For all that the check has ever read, how things stood at its last call."""
        self._given: dict[str, int] = {}
        self._new: dict[str, list[Row]] = {}
        """By table, the number of rows that `new_rows` has given, and those that it gives during this call."""

    @property
    def now(self) -> float:
        """The model time."""
        self._time_s = self._run.now
        return self._run.now

    @property
    def healed_at(self) -> float:
        """When the last fault ends: 0 if there is none, and infinite if one other than a skew never ends."""
        self._time_s = self._run.now
        return self._run.healed_at

    def rows(self, table: str) -> list[Row]:
        """The table's rows so far, oldest first. Each is a dict of `time_s`, `agent` and its columns."""
        self._counts[table] = 0
        return self._run.tables[table].rows()

    def new_rows(self, table: str) -> list[Row]:
        """The rows that this function has not given to an earlier call of this check."""
        if table not in self._new:
            rows = self.rows(table)
            self._new[table] = rows[self._given.get(table, 0) :]
            self._given[table] = len(rows)
        return self._new[table]

    def agents(self, name: str) -> list[Any]:
        """The agents of a name, in the order of their hosts. Those that are crashed are left out."""
        if name not in self._run.steps:
            raise ValueError(f"no agents have the name {name!r:.80}. {suggest(str(name), self._run.steps)}")
        self._steps[name] = 0
        return self._run.lend_agents(name)

    def _reads_only_rows(self) -> bool:
        return bool(self._counts) and not self._steps and self._time_s is None

    def _is_outdated(self) -> bool:
        """Whether anything that the check reads can have changed. If it has read nothing, there is no telling."""
        run = self._run
        for table, count in self._counts.items():
            if run.tables[table].count != count:
                return True
        for name, steps in self._steps.items():
            if run.steps[name] != steps:
                return True
        if self._time_s is not None:
            return self._time_s != run.now
        return not (self._counts or self._steps)

    def _end_call(self) -> None:
        run = self._run
        for table in self._counts:
            self._counts[table] = run.tables[table].count
        for name in self._steps:
            self._steps[name] = run.steps[name]
        if self._time_s is not None:
            self._time_s = run.now
        if self._new:
            self._new = {}
