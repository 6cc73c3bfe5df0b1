# Compiled with mypyc.
"""Adds each row that an agent writes to the totals of its project and its client."""

from __future__ import annotations

from typing import Any, Final

from gridloom.agents.boinc.figures.totals.client import ClientTotals
from gridloom.agents.boinc.figures.totals.project import ProjectTotals
from gridloom.agents.boinc.figures.totals.tasks import SentTask
from gridloom.agents.boinc.messages import RIGHT_ANSWER
from gridloom.protocol.output import Rows

_ENDED_UNIT: Final = "project", "app", "time_s", "unit", "batch", "flop", "first_sent_s", "tasks", "answers"

Projects = dict[str, ProjectTotals]
Clients = dict[str, ClientTotals]


def add_rows(rows: Rows, projects: Projects, clients: Clients) -> None:
    if rows.table == "boinc_tasks":
        _add_tasks(rows, projects, clients)
    elif rows.table == "boinc_runs":
        _add_runs(rows, projects, clients)
    elif rows.table == "boinc_units":
        _add_units(rows, projects)
    elif rows.table == "boinc_results":
        _add_results(rows, projects, clients)
    elif rows.table == "boinc_failed_units":
        _add_failed_units(rows, projects)
    elif rows.table == "boinc_sends":
        _add_sends(rows, projects, clients)
    elif rows.table == "boinc_late_answers":
        for name, app, unit_open, flop, answer in rows.pick("project", "app", "unit_open", "flop", "answer"):
            if unit_open:
                projects[name].apps[app].add_late_answer(flop if answer == RIGHT_ANSWER else 0.0)
    elif rows.table == "boinc_departures":
        for client, name in rows.pick("agent", "project"):
            clients[client].left += (name,)
            projects[name].clients_left += 1
    elif rows.table == "boinc_meters":
        for client, *reading in rows.pick("agent", "event", "time_s", "on_s", "cpu_s", "monotony", "debts_s"):
            clients[client].add_meter_reading(*reading)


def _places(rows: Rows, *names: str) -> list[int]:
    """Of these columns in a row. For the large tables, indexing is much faster than `Rows.pick`."""
    return [rows.columns.index(name) for name in names]


class _SentTasks:
    """Reads what `boinc_sends` and `boinc_tasks` have in common."""

    def __init__(self, rows: Rows, clients: Clients) -> None:
        self._clients = clients
        self._task, self._unit, self._app, self._version = _places(rows, "task", "unit", "app", "version")
        self._client, self._sent_s, self._deadline_s = _places(rows, "client", "sent_s", "deadline_s")

    def read(self, row: list[Any], project: ProjectTotals) -> SentTask:
        version, client = project.apps[row[self._app]].version(row[self._version]), self._clients[row[self._client]]
        return SentTask(row[self._task], row[self._unit], version, client, row[self._sent_s], row[self._deadline_s])


def _add_sends(rows: Rows, projects: Projects, clients: Clients) -> None:
    sent_tasks, name = _SentTasks(rows, clients), rows.columns.index("project")
    for row in rows.rows:
        project = projects[row[name]]
        project.add_send(sent_tasks.read(row, project))


def _add_tasks(rows: Rows, projects: Projects, clients: Clients) -> None:
    sent_tasks = _SentTasks(rows, clients)
    name, time_s, outcome, unit_open = _places(rows, "project", "time_s", "outcome", "unit_open")
    flop, estimate_flop, answer = _places(rows, "flop", "estimate_flop", "answer")
    for row in rows.rows:
        project = projects[row[name]]
        sent = sent_tasks.read(row, project)
        right_flop: float = row[flop] if row[answer] == RIGHT_ANSWER else 0.0
        project.add_task(sent, row[outcome], row[time_s], row[unit_open], right_flop)
        project.add_estimate(sent, row[estimate_flop], row[flop])


def _add_runs(rows: Rows, projects: Projects, clients: Clients) -> None:
    address, name, task, outcome, warmup = _places(rows, "agent", "project", "task", "outcome", "warmup")
    flop, cpu_s, rolled_back_s = _places(rows, "computed_flop", "cpu_s", "rolled_back_s")
    gpu, gpu_s, rolled_back_gpu_s = _places(rows, "gpu", "gpu_s", "rolled_back_gpu_s")
    for row in rows.rows:
        client, project = clients[row[address]], projects[row[name]]
        charged_s: float = row[cpu_s]
        client.charged_s += charged_s
        if row[gpu]:
            client.charge_gpu(row[gpu], row[gpu_s])
            if not row[warmup]:
                project.add_gpu_run(row[task], client, row[gpu], row[gpu_s], row[rolled_back_gpu_s])
        if row[warmup]:
            client.warmup_charged_s += charged_s
            project.add_run(row[task], client, row[outcome], 0.0, 0.0, 0.0)
        else:
            project.add_run(row[task], client, row[outcome], row[flop], charged_s, row[rolled_back_s])


def _add_units(rows: Rows, projects: Projects) -> None:
    name, app_name, time_s, unit, batch, flop, sent_s, tasks, answers = _places(rows, *_ENDED_UNIT)
    right_answers, trusted, answer = _places(rows, "right_answers", "trusted", "answer")
    for row in rows.rows:
        project = projects[row[name]]
        app = project.apps[row[app_name]]
        project.add_unit(app, row[time_s], row[unit], row[batch], row[flop], row[trusted], row[answer])
        sums = project.unit_sums(app, row[time_s], row[sent_s])
        if sums is not None:
            sums.add_done(row[flop], row[tasks], row[answers], row[right_answers], row[answer] == RIGHT_ANSWER)


def _add_failed_units(rows: Rows, projects: Projects) -> None:
    picked = rows.pick(*_ENDED_UNIT, "right_answers")
    for name, app_name, time_s, unit, batch, flop, sent_s, tasks, answers, right_answers in picked:
        project = projects[name]
        app = project.apps[app_name]
        project.add_failed_unit(app, time_s, unit, batch, flop)
        sums = project.unit_sums(app, time_s, sent_s)
        if sums is not None:
            sums.add_failed(flop, tasks, answers, right_answers)


def _add_results(rows: Rows, projects: Projects, clients: Clients) -> None:
    name, app, client, time_s = _places(rows, "project", "app", "client", "time_s")
    valid, late, credit = _places(rows, "valid", "late", "credit")
    for row in rows.rows:
        project = projects[row[name]]
        if project.after_warmup(row[time_s]):
            project.apps[row[app]].add_result(row[valid], row[late], row[credit])
            clients[row[client]].account(row[name]).add_result(row[valid], row[credit])
