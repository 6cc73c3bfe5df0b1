"""A scheduler request, put to the server agent in its own words. Nothing is decided here about who gets what."""

from __future__ import annotations

import math
import sys
from typing import Any

from msgspec.structs import replace

from gridloom.agents.boinc.messages import Result, WorkRequest
from gridloom.model.units import REFERENCE_SPEED
from gridloom.serve import wire
from gridloom.serve.accounts import Accounts
from gridloom.serve.agent import ProjectServer
from gridloom.serve.notices import counted, log, printable
from gridloom.serve.packing import with_tasks
from gridloom.serve.project import Project
from gridloom.serve.signing import same_key

MAX_HOSTS_PER_ACCOUNT = 10_000
MAX_HELD = 1000
"""A host with so many live tasks gets no more."""
FAILURES_FORGIVEN = 3
FIRST_REST_S, LONGEST_REST_S = 10.0, 600.0
"""After more failures in a row a host rests, each time twice as long, or a broken one would spoil every unit."""

_SEEN_WITHIN_S = 60.0
_GIVEN_BACK = (200, 202, 203)
"""The stock client's statuses for a task that was too late to start, or that the server or the volunteer aborted."""


class Scheduler:
    def __init__(self, project: Project, accounts: Accounts) -> None:
        self._project = project
        self._state = project.state
        self._accounts = accounts

    def answer(self, request: wire.SchedulerRequest, url: str) -> wire.SchedulerReply:
        """`url` is where the client finds the project."""
        project, key = self._project, self._state.signer.public_key
        account = self._accounts.owner_of(request.authenticator)
        if account is None:
            return _refusal("The account key is not known here. Ask the project's owner for one.")
        if request.code_sign_key and not same_key(request.code_sign_key, key):
            return _refusal("This project has another signing key than when you joined. Remove it and join again.")
        with project.transaction() as server:
            host = self._host(account, request)
            if host is None:
                return _refusal(f"This account has {MAX_HOSTS_PER_ACCOUNT:,} hosts already.")
            for report in request.result:
                self._take(server, host["id"], report)
            held = {self._state.number("task", task.name): task for task in request.other_results.other_result}
            reply = wire.SchedulerReply(
                project_name=project.file.name,
                user_name=account,
                next_rpc_delay=project.file.setup.reconnect_s,
                send_full_workload=True,
                hostid=None if host["id"] == request.hostid else host["id"],
                code_sign_key=None if request.code_sign_key else key,
                result_ack=[wire.Named(report.name) for report in request.result],
                result_abort=[task for number, task in held.items() if self._is_void(number)],
            )
            if request.work_req_seconds > 0 or request.cpu_req_instances > 0:
                reply = self._with_work(reply, server, host["id"], request, set(held), url)
        return reply

    def _host(self, account: str, request: wire.SchedulerRequest) -> Any:
        """A host stays itself when the owner renames its account or changes its key, though not both at once."""
        state, now, info = self._state, self._project.now(), request.host_info
        seal, cpid = state.seal(request.authenticator), info.host_cpid[:64]
        host = state.row(
            "SELECT * FROM hosts WHERE id = ? AND (account = ? OR key_seal = ?)", request.hostid, account, seal
        )
        if host is None and cpid:  # The reply that gave it its id may have been lost.
            host = state.row("SELECT * FROM hosts WHERE account = ? AND cpid = ?", account, cpid)
        client = _client(request)
        if host is None:
            if state.row("SELECT count(*) FROM hosts WHERE account = ?", account)[0] >= MAX_HOSTS_PER_ACCOUNT:
                return None
            (host,) = state.rows(
                "INSERT INTO hosts (account, key_seal, cpid) VALUES (?, ?, ?) RETURNING *", account, seal, cpid
            )
            log.info("Host %d of %s has joined, with %s", host["id"], account, client)
        if abs(now - host["seen"]) > _SEEN_WITHIN_S or request.result or host["account"] != account:
            name, platform = printable(info.domain_name[:100]), printable(request.platform_name[:100])
            state.run(
                "UPDATE hosts SET account = ?, key_seal = ?, name = ?, client = ?, platform = ?, seen = ? WHERE id = ?",
                *(account, seal, name, client, platform, now, host["id"]),
            )
        return host

    def _is_void(self, task: int | None) -> bool:
        return self._state.row("SELECT 1 FROM tasks WHERE id = ? AND state = 'aborted'", task) is not None

    def _take(self, server: ProjectServer, host: int, report: wire.Report) -> None:
        """A repeat, or the report of a task that this host was not sent, changes nothing."""
        project, state, name = self._project, self._state, self._project.file.name
        task = state.row(
            "SELECT tasks.*, number, name, units.state = 'open' AS wanted FROM tasks JOIN units ON units.id = unit "
            "WHERE tasks.id = ? AND host = ? AND tasks.state IN ('live', 'timed_out') AND reported IS NULL",
            *(state.number("task", report.name), host),
        )
        if task is None:
            return
        cpu_s = min(max(0.0, report.final_cpu_time), 1e9)
        server.record("cpu_s", cpu_s, project=name)
        state.run("UPDATE tasks SET reported = ? WHERE id = ?", server.now, task["id"])
        if task["state"] == "timed_out" and not task["wanted"]:
            return
        if report.state == wire.UPLOADED and report.exit_status == 0 and task["output"]:
            state.run("UPDATE tasks SET state = 'pending' WHERE id = ?", task["id"])
            state.run("UPDATE hosts SET failed_in_a_row = 0 WHERE id = ?", host)
            server.take_result(Result(task["id"], task["number"], cpu_s, 0, task["output"]), task["client"])
            project.book()
        elif report.state == wire.ABORTED and report.exit_status in _GIVEN_BACK:
            state.run("UPDATE tasks SET state = 'dropped' WHERE id = ? AND state = 'live'", task["id"])
            server.take_failure(task["id"])
        else:
            unsaid = f"status {report.exit_status}" if report.exit_status else "no output was uploaded"
            error = report.stderr_out or unsaid
            state.run("UPDATE tasks SET state = 'failed', error = ? WHERE id = ?", error, task["id"])
            state.run(
                "UPDATE hosts SET failed = failed + 1, failed_in_a_row = failed_in_a_row + 1, failed_at = ? "
                "WHERE id = ?",
                *(server.now, host),
            )
            server.take_failure(task["id"])
            last_words = " | ".join(printable(line[:200]) for line in error.splitlines()[-2:])
            log.warning("%s failed on host %d: %s", printable(task["name"]), host, last_words)
        project.give_up_if_hopeless(server, task["unit"])

    def _with_work(
        self,
        reply: wire.SchedulerReply,
        server: ProjectServer,
        host_id: int,
        request: wire.SchedulerRequest,
        held: set[int | None],
        url: str,
    ) -> wire.SchedulerReply:
        project, state, file = self._project, self._state, self._project.file
        names = [request.platform_name, *(other.name for other in request.alt_platform)]
        platform = next((name[:100] for name in names if file.application.runs_on(name)), None)
        if platform is None:
            text = f"This project's application does not run on {request.platform_name:.100}."
            return replace(reply, message=text, refused=True, next_rpc_delay=None)
        host = state.row("SELECT * FROM hosts WHERE id = ?", host_id)
        if (rest_s := _rest_s(host, server.now)) > 0:
            failures = counted(host["failed_in_a_row"], "task")
            return replace(reply, message=f"{failures} in a row failed here, so no more come for {rest_s:.0f} s.")
        live = state.rows("SELECT * FROM tasks WHERE host = ? AND state = 'live' ORDER BY id", host_id)
        lost = [task for task in live if task["id"] not in held]
        if len(live) >= MAX_HELD and not lost:
            return reply
        asked = _work_request(request, server.now, platform, lost[0]["id"] - 1 if lost else sys.maxsize)
        if asked.memory_bytes < file.setup.settings.memory:
            reply = replace(reply, message=f"A task needs {file.setup.settings.memory / 1e6:,.0f} MB of memory.")
        client = lost[0]["client"] if lost else project.client(host)
        tasks = []
        for task in server.give_work(asked, client).tasks:
            if not lost:
                unit = server.backlog.units[task.unit]
                ((unit_id,),) = state.rows(
                    "UPDATE units SET number = ? WHERE batch = ? AND place = ? RETURNING id",
                    *(unit.number, unit.batch, unit.index),
                )
                state.run(
                    "INSERT INTO tasks (id, unit, host, client, version, sent, deadline) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    *(task.task, unit_id, host_id, client, project.version, server.now, task.deadline),
                )
            if not lost or any(task.task == one["id"] for one in lost):
                tasks.append(task)
        return with_tasks(reply, project, tasks, platform, asked.speed, url) if tasks else reply


def _refusal(text: str) -> wire.SchedulerReply:
    return wire.SchedulerReply(message=text, refused=True, request_delay=60.0)


def _client(request: wire.SchedulerRequest) -> str:
    if request.gridloom_version:
        return f"gridloom {printable(request.gridloom_version[:20])}"
    return (
        f"BOINC {request.core_client_major_version}.{request.core_client_minor_version}.{request.core_client_release}"
    )


def _rest_s(host: Any, now: float) -> float:
    beyond = host["failed_in_a_row"] - FAILURES_FORGIVEN
    rest_s = min(LONGEST_REST_S, FIRST_REST_S * 2 ** min(beyond - 1, 20))
    return float(host["failed_at"] + rest_s - now) if beyond > 0 else 0.0


def _work_request(request: wire.SchedulerRequest, now: float, platform: str, newest_task: int) -> WorkRequest:
    info, stats = request.host_info, request.time_stats
    cores = min(max(1, info.p_ncpus), 10_000)
    held = [
        (max(0.0, task.time_remaining), task.report_deadline or now, min(cores, max(1, round(task.avg_ncpus))))
        for task in request.in_progress_results.ip_result[: 2 * MAX_HELD]
    ]
    return WorkRequest(
        info.p_fpops if info.p_fpops >= 1 else REFERENCE_SPEED,
        max(0.0, request.work_req_seconds),
        max(0.0, request.estimated_delay),
        tuple(held),
        newest_task,
        cores,
        min(cores, max(0, math.ceil(request.cpu_req_instances))),
        info.m_nbytes if info.m_nbytes > 0 else math.inf,
        platform,
        min(1.0, max(1e-3, stats.on_frac * stats.active_frac)),
    )
