"""A running project: its agent and its database, which change together or not at all."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from gridloom.deploy.addresses import cause_of
from gridloom.serve.agent import Life, ProjectServer
from gridloom.serve.notices import STORAGE_ERRORS, Notices, counted, log, printable
from gridloom.serve.project_file import ProjectFile
from gridloom.serve.release import Release
from gridloom.serve.state import State

BATCH = 200
"""Older batches go first, so with a quorum the results of a long job come as it goes, and not all near its end."""

STUCK = """(state = 'failed' OR state = 'open' AND (
    SELECT min(state IN ('failed', 'timed_out', 'dropped')) FROM tasks WHERE unit = units.id
))"""
"""Of a unit: it was given up, or all the tasks that it has had came to nothing."""
_PRESENT_S = 600.0


class Input(NamedTuple):
    name: bytes
    size: int
    md5: str
    stamp: str


class Project:
    def __init__(self, file: ProjectFile, state: State, clock: Callable[[], float] = time.time) -> None:
        self.file = file
        self.state = state
        self.notices = Notices()
        self.release = Release(file.application, state)
        self.now = clock
        self._life: Life | None = None
        with self.transaction() as server:
            self.version = self._follow_changes(server)

    @contextmanager
    def transaction(self) -> Iterator[ProjectServer]:
        """All is on the disk when the block ends, which must not await. An error in it is a crash of the agent."""
        state, before = self.state, self.state.changes
        try:
            state.run("BEGIN")
            life = self._life = self._life or Life(state, self.file.setup, self.file.task_flop)
            life.reach(self.now())
            self.book()
            yield life.server
            self.book()
            life.write_store()
            wrote = state.changes != before
            if wrote:  # Totals alone can wait, so that a host that only asks costs no write.
                life.write_totals()
            state.run("COMMIT")
        except BaseException as error:
            self._life = None
            state.roll_back()
            if isinstance(error, STORAGE_ERRORS):
                self.cannot_store(error)
            raise
        if wrote:
            self.notices.clear("state")

    def cannot_store(self, error: BaseException) -> None:
        file = getattr(error, "filename", None)
        where = printable(os.path.dirname(file) if file else str(self.state.folder))
        self.notices.show("state", f"{where} cannot be written: {cause_of(error)}. All waits until it can.")

    def book(self) -> None:
        """Enters the agent's decisions, which it gives as rows just as in a simulation."""
        assert self._life is not None
        run = self.state.run
        for table, row in self._life.rows():
            if table == "boinc_tasks" and row["outcome"] == "timed_out":
                run("UPDATE tasks SET state = 'timed_out' WHERE id = ?", row["task"])
            elif table == "boinc_units":
                run("UPDATE units SET state = 'done', answer = ? WHERE number = ?", row["answer"], row["unit"])
            elif table == "boinc_results":
                run("UPDATE tasks SET state = ? WHERE id = ?", "valid" if row["valid"] else "invalid", row["task"])
                run(
                    "UPDATE hosts SET valid = valid + ?, invalid = invalid + ?, credit = credit + ? "
                    "WHERE id = (SELECT host FROM tasks WHERE id = ?)",
                    *(row["valid"], not row["valid"], row["credit"], row["task"]),
                )

    def add(self, server: ProjectServer, inputs: Sequence[Input]) -> None:
        (first,) = self.state.row("SELECT coalesce(max(batch) + 1, 0) FROM units")
        for k, one in enumerate(inputs):
            self.state.run(
                "INSERT INTO units (name, size, md5, stamp, batch, place) VALUES (?, ?, ?, ?, ?, ?)",
                *(*one, first + k // BATCH, k % BATCH),
            )
        server.take_new_work()

    def close_units(self, server: ProjectServer, units: Sequence[Any], state: str = "withdrawn") -> None:
        """They get no result. Hosts that hold their tasks are told to abort them."""
        open_units = [unit for unit in units if unit["state"] == "open"]
        if open_units:
            server.withdraw({(unit["batch"], unit["place"]) for unit in open_units})
        for unit in open_units:
            self.state.run(
                "UPDATE tasks SET state = iif(state = 'live', 'aborted', 'needless') "
                "WHERE unit = ? AND state IN ('live', 'pending')",
                unit["id"],
            )
        for unit in units:
            self.state.run("UPDATE units SET state = ? WHERE id = ?", state, unit["id"])

    def give_up_if_hopeless(self, server: ProjectServer, unit_id: int) -> None:
        """Its errors are its failed tasks, and its answers outside the largest group of equal ones."""
        unit = self.state.row("SELECT * FROM units WHERE id = ?", unit_id)
        tasks = self.state.rows("SELECT * FROM tasks WHERE unit = ? AND state IN ('failed', 'pending')", unit_id)
        groups = Counter(task["output"] for task in tasks if task["state"] == "pending")
        errors = len(tasks) - max(groups.values(), default=0)
        if unit["state"] == "open" and errors >= self.file.work.max_errors:
            self.close_units(server, [unit], "failed")
            log.warning("%s is given up: %s failed or disagreed", printable(unit["name"]), counted(errors, "task"))

    def counts(self, kind: str) -> Counter[str]:
        """Of "units" or of "tasks", by their state."""
        return Counter(dict(self.state.rows("SELECT state, count FROM counts WHERE kind = ?", kind)))

    def totals(self) -> dict[str, tuple[int, float]]:
        if self._life is not None:
            return self._life.totals
        return {name: (count, total) for name, count, total in self.state.rows("SELECT * FROM totals")}

    def client(self, host: Any) -> str:
        """What the server agent calls a host. It gives no unit twice to one client."""
        return f"account {host['account']}" if self.file.work.one_per_account else f"host {host['id']}"

    def stranded(self) -> int:
        since = self.now() - _PRESENT_S - 2 * self.file.setup.reconnect_s
        present = {self.client(host) for host in self.state.run("SELECT id, account FROM hosts WHERE seen > ?", since)}
        return self._life.server.stranded_among(present) if self._life is not None and present else 0

    def _follow_changes(self, server: ProjectServer) -> int:
        """Deals with what the owner has changed since the last start, and returns the application's version."""
        state, file, setup, work = self.state, self.file, self.file.setup, self.file.work
        version: int = state.fact("version", 0) + state.change_fact("files", " ".join(self.release.by_name))
        state.change_fact("version", version)
        # Under another idea of who a client is, a host could confirm its own answer.
        other_answers = state.change_fact("recipe", repr((self.release.recipe, work.one_per_account)))
        keys = setup.settings
        voting = file.task_flop, keys.quorum, keys.homogeneous_redundancy, keys.adaptive_replication
        limits = setup.deadline_s, file.time_limit_s, work.max_output, work.max_errors
        other_terms = state.change_fact("terms", repr((voting, limits)))
        if other_answers or other_terms:
            sent = "state IN ('open', 'failed') AND number IS NOT NULL"
            units = state.rows(f"SELECT * FROM units WHERE {sent if other_answers else STUCK} ORDER BY id")
            self.close_units(server, units)
            self.add(server, [Input(*(unit[field] for field in Input._fields)) for unit in units])
            server.reconsider(file.task_flop)
            state.run("UPDATE hosts SET failed_in_a_row = 0")
            if units:
                changed = "The application has" if other_answers else "The settings have"
                log.info("%s changed: starting %s again", changed, counted(len(units), "unfinished unit"))
        return version
