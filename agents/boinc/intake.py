"""Takes the agents' rows into the tallies of their projects and clients, as they come."""

from __future__ import annotations

from gridloom.agents.boinc.tally import Tally
from gridloom.agents.boinc.usage import Usage
from gridloom.protocol.results import Rows


def take_rows(rows: Rows, tallies: dict[str, Tally], clients: dict[str, Usage]) -> None:
    if rows.table == "boinc_tasks":
        columns = "project", "client", "sent_s", "deadline_s", "ended_s", "outcome", "unit_open"
        for project, client, sent_s, deadline_s, ended_s, outcome, unit_open in rows.pick(*columns):
            tally = tallies[project]
            took_s = tally.clock.between(sent_s, ended_s) if outcome == "on_time" else 0.0
            due = tally.task(sent_s, deadline_s, took_s, outcome, unit_open)
            if due is not None:
                clients[client].account(project).task(outcome, due, took_s)
    elif rows.table == "boinc_units":
        names = "project", "time_s", "unit", "batch", "flop", "first_sent_s", "tasks", "trusted", "answer"
        for project, time_s, unit, batch, flop, sent_s, tasks, trusted, answer in rows.pick(*names):
            tallies[project].unit(time_s, unit, batch, flop, sent_s, tasks, trusted, answer)
    elif rows.table == "boinc_results":
        for project, client, time_s, valid, credit in rows.pick("project", "client", "time_s", "valid", "credit"):
            if tallies[project].result(time_s, valid, credit):
                account = clients[client].account(project)
                account.credit += credit
                account.invalid += not valid
    elif rows.table == "boinc_runs":
        picked = rows.pick("agent", "project", "outcome", "cpu_s", "rolled_back_s", "warmup")
        for client, project, outcome, cpu_s, rolled_back_s, warmup in picked:
            clients[client].run(project, outcome, cpu_s, rolled_back_s, warmup)
    elif rows.table == "boinc_meters":
        for client, *reading in rows.pick("agent", "event", "on_s", "cpu_s", "monotony", "debts_s", "crashes"):
            clients[client].meter(*reading)
