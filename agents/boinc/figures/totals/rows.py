# Compiled with mypyc.
"""Adds each row that an agent writes to the totals of its project and its client."""

from __future__ import annotations

from typing import Final

from gridloom.agents.boinc.figures.totals.client import ClientTotals
from gridloom.agents.boinc.figures.totals.project import ProjectTotals
from gridloom.agents.boinc.figures.totals.tasks import SentTask
from gridloom.agents.boinc.messages import RIGHT_ANSWER
from gridloom.protocol.output import Rows

_SENT: Final = "project", "task", "unit", "app", "version", "client", "sent_s", "deadline_s"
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
        for name, task, unit, app, version, client, sent_s, deadline_s in rows.pick(*_SENT):
            project = projects[name]
            project.add_send(
                SentTask(task, unit, project.apps[app].version(version), clients[client], sent_s, deadline_s)
            )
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


def _add_tasks(rows: Rows, projects: Projects, clients: Clients) -> None:
    picked = rows.pick(*_SENT, "time_s", "outcome", "unit_open", "flop", "estimate_flop", "answer")
    for (
        name,
        task,
        unit,
        app,
        version,
        client,
        sent_s,
        due_s,
        time_s,
        outcome,
        is_open,
        flop,
        estimate,
        answer,
    ) in picked:
        project = projects[name]
        sent = SentTask(task, unit, project.apps[app].version(version), clients[client], sent_s, due_s)
        project.add_task(sent, outcome, time_s, is_open, flop if answer == RIGHT_ANSWER else 0.0)
        project.add_estimate(sent, estimate, flop)


def _add_runs(rows: Rows, projects: Projects, clients: Clients) -> None:
    of_gpu = "gpu", "gpu_s", "rolled_back_gpu_s"
    picked = rows.pick(
        "agent", "project", "task", "outcome", "computed_flop", "cpu_s", "rolled_back_s", "warmup", *of_gpu
    )
    for address, name, task, outcome, flop, cpu_s, rolled_back_s, warmup, gpu, gpu_s, rolled_back_gpu_s in picked:
        client, project = clients[address], projects[name]
        client.charged_s += cpu_s
        if gpu:
            client.charge_gpu(gpu, gpu_s)
            if not warmup:
                project.add_gpu_run(task, client, gpu, gpu_s, rolled_back_gpu_s)
        if warmup:
            client.warmup_charged_s += cpu_s
            project.add_run(task, client, outcome, 0.0, 0.0, 0.0)
        else:
            project.add_run(task, client, outcome, flop, cpu_s, rolled_back_s)


def _add_units(rows: Rows, projects: Projects) -> None:
    picked = rows.pick(*_ENDED_UNIT, "right_answers", "trusted", "answer")
    for name, app_name, time_s, unit, batch, flop, sent_s, tasks, answers, right_answers, trusted, answer in picked:
        project = projects[name]
        app = project.apps[app_name]
        project.add_unit(app, time_s, unit, batch, flop, trusted, answer)
        sums = project.unit_sums(app, time_s, sent_s)
        if sums is not None:
            sums.add_done(flop, tasks, answers, right_answers, answer == RIGHT_ANSWER)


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
    picked = rows.pick("project", "app", "client", "time_s", "valid", "late", "credit")
    for name, app, client, time_s, valid, late, credit in picked:
        project = projects[name]
        if project.after_warmup(time_s):
            project.apps[app].add_result(valid, late, credit)
            account = clients[client].account(name)
            account.credit += credit
            account.invalid += not valid
