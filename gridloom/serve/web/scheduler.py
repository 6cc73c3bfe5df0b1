"""The scheduler RPC: passes a client's reports and its request for work to the server agent, which decides."""

from __future__ import annotations

import math
import sys
from sqlite3 import Row

from gridloom.agents.boinc.messages import Assignment, Result, WorkRequest
from gridloom.model.units import REFERENCE_SPEED, counted
from gridloom.serve.logs import last_lines, log, printable
from gridloom.serve.project.agent import RealServer
from gridloom.serve.project.project import Project
from gridloom.serve.rpc import messages
from gridloom.serve.rpc.code_signing import same_key
from gridloom.serve.rpc.messages import FileInfo, FileRef, Named, SchedulerReply, SchedulerRequest

MAX_HOSTS_PER_ACCOUNT = 10_000
MAX_LIVE_TASKS = 1000
FAILURES_BEFORE_BACKOFF = 3
FIRST_BACKOFF_S, MAX_BACKOFF_S = 10.0, 600.0
"""Each further failure in a row doubles a host's wait. Without it, one broken host would fail every unit."""
SCRATCH_BYTES = 10e9
"""What an application may write beside its output."""

_APP, _API_VERSION = "application", "7.20.5"
_GRACE_S = 180.0
"""launcher.sh enforces the time limit. The client's own limit comes later, and must not be under two minutes."""
_SEEN_PRECISION_S = 60.0
_DROPPED = (200, 202, 203)
"""The stock client's statuses for a task that was too late to start, or that the server or the volunteer aborted."""


def handle_request(project: Project, account: str | None, request: SchedulerRequest, url: str) -> SchedulerReply:
    """`account` is None for an unknown key. `url` is the project's address, as this client sees it."""
    state, key = project.state, project.state.signer.public_key
    if account is None:
        return _refusal("The account key is not known here. Ask the project's owner for one.")
    if request.code_sign_key and not same_key(request.code_sign_key, key):
        return _refusal("This project has another signing key than when you joined. Remove it and join again.")
    with project.transaction() as server:
        host = _identify_host(project, account, request)
        if host is None:
            return _refusal(f"This account has {MAX_HOSTS_PER_ACCOUNT:,} hosts already.")
        for report in request.result:
            _handle_report(project, server, host, report)
        aborted = "SELECT 1 FROM tasks WHERE id = ? AND state = 'aborted'"
        reply = SchedulerReply(
            project_name=project.file.name,
            user_name=account,
            next_rpc_delay=project.file.setup.reconnect_s,
            send_full_workload=True,
            hostid=None if host == request.hostid else host,
            code_sign_key=None if request.code_sign_key else key,
            result_ack=[Named(report.name) for report in request.result],
            result_abort=[task for task in request.other_results if state.row(aborted, state.id_of("task", task.name))],
        )
        if request.work_req_seconds > 0 or request.cpu_req_instances > 0:
            _send_work(project, server, host, request, reply, url)
    return reply


def _refusal(text: str) -> SchedulerReply:
    return SchedulerReply(message=text, refused=True, request_delay=60.0)


def _identify_host(project: Project, account: str, request: SchedulerRequest) -> int | None:
    """Finds or creates the host. It keeps its id if the owner renames its account or changes its key, but not both."""
    state, now, info = project.state, project.now(), request.host_info
    key_hash, cpid, client = state.keyed_hash(request.authenticator), info.host_cpid[:64], _client_version(request)
    by_id = "SELECT * FROM hosts WHERE id = ? AND (account = ? OR key_seal = ?)"
    host = state.row(by_id, request.hostid, account, key_hash)
    if host is None and cpid:  # The reply that gave it its id may have been lost.
        host = state.row("SELECT * FROM hosts WHERE account = ? AND cpid = ?", account, cpid)
    if host is None:
        if state.row("SELECT count(*) FROM hosts WHERE account = ?", account)[0] >= MAX_HOSTS_PER_ACCOUNT:
            return None
        insert = "INSERT INTO hosts (account, key_seal, cpid) VALUES (?, ?, ?) RETURNING *"
        (host,) = state.rows(insert, account, key_hash, cpid)
        log.info("Host %d of %s has joined, with %s", host["id"], account, client)
    if abs(now - host["seen"]) > _SEEN_PRECISION_S or request.result or host["account"] != account:
        name, platform = printable(info.domain_name[:100]), printable(request.platform_name[:100])
        update = "UPDATE hosts SET account = ?, key_seal = ?, name = ?, client = ?, platform = ?, seen = ? WHERE id = ?"
        state.execute(update, account, key_hash, name, client, platform, now, host["id"])
    return int(host["id"])


def _client_version(request: SchedulerRequest) -> str:
    stock = f"{request.core_client_major_version}.{request.core_client_minor_version}.{request.core_client_release}"
    return f"gridloom {printable(request.gridloom_version[:20])}" if request.gridloom_version else f"BOINC {stock}"


def _handle_report(project: Project, server: RealServer, host: int, report: messages.Report) -> None:
    """A repeated report, or one of a task that this host was not sent, changes nothing."""
    state = project.state
    task = state.row(
        "SELECT tasks.*, number, name, units.state = 'open' AS wanted FROM tasks JOIN units ON units.id = unit "
        "WHERE tasks.id = ? AND host = ? AND tasks.state IN ('live', 'timed_out') AND reported IS NULL",
        *(state.id_of("task", report.name), host),
    )
    if task is None:
        return
    cpu_s = min(max(0.0, report.final_cpu_time), 1e9)
    server.record("cpu_s", cpu_s, project=project.file.name)
    state.execute("UPDATE tasks SET reported = ? WHERE id = ?", server.now, task["id"])
    if task["state"] == "timed_out" and not task["wanted"]:
        return
    if report.state == messages.UPLOADED and report.exit_status == 0 and task["output"]:
        state.execute("UPDATE tasks SET state = 'pending' WHERE id = ?", task["id"])
        state.execute("UPDATE hosts SET failed_in_a_row = 0 WHERE id = ?", host)
        server.take_result(Result(task["id"], task["number"], cpu_s, 0, task["output"]), task["client"])
        project.apply_decisions()
    elif report.state == messages.ABORTED and report.exit_status in _DROPPED:
        state.execute("UPDATE tasks SET state = 'dropped' WHERE id = ? AND state = 'live'", task["id"])
        server.take_failure(task["id"])
    else:
        fallback = f"status {report.exit_status}" if report.exit_status else "no output was uploaded"
        error = report.stderr_out or fallback
        state.execute("UPDATE tasks SET state = 'failed', error = ? WHERE id = ?", error, task["id"])
        state.execute("UPDATE hosts SET failed = failed + 1, failed_at = ? WHERE id = ?", server.now, host)
        state.execute("UPDATE hosts SET failed_in_a_row = failed_in_a_row + 1 WHERE id = ?", host)
        server.take_failure(task["id"])
        log.warning("%s failed on host %d: %s", printable(task["name"]), host, last_lines(error))
    project.enforce_max_errors(server, task["unit"])


def _send_work(
    project: Project, server: RealServer, host_id: int, request: SchedulerRequest, reply: SchedulerReply, url: str
) -> None:
    """Adds new tasks to the reply. If the client lacks tasks that it was sent, it gets those again instead."""
    state, memory = project.state, project.file.setup.settings.memory
    names = [request.platform_name, *(other.name for other in request.alt_platform)]
    platform = next((name[:100] for name in names if project.file.application.runs_on(name)), None)
    if platform is None:
        reply.message = f"This project's application does not run on {request.platform_name:.100}."
        reply.refused, reply.next_rpc_delay = True, None
        return
    host = state.row("SELECT * FROM hosts WHERE id = ?", host_id)
    if (backoff_s := _backoff_s(host, server.now)) > 0:
        failures = counted(host["failed_in_a_row"], "task")
        reply.message = f"{failures} in a row failed here, so no more come for {backoff_s:.0f} s."
        return
    held = {state.id_of("task", task.name) for task in request.other_results}
    live = dict(state.rows("SELECT id, client FROM tasks WHERE host = ? AND state = 'live'", host_id))
    lost = live.keys() - held
    if len(live) >= MAX_LIVE_TASKS and not lost:
        return
    wanted = _work_request(request, server.now, platform, min(lost) - 1 if lost else sys.maxsize)
    if wanted.memory_bytes < memory:
        reply.message = f"A task needs {memory / 1e6:,.0f} MB of memory."
    client = live[min(lost)] if lost else project.client_name(host)
    for task in server.give_work(wanted, client).tasks:
        if not lost:
            unit = server.backlog.units[task.unit]
            update = "UPDATE units SET number = ? WHERE batch = ? AND place = ? RETURNING id"
            ((unit_id,),) = state.rows(update, unit.number, unit.batch, unit.index)
            insert = "INSERT INTO tasks (id, unit, host, client, version, sent, deadline) VALUES (?, ?, ?, ?, ?, ?, ?)"
            state.execute(insert, task.task, unit_id, host_id, client, project.version, server.now, task.deadline)
        if not lost or task.task in lost:
            _add_task(project, reply, task, wanted, url)


def _backoff_s(host: Row, now: float) -> float:
    excess = host["failed_in_a_row"] - FAILURES_BEFORE_BACKOFF
    backoff_s = min(MAX_BACKOFF_S, FIRST_BACKOFF_S * 2 ** min(excess - 1, 20))
    return float(host["failed_at"] + backoff_s - now) if excess > 0 else 0.0


def _work_request(request: SchedulerRequest, now: float, platform: str, newest_task: int) -> WorkRequest:
    info, stats = request.host_info, request.time_stats
    cores = min(max(1, info.p_ncpus), 10_000)
    held = [
        (max(0.0, task.time_remaining), task.report_deadline or now, min(cores, max(1, round(task.avg_ncpus))))
        for task in request.in_progress_results[: 2 * MAX_LIVE_TASKS]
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


def _add_task(project: Project, reply: SchedulerReply, task: Assignment, wanted: WorkRequest, url: str) -> None:
    """Describes a task as a BOINC client expects it: app version, input and output file, workunit and result."""
    if reply.app_version is None:
        _add_app_version(project, reply, wanted, url)
    state, file = project.state, project.file
    limit_s, max_output = math.ceil(file.time_limit_s), int(file.work.max_output)
    unit = state.row("SELECT * FROM units WHERE number = ?", task.unit)
    unit_name, task_name = state.signed_name("unit", unit["id"]), state.signed_name("task", task.task)
    in_name, out_name = state.signed_name("in", unit["id"]), state.signed_name("out", task.task)
    reply.file_info.append(FileInfo(in_name, f"{url}download/{in_name}", nbytes=unit["size"], md5_cksum=unit["md5"]))
    reply.file_info.append(FileInfo(out_name, upload_url=f"{url}upload", max_nbytes=max_output))
    in_ref, out_ref = FileRef(in_name, "in", copy_file=True), FileRef(out_name, "out", copy_file=True)
    disk_bytes = 2 * (project.app_version.size + unit["size"] + max_output) + SCRATCH_BYTES
    bounds = (limit_s + _GRACE_S) * wanted.speed, file.setup.settings.memory, disk_bytes
    reply.workunit.append(messages.Workunit(unit_name, _APP, f"{limit_s} {max_output}", task.flop, *bounds, in_ref))
    sent = task_name, unit_name, wanted.platform, project.version, task.deadline
    reply.result.append(messages.Result(*sent, out_ref, report_immediately=True))


def _add_app_version(project: Project, reply: SchedulerReply, wanted: WorkRequest, url: str) -> None:
    reply.app = Named(_APP)
    reply.app_version = messages.AppVersion(_APP, project.version, wanted.platform, _API_VERSION, wanted.speed, [])
    for name, file in project.app_version.files.items():
        info = FileInfo(name, f"{url}download/{name}", nbytes=file.size, executable=True, file_signature=file.signature)
        reply.file_info.append(info)
        is_main = file.open_name is None
        reply.app_version.file_ref.append(FileRef(name, file.open_name, main_program=is_main, copy_file=not is_main))
