"""Takes the agents' rows into the tallies of their projects and clients, as they come."""

from __future__ import annotations

from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.tally import Tally
from gridloom.agents.boinc.task_record import Sending
from gridloom.agents.boinc.usage import Usage
from gridloom.protocol.output import Rows


def take_rows(rows: Rows, tallies: dict[str, Tally], clients: dict[str, Usage]) -> None:
    if rows.table == "boinc_tasks":
        sending = "project", "task", "unit", "client", "sent_s", "deadline_s"
        picked = rows.pick(*sending, "time_s", "outcome", "unit_open", "flop", "answer")
        for project, task, unit, client, sent_s, deadline_s, time_s, outcome, unit_open, flop, answer in picked:
            sent = Sending(task, unit, clients[client], sent_s, deadline_s)
            tallies[project].task(sent, outcome, time_s, unit_open, flop if answer == RIGHT else 0.0)
    elif rows.table == "boinc_sends":
        picked = rows.pick("project", "task", "unit", "client", "sent_s", "deadline_s")
        for project, task, unit, client, sent_s, deadline_s in picked:
            tallies[project].sent(Sending(task, unit, clients[client], sent_s, deadline_s))
    elif rows.table == "boinc_late_answers":
        for project, flop, answer in rows.pick("project", "flop", "answer"):
            tallies[project].late_answer(flop if answer == RIGHT else 0.0)
    elif rows.table == "boinc_units":
        names = "project", "time_s", "unit", "batch", "flop", "first_sent_s", "tasks", "trusted", "answer"
        picked = rows.pick(*names, "answers", "right_answers")
        for project, time_s, unit, batch, flop, sent_s, tasks, trusted, answer, answers, right_answers in picked:
            tallies[project].unit(time_s, unit, batch, flop, trusted, answer)
            tallies[project].unit_history(time_s, sent_s, flop, tasks, answers, right_answers, answer)
    elif rows.table == "boinc_results":
        for project, client, time_s, valid, credit in rows.pick("project", "client", "time_s", "valid", "credit"):
            if tallies[project].result(time_s, valid, credit):
                account = clients[client].account(project)
                account.credit += credit
                account.invalid += not valid
    elif rows.table == "boinc_runs":
        picked = rows.pick("agent", "project", "task", "outcome", "computed_flop", "cpu_s", "rolled_back_s", "warmup")
        for client, project, task, outcome, flop, cpu_s, rolled_back_s, warmup in picked:
            usage = clients[client]
            usage.charged_s += cpu_s
            if warmup:
                usage.early_charged_s += cpu_s
                tallies[project].run(task, usage, outcome, 0.0, 0.0, 0.0)
            else:
                tallies[project].run(task, usage, outcome, flop, cpu_s, rolled_back_s)
    elif rows.table == "boinc_meters":
        for client, *reading in rows.pick("agent", "event", "on_s", "cpu_s", "monotony", "debts_s"):
            clients[client].meter(*reading)
