"""A running project: its server agent and its database, which change together in transactions."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from sqlite3 import Row
from typing import NamedTuple

import tomli_w

from gridloom.agents.boinc.messages import Result
from gridloom.agents.boinc.server.validator import CREDIT_PER_FLOP
from gridloom.deploy.addresses import cause_of
from gridloom.model.units import DAY, counted
from gridloom.serve.logs import Warnings, log, printable
from gridloom.serve.project.agent import SHORTEST_RUN_S, AgentRunner, RealServer
from gridloom.serve.project.app_version import AppVersion
from gridloom.serve.project.project_file import ProjectFile
from gridloom.serve.project.restore import restore
from gridloom.serve.project.state import STORAGE_ERRORS, State
from gridloom.serve.project.work import App

BATCH = 200
"""Units in a batch. Older batches go first, so with a quorum a long job's results come steadily, not all at its end."""

STUCK = """(state = 'failed' OR state = 'open' AND (
    SELECT min(state IN ('failed', 'timed_out', 'dropped', 'aborted')) FROM tasks WHERE unit = units.id
))"""
"""An SQL condition on a unit: it was given up, or all its tasks so far have ended without an output."""
AWAITED = """tasks.reported IS NULL AND (
    tasks.state = 'live' OR tasks.state = 'timed_out' AND units.state = 'open'
    OR tasks.state IN ('timed_out', 'aborted') AND units.state = 'done'
)"""
"""An SQL condition on a task and its unit: its output is still taken. Once the unit is done, that is for its credit."""
CREDIT_HALF_LIFE_S = 7 * DAY
_RECENT_S = 600.0


class Input(NamedTuple):
    name: bytes
    size: int
    md5: str
    stamp: str


class Project:
    def __init__(self, file: ProjectFile, state: State, clock: Callable[[], float] = time.time) -> None:
        self.file = file
        self.state = state
        self.warnings = Warnings()
        self.refusals: dict[tuple[str, str], float] = {}
        """When each caller that has no row in `hosts` was last turned away, by its address and the cause."""
        self.now = clock
        self._agent: AgentRunner | None = None
        self.reload(file)

    def reload(self, file: ProjectFile) -> None:
        """Serves this project file from now on. If it raises, nothing has changed."""
        state, earlier = self.state, self.file
        versions = {id(one): AppVersion(one, state) for app in file.apps.values() for one in app.all_programs}
        self.file, self._agent = file, None
        try:
            with self.transaction(lambda: self._apply_changed_settings(versions)):
                version: int = state.fact("version")
        except BaseException:
            self.file = earlier
            raise
        self.version = version
        self.app_versions = versions
        """By the `id` of their programs."""
        self.app_files = {name: one for signed in versions.values() for name, one in signed.files.items()}
        for path in state.application.iterdir():
            if path.name not in self.app_files:
                path.unlink()

    @contextmanager
    def transaction(self, first: Callable[[], None] = lambda: None) -> Iterator[RealServer]:
        """All is on the disk when the block ends. It must not await. After an error the agent is rebuilt."""
        state, before = self.state, self.state.changes
        try:
            state.execute("BEGIN")
            first()
            is_new = self._agent is None
            agent = self._agent = self._agent or AgentRunner(state, self.file)
            agent.advance(self.now())
            if is_new:
                restore(agent.server, state, self.file)
            self.apply_decisions()
            yield agent.server
            self.apply_decisions()
            wrote = state.changes != before
            if wrote:  # Totals alone can wait, so that a host that only asks for work costs no write.
                for name, total in agent.totals.items():
                    state.execute("REPLACE INTO totals VALUES (?, ?, ?)", name, *total)
            state.execute("COMMIT")
        except BaseException as error:
            self._agent = None
            state.database.rollback()
            if isinstance(error, STORAGE_ERRORS):
                self.warn_of_storage(error)
            raise
        if wrote:
            self.warnings.set("state", None)

    def warn_of_storage(self, error: BaseException) -> None:
        file = getattr(error, "filename", None)
        where = printable(os.path.dirname(file) if file else str(self.state.folder))
        self.warnings.set("state", f"{where} cannot be written: {cause_of(error)}. The project waits until it can.")

    def apply_decisions(self) -> None:
        """Copies the agent's time-outs and verdicts to the database. It writes them as rows, as in a simulation."""
        assert self._agent is not None
        server, execute = self._agent.server, self.state.execute
        done = []
        for table, row in self._agent.take_rows():
            if table == "boinc_tasks" and row["outcome"] == "timed_out":
                execute("UPDATE tasks SET state = 'timed_out' WHERE id = ?", row["task"])
            elif table == "boinc_units":
                execute("UPDATE units SET state = 'done', answer = ? WHERE number = ?", row["answer"], row["unit"])
                done.append(row["unit"])
            elif table == "boinc_results":
                self._judge(row["task"], row["valid"], row["credit"])
        for unit in filter(None, map(server.backlog.units.get, done)):  # Its other tasks are no longer needed.
            live = [task.number for task in unit.live]
            for task in live:
                execute("UPDATE tasks SET state = 'aborted' WHERE id = ? AND state = 'live'", task)
            server.release(live)

    def vote(self, server: RealServer, task_id: int, answer: str) -> None:
        """Gives a pending task its answer, which is compared with those of its unit's other tasks."""
        task = self.state.row(
            "SELECT tasks.*, account, number, app, units.state AS unit_state, units.answer AS accepted "
            "FROM tasks JOIN units ON units.id = unit JOIN hosts ON hosts.id = host WHERE tasks.id = ?",
            task_id,
        )
        self.state.execute("UPDATE tasks SET answer = ? WHERE id = ?", answer, task_id)
        client = server.know(task["host"], task["account"])
        if task["unit_state"] == "open":
            elapsed_s = max(SHORTEST_RUN_S, task["elapsed_s"])
            server.take_result(Result(task_id, task["number"], task["cpu_s"], elapsed_s, answer), client)
            self.apply_decisions()
            self.enforce_max_errors(server, task["unit"])
        else:
            self._judge_needless(server, task, client, answer == task["accepted"])

    def add_units(self, server: RealServer, inputs: Sequence[Input]) -> None:
        self._insert(inputs)
        server.take_new_work()

    def close_units(self, server: RealServer, units: Sequence[Row], state: str = "withdrawn") -> None:
        """The units get no result. Hosts that hold their tasks will be told to abort them."""
        if places := {(unit["batch"], unit["place"]) for unit in units if unit["state"] == "open"}:
            server.withdraw(places)
        self._close(units, state)

    def restart_units(self, server: RealServer, units: Sequence[Row]) -> None:
        """Replaces each with a new unit of the same input, which any host may get."""
        self.close_units(server, units)
        self.add_units(server, _inputs_of(units))

    def requeue_tasks(self, server: RealServer, tasks: Sequence[Row]) -> None:
        """Aborts live tasks, so that other hosts can get their units at once. That counts as no error."""
        server.release([task["id"] for task in tasks if task["state"] == "live"])
        for task in tasks:
            self.state.execute("UPDATE tasks SET state = 'aborted' WHERE id = ? AND state = 'live'", task["id"])

    def enforce_max_errors(self, server: RealServer, unit_id: int) -> None:
        """A unit's errors are its failed tasks, and its answers outside the largest group of equal ones."""
        unit = self.state.row("SELECT * FROM units WHERE id = ?", unit_id)
        ended = "state = 'failed' OR state = 'pending' AND answer IS NOT NULL"
        tasks = self.state.rows(f"SELECT * FROM tasks WHERE unit = ? AND ({ended})", unit_id)
        groups = Counter(task["answer"] for task in tasks if task["state"] == "pending")
        errors = len(tasks) - max(groups.values(), default=0)
        if unit["state"] == "open" and errors >= self.file.apps[unit["app"]].work.max_errors:
            self.close_units(server, [unit], "failed")
            log.warning("%s is given up: %s failed or disagreed", printable(unit["name"]), counted(errors, "task"))

    def unit_counts(self, app: str | None = None) -> dict[str, int]:
        """As the owner sees them: a unit is open until its result is in the results folder."""
        units = self.state.counts("units" if app is None else f"units/{app}")
        query = "SELECT count(*) FROM units WHERE state = 'done' AND NOT published AND app = coalesce(?, app)"
        (unwritten,) = self.state.row(query, app)
        ended = {state: units[state] for state in ("failed", "cancelled")}
        return {"done": units["done"] - unwritten, "open": units["open"] + unwritten, **ended}

    def totals(self) -> dict[str, tuple[int, float]]:
        return self.state.totals() if self._agent is None else self._agent.totals

    def recent_since(self) -> float:
        """A host that has called since this time is expected to call again."""
        return self.now() - _RECENT_S - 2 * self.file.setup.reconnect_s

    def count_stranded(self) -> int:
        since = self.recent_since()
        hosts = self.state.rows("SELECT id, account, platform FROM hosts WHERE seen > ? AND turned_away IS NULL", since)
        return self._agent.server.count_stranded(hosts) if self._agent and hosts else 0

    def _judge(self, task: int, valid: bool, credit: float) -> None:
        self.state.execute("UPDATE tasks SET state = ? WHERE id = ?", "valid" if valid else "invalid", task)
        self.state.execute(
            "UPDATE hosts SET valid = valid + ?, invalid = invalid + ?, credit = credit + ?, "
            "recent_credit = recent_credit + ? WHERE id = (SELECT host FROM tasks WHERE id = ?)",
            *(valid, not valid, credit, credit * math.log(2) * DAY / CREDIT_HALF_LIFE_S, task),
        )

    def _judge_needless(self, server: RealServer, task: Row, client: str, agrees: bool) -> None:
        """An answer to a unit that is done still earns credit. It is invalid only if outputs must be equal."""
        app, name = self.file.apps[task["app"]], self.file.name
        if task["reported"] <= task["deadline"]:
            server.record("turnaround_s", task["reported"] - task["sent"], project=name)
        if agrees:
            server.record("credit", app.task_flop * CREDIT_PER_FLOP, project=name)
            self._judge(task["id"], True, app.task_flop * CREDIT_PER_FLOP)
        elif app.setup.quorum + app.setup.extra_replicas > 1 and app.work.validator is None:
            server.record("results_invalid", 1.0, project=name)
            server.transitioner.validator.consecutive_valid.pop(client, None)
            self._judge(task["id"], False, 0.0)
        else:
            self.state.execute("UPDATE tasks SET state = 'needless' WHERE id = ?", task["id"])

    def _insert(self, inputs: Sequence[Input]) -> None:
        (batch,) = self.state.row("SELECT coalesce(max(batch) + 1, 0) FROM units")
        ids, now = itertools.count(self.state.next_id("units", self.now())), self.now()
        columns = "id, name, size, md5, stamp, batch, place, app, added"
        for app in self.file.apps.values():
            own = [one for one in inputs if self.file.app_of(one.name) is app]
            for k, one in enumerate(own):
                values = next(ids), *one, batch + k // BATCH, k % BATCH, app.name, now
                self.state.execute(f"INSERT INTO units ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *values)
            batch += math.ceil(len(own) / BATCH)

    def _close(self, units: Sequence[Row], state: str) -> None:
        execute = self.state.execute
        for unit in units:
            execute("UPDATE tasks SET state = 'aborted' WHERE unit = ? AND state = 'live'", unit["id"])
            execute("UPDATE tasks SET state = 'needless' WHERE unit = ? AND state = 'pending'", unit["id"])
            execute("UPDATE units SET state = ? WHERE id = ?", state, unit["id"])

    def _apply_changed_settings(self, versions: dict[int, AppVersion]) -> None:
        """Withdraws or restarts units, if the applications or their settings differ from the last start's."""
        state, apps = self.state, self.file.apps
        files = [
            (app.name, one.platforms, *versions[id(one)].files) for app in apps.values() for one in app.all_programs
        ]
        state.update_fact("version", state.fact("version", 0) + state.update_fact("files", repr(files)))
        state.update_fact("project_file", os.fsencode(self.file.path.absolute()))
        state.update_fact("scenario_table", tomli_w.dumps(self.file.scenario_table))
        gone = f"app NOT IN ({', '.join('?' * len(apps))})"
        self._close(
            state.rows(f"SELECT * FROM units WHERE {gone} AND state NOT IN ('done', 'withdrawn')", *apps), "withdrawn"
        )
        of_gone = f"unit IN (SELECT id FROM units WHERE {gone})"
        state.execute(f"UPDATE tasks SET reported = ? WHERE reported IS NULL AND {of_gone}", self.now(), *apps)
        state.execute(f"UPDATE tasks SET state = 'needless' WHERE state = 'pending' AND {of_gone}", *apps)
        for app in apps.values():
            self._restart_if_changed(app, " ".join(versions[id(one)].identity for one in app.all_programs))

    def _restart_if_changed(self, app: App, identity: str) -> None:
        state, work, setup, suffix = self.state, app.work, app.setup, f"/{app.name}" if app.name else ""
        # Without `one_per_account`, two hosts of one account may have voted on a unit.
        outputs_differ = state.update_fact(f"recipe{suffix}", repr((identity, work.one_per_account)))
        voting = app.task_flop, setup.quorum, setup.homogeneous_redundancy, setup.adaptive_replication
        limits = setup.deadline_s, app.time_limit_s, work.max_output, work.max_errors
        if state.update_fact(f"terms{suffix}", repr((voting, limits))) or outputs_differ:
            sent = "state IN ('open', 'failed') AND number IS NOT NULL"
            units = state.rows(f"SELECT * FROM units WHERE app = ? AND {sent if outputs_differ else STUCK}", app.name)
            self._close(units, "withdrawn")
            self._insert(_inputs_of(units))
            # The validator may have changed too, so its earlier comparisons must not meet a new quorum.
            state.execute("UPDATE tasks SET answer = NULL WHERE stored AND state = 'pending' AND answer != output")
            state.execute("UPDATE hosts SET failed_in_a_row = 0")
            if units:
                changed = "The application has" if outputs_differ else "The settings have"
                log.info("%s changed: starting %s again", changed, counted(len(units), "unfinished unit"))


def _inputs_of(units: Sequence[Row]) -> list[Input]:
    return [Input(*(unit[field] for field in Input._fields)) for unit in sorted(units, key=lambda unit: unit["id"])]
