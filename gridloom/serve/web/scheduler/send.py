"""Adds tasks to a reply: those that the host has lost, or else new ones. Or says why the host is turned away."""

from __future__ import annotations

from sqlite3 import Row

from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.server import refusals
from gridloom.model.units import counted
from gridloom.serve.logs import log, printable
from gridloom.serve.project.agent import RealServer
from gridloom.serve.project.project import Project
from gridloom.serve.project.work import App
from gridloom.serve.rpc.messages import SchedulerReply, SchedulerRequest
from gridloom.serve.web.scheduler.reply import add_task
from gridloom.serve.web.scheduler.reports import take_back_late_tasks
from gridloom.serve.web.scheduler.request import platforms_of, work_request

MAX_LIVE_TASKS = 1000
FAILURES_BEFORE_BACKOFF = 3
FIRST_BACKOFF_S, MAX_BACKOFF_S = 10.0, 600.0
"""Each further failure in a row doubles a host's wait. Without it, one broken host would fail every unit."""


def send_work(
    project: Project, server: RealServer, host_id: int, request: SchedulerRequest, reply: SchedulerReply, url: str
) -> None:
    state, apps = project.state, project.file.apps.values()
    host = state.row("SELECT * FROM hosts WHERE id = ?", host_id)
    client, platforms = server.know(host_id, host["account"]), platforms_of(request)
    wanted = work_request(request, server.now, host["account"], server.has_learnt())
    held = {state.id_of("task", task.name) for task in request.other_results}
    take_back_late_tasks(project, server, host_id, held)
    lost = [task for task in server.transitioner.tasks_of(client) if task.number not in held]
    unsent = [task.number for task in lost if not add_task(project, reply, task, wanted, platforms, url)]
    project.requeue_tasks(server, [state.row("SELECT * FROM tasks WHERE id = ?", number) for number in unsent])

    obstacles = [_obstacle(app, wanted, platforms) for app in apps]
    of_open = [one for one, queues in zip(obstacles, server.backlog.queues, strict=True) if queues.parts] or obstacles
    versions = {(app.index, k) for app in apps for k in range(len(app.programs)) if app.program_for(k, platforms)}
    cause = of_open[0] if all(of_open) else None
    if not versions:
        reply.refused, reply.next_rpc_delay = True, None
    elif (backoff_s := _backoff_s(host, server.now)) > 0:
        cause = f"{counted(host['failed_in_a_row'], 'task')} in a row failed on it"
        reply.message = f"This host gets no task for {backoff_s:.0f} s: {cause}."
    elif not reply.result and len(server.transitioner.tasks_of(client)) < MAX_LIVE_TASKS:
        server.scheduler.search.causes = 0
        for sent in server.give_work_in(versions, wanted, client).tasks:
            task = server.transitioner.live[sent.task]
            update = "UPDATE units SET number = ? WHERE batch = ? AND place = ? RETURNING id"
            ((unit_id,),) = state.rows(update, task.unit.number, task.unit.batch, task.unit.index)
            speed = task.unit.spec.estimate_flop * task.scale / task.run_s
            state.execute(
                "INSERT INTO tasks (id, unit, host, version, sent, deadline, platform, gpu, speed) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(task.number, unit_id, host_id, project.version, task.sent, task.deadline),
                *(wanted.platform, task.gpu, speed),
            )
            add_task(project, reply, task, wanted, platforms, url)
        if not server.transitioner.tasks_of(client):
            cause = cause or _refusal(server.scheduler.search.causes, wanted)
    if cause is not None:
        reply.message = reply.message or f"This host gets no task: {cause}."
    _note_cause(project, host, cause)


def _obstacle(app: App, wanted: WorkRequest, platforms: list[str]) -> str | None:
    """Why the host cannot run the application, however long it waits."""
    name = f"the application {app.name}".strip()
    versions = [one for k, one in enumerate(app.setup.versions) if app.program_for(k, platforms)]
    if not versions:
        return f"{name} does not run on {printable(platforms[0])}"
    gpus = wanted.gpus
    if not any(not one.gpu or any(one.runs_on(own.kind) and own.count >= one.gpus for own in gpus) for one in versions):
        return f"{name} needs a GPU ({versions[0].gpu}), and it reports none that suits"
    if app.setup.memory_bytes > wanted.memory_bytes:
        needed, own = app.setup.memory_bytes / 1e6, wanted.memory_bytes / 1e6
        return f"{name} needs {needed:,.0f} MB of memory, and it may use {own:,.0f} MB"
    return None


def _refusal(causes: int, wanted: WorkRequest) -> str | None:
    """Why the agent gave no task to a host that has none, if there are units that it could have had."""
    if causes & refusals.DISK:
        return "it has too little free disk space for a task"
    if causes & refusals.POLICY:
        return "the send policy refuses it" + (", while it has other urgent work" if wanted.saturation_s else "")
    return None


def _note_cause(project: Project, host: Row, cause: str | None) -> None:
    if cause != host["turned_away"]:
        update = "UPDATE hosts SET turned_away = ?, turned_away_at = ? WHERE id = ?"
        project.state.execute(update, cause, cause and project.now(), host["id"])
        if cause is not None:
            log.warning("Host %d%s is turned away: %s", host["id"], host["name"] and f" ({host['name']})", cause)


def _backoff_s(host: Row, now: float) -> float:
    excess = host["failed_in_a_row"] - FAILURES_BEFORE_BACKOFF
    backoff_s = min(MAX_BACKOFF_S, FIRST_BACKOFF_S * 2 ** min(excess - 1, 20))
    return float(host["failed_at"] + backoff_s - now) if excess > 0 else 0.0
