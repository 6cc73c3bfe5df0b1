"""Describes a task as a BOINC client expects it: app, app version, input and output file, workunit and result."""

from __future__ import annotations

import math

from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.server.apps import AppVersion
from gridloom.agents.boinc.server.units import LiveTask
from gridloom.serve.project.project import Project
from gridloom.serve.rpc import messages
from gridloom.serve.rpc.messages import GPU_TYPES, Coproc, FileInfo, FileRef, Named, SchedulerReply

SCRATCH_BYTES = 10e9
"""What an application may write beside its output."""

_ONLY_APP, _API_VERSION = "application", "7.20.5"
_GRACE_S = 180.0
"""launcher.sh enforces the time limit. The client's own limit comes later, and must not be under two minutes."""


def add_task(
    project: Project, reply: SchedulerReply, task: LiveTask, wanted: WorkRequest, platforms: list[str], url: str
) -> bool:
    """Returns whether the host can run it. Host or project may have changed since a lost task was first sent."""
    state, version = project.state, task.unit.app.versions[task.version]
    unit = state.row("SELECT * FROM units WHERE number = ?", task.unit.number)
    app = project.file.apps[unit["app"]]
    found, speeds = app.program_for(task.version, platforms), {gpu.kind: gpu.speed for gpu in wanted.gpus}
    if found is None or app.version_for(task.gpu) is None or (task.gpu and task.gpu not in speeds):
        return False
    platform, program = found
    signed, app_name = project.app_versions[id(program)], app.name or _ONLY_APP
    speed = speeds[task.gpu] * version.gpus * version.efficiency if task.gpu else wanted.speed
    described = messages.AppVersion(app_name, project.version, platform, _API_VERSION, speed, [], *_gpu(task, version))
    for name, file in signed.files.items():
        is_main = file.open_name is None
        described.file_ref.append(FileRef(name, file.open_name, main_program=is_main, copy_file=not is_main))
    if described not in reply.app_version:
        reply.app_version.append(described)
        reply.app += [] if Named(app_name) in reply.app else [Named(app_name)]
        listed = {file.name for file in reply.file_info}
        reply.file_info += [
            FileInfo(name, f"{url}download/{name}", nbytes=file.size, executable=True, file_signature=file.signature)
            for name, file in signed.files.items()
            if name not in listed
        ]

    limit_s, max_output = math.ceil(app.time_limit_s), int(app.work.max_output)
    unit_name, task_name = state.signed_name("unit", unit["id"]), state.signed_name("task", task.number)
    in_name, out_name = state.signed_name("in", unit["id"]), state.signed_name("out", task.number)
    reply.file_info.append(FileInfo(in_name, f"{url}download/{in_name}", nbytes=unit["size"], md5_cksum=unit["md5"]))
    reply.file_info.append(FileInfo(out_name, upload_url=f"{url}upload", max_nbytes=max_output))
    in_ref, out_ref = FileRef(in_name, "in", copy_file=True), FileRef(out_name, "out", copy_file=True)
    disk_bytes = 2 * (signed.size + unit["size"] + max_output) + max(SCRATCH_BYTES, app.setup.disk_bytes)
    sizes = task.unit.spec.estimate_flop * task.scale, (limit_s + _GRACE_S) * speed, app.setup.memory_bytes, disk_bytes
    reply.workunit.append(messages.Workunit(unit_name, app_name, f"{limit_s} {max_output}", *sizes, in_ref))
    sent = task_name, unit_name, platform, project.version, task.deadline
    reply.result.append(messages.Result(*sent, out_ref, report_immediately=True, plan_class=described.plan_class))
    return True


def _gpu(task: LiveTask, version: AppVersion) -> tuple[str, float, Coproc] | tuple[()]:
    """The plan class, the cores and the GPUs of a GPU version. The stock client takes 0 cores for 1."""
    return (task.gpu, max(0.01, version.cpus), Coproc(GPU_TYPES[task.gpu], version.gpus)) if task.gpu else ()
