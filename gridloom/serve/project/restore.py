"""Fills a new server agent from the database: its open units, their tasks, and what it has learnt of its hosts.

The tables are the only stored state, so the project file may have changed since they were written.
"""

from __future__ import annotations

from sqlite3 import Row

from gridloom.agents.boinc.server.units import Answer, LiveTask, Unit
from gridloom.model.units import REFERENCE_SPEED
from gridloom.serve.project.agent import SHORTEST_RUN_S, RealServer, client_name
from gridloom.serve.project.project_file import ProjectFile
from gridloom.serve.project.state import State

RUN_TIMES_RECALLED = 5000

_TASKS = """
SELECT tasks.*, account, cores, number, app FROM tasks JOIN hosts ON hosts.id = host JOIN units ON units.id = unit
"""
_STREAKS = """
WITH spoilt AS (SELECT host, max(id) AS last FROM tasks WHERE state IN ('invalid', 'failed', 'timed_out') GROUP BY host)
SELECT host, count(*) FROM tasks AS own LEFT JOIN spoilt USING (host) WHERE state = 'valid' AND id > coalesce(last, 0)
AND EXISTS (SELECT 1 FROM tasks WHERE unit = own.unit AND state = 'valid' AND id != own.id) GROUP BY host
"""
"""Each host's valid results since its last bad one, without those that no other host has confirmed."""


def restore(server: RealServer, state: State, file: ProjectFile) -> None:
    """It leaves the tasks that are past their deadlines to time out as usual."""
    backlog, transitioner = server.backlog, server.transitioner
    backlog.next_batch = state.row("SELECT coalesce(max(batch) + 1, 0) FROM units")[0]
    backlog.next_unit = state.row("SELECT coalesce(max(number) + 1, 0) FROM units")[0]
    transitioner.newest_task = state.next_id("tasks", server.now) - 1
    for (batch,) in state.rows("SELECT DISTINCT batch FROM units WHERE state = 'open' ORDER BY batch"):
        _restore_batch(server, state, batch)
    _recall_run_times(server, state, file)
    if any(app.adaptive for app in backlog.apps):
        transitioner.validator.consecutive_valid.update({client_name(host): n for host, n in state.rows(_STREAKS)})
    last_sent: dict[int, int] = {}
    of_open_units = "WHERE unit IN (SELECT id FROM units WHERE state = 'open' AND number IS NOT NULL) ORDER BY tasks.id"
    for row in state.rows(f"{_TASKS} {of_open_units}"):
        _restore_task(server, backlog.units[row["number"]], row, file)
        last_sent[row["number"]] = row["id"]
    for number in sorted(last_sent, key=last_sent.__getitem__):
        server.relabel(number, {})
    server.scheduler.wake()


def _restore_batch(server: RealServer, state: State, number: int) -> None:
    """The units of a batch that nothing has happened to are created later, when a search reaches them."""
    backlog = server.backlog
    batch = backlog.open_batch(number)
    if state.row("SELECT 1 FROM units WHERE batch = ? AND (number IS NOT NULL OR state != 'open')", number):
        (part,) = [part for part in batch.parts if part.count]
        for row in state.rows("SELECT number, state FROM units WHERE batch = ? ORDER BY place", number):
            unit = part.take()
            if row["state"] == "open":
                backlog.add(unit, backlog.next_unit if row["number"] is None else row["number"])
            else:
                backlog.count_done(batch, part, 1)


def _recall_run_times(server: RealServer, state: State, file: ProjectFile) -> None:
    """Only those of today's programs."""
    newest = "tasks.id IN (SELECT id FROM tasks ORDER BY id DESC LIMIT ?)"
    timed = "tasks.state IN ('pending', 'valid', 'invalid') AND elapsed_s IS NOT NULL AND tasks.speed > 0"
    query = f"{_TASKS} WHERE {newest} AND {timed} AND version = ? ORDER BY tasks.id"
    for row in state.rows(query, RUN_TIMES_RECALLED, state.fact("version")):
        app = file.apps[row["app"]]
        key = server.backlog.apps[app.index].versions[app.version_for(row["gpu"]) or 0].key
        scale = max(SHORTEST_RUN_S, row["elapsed_s"]) * row["speed"] / app.task_flop
        server.transitioner.hosts.learn(server.know(row["host"], row["account"]), key, scale)


def _restore_task(server: RealServer, unit: Unit, row: Row, file: ProjectFile) -> None:
    transitioner, by_account = server.transitioner, file.work.one_per_account
    client = server.know(row["host"], row["account"])
    taker = row["account"] if by_account else client
    unit.first_sent = unit.first_sent or row["sent"]
    unit.clients += (client,)
    unit.own_details().users += (taker,) if by_account else ()
    unit.own_details().returned = tuple(one for one in unit.details.returned if one != taker)
    task = LiveTask(row["id"], unit, client, row["sent"], row["deadline"])
    task.version, task.gpu = file.apps[row["app"]].version_for(row["gpu"]) or 0, row["gpu"]
    task.run_s = unit.spec.flop / (row["speed"] or REFERENCE_SPEED)
    if row["state"] == "pending" and row["answer"] is not None:
        unit.answers += (Answer(task.number, client, row["answer"], row["reported"] <= task.deadline),)
    elif row["state"] in ("live", "pending"):
        task.turns += len(transitioner.tasks_of(client)) // (row["cores"] or 1)
        transitioner.track(task)
        if row["state"] == "pending":
            transitioner.hold(task)
    elif row["state"] == "timed_out" and row["reported"] is None:
        unit.own_details().overdue += (task,)
    else:
        unit.own_details().returned += (taker,) if row["state"] == "timed_out" else ()
        return
    if unit.app.homogeneous:
        unit.own_details().platform = row["platform"]
