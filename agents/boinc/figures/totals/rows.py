"""Adds each row that an agent writes to the totals of its project and its client."""

from __future__ import annotations

from gridloom.agents.boinc.figures.totals.client import ClientTotals
from gridloom.agents.boinc.figures.totals.project import ProjectTotals, SentTask
from gridloom.agents.boinc.messages import RIGHT_ANSWER
from gridloom.protocol.output import Rows

_SEND_COLUMNS = "project", "task", "unit", "client", "sent_s", "deadline_s"


def add_rows(rows: Rows, projects: dict[str, ProjectTotals], clients: dict[str, ClientTotals]) -> None:
    if rows.table == "boinc_tasks":
        picked = rows.pick(*_SEND_COLUMNS, "time_s", "outcome", "unit_open", "flop", "answer")
        for project, task, unit, client, sent_s, deadline_s, time_s, outcome, unit_open, flop, answer in picked:
            sent = SentTask(task, unit, clients[client], sent_s, deadline_s)
            projects[project].add_task(sent, outcome, time_s, unit_open, flop if answer == RIGHT_ANSWER else 0.0)
    elif rows.table == "boinc_sends":
        for project, task, unit, client, sent_s, deadline_s in rows.pick(*_SEND_COLUMNS):
            projects[project].add_send(SentTask(task, unit, clients[client], sent_s, deadline_s))
    elif rows.table == "boinc_late_answers":
        for project, flop, answer in rows.pick("project", "flop", "answer"):
            projects[project].add_late_answer(flop if answer == RIGHT_ANSWER else 0.0)
    elif rows.table == "boinc_units":
        names = "project", "time_s", "unit", "batch", "flop", "first_sent_s", "tasks", "trusted", "answer"
        picked = rows.pick(*names, "answers", "right_answers")
        for project, time_s, unit, batch, flop, sent_s, tasks, trusted, answer, answers, right_answers in picked:
            projects[project].add_unit(time_s, unit, batch, flop, trusted, answer)
            projects[project].add_unit_history(time_s, sent_s, flop, tasks, answers, right_answers, answer)
    elif rows.table == "boinc_results":
        for project, client, time_s, valid, credit in rows.pick("project", "client", "time_s", "valid", "credit"):
            if projects[project].add_result(time_s, valid, credit):
                account = clients[client].account(project)
                account.credit += credit
                account.invalid += not valid
    elif rows.table == "boinc_runs":
        picked = rows.pick("agent", "project", "task", "outcome", "computed_flop", "cpu_s", "rolled_back_s", "warmup")
        for address, project, task, outcome, flop, cpu_s, rolled_back_s, warmup in picked:
            totals = clients[address]
            totals.charged_s += cpu_s
            if warmup:
                totals.warmup_charged_s += cpu_s
                projects[project].add_run(task, totals, outcome, 0.0, 0.0, 0.0)
            else:
                projects[project].add_run(task, totals, outcome, flop, cpu_s, rolled_back_s)
    elif rows.table == "boinc_meters":
        for client, *reading in rows.pick("agent", "event", "on_s", "cpu_s", "monotony", "debts_s"):
            clients[client].add_meter_reading(*reading)
