"""The server agent's assignments, as the files, application and units that a BOINC client expects."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from gridloom.agents.boinc.messages import Assignment
from gridloom.serve import wire
from gridloom.serve.project import Project

SCRATCH_BYTES = 10e9
"""What an application may write beside its output."""
_APP = "application"
_API_VERSION = "7.20.5"
_GRACE_S = 180.0
"""The launcher keeps the time limit. The client's own comes later, and must not be under two minutes."""


def with_tasks(
    reply: wire.SchedulerReply, project: Project, tasks: Sequence[Assignment], platform: str, speed: float, url: str
) -> wire.SchedulerReply:
    state, file, release = project.state, project.file, project.release
    limit_s, max_output = math.ceil(file.time_limit_s), int(file.work.max_output)
    files = [
        wire.FileInfo(f.name, f"{url}download/{f.name}", nbytes=f.size, executable=True, file_signature=f.signature)
        for f in release.files
    ]
    refs = [wire.FileRef(f.name, f.open_name, f.open_name is None, f.open_name is not None) for f in release.files]
    units, results = [], []
    for task in tasks:
        unit = state.row("SELECT * FROM units WHERE number = ?", task.unit)
        name, given, made = state.name("unit", unit["id"]), state.name("in", unit["id"]), state.name("out", task.task)
        files.append(wire.FileInfo(given, f"{url}download/{given}", nbytes=unit["size"], md5_cksum=unit["md5"]))
        files.append(wire.FileInfo(made, upload_url=f"{url}upload", max_nbytes=max_output))
        disk_bytes = 2 * (release.size + unit["size"] + max_output) + SCRATCH_BYTES
        bounds = task.flop, (limit_s + _GRACE_S) * speed, file.setup.settings.memory, disk_bytes
        units.append(wire.Workunit(name, _APP, f"{limit_s} {max_output}", *bounds, _copied(given, "in")))
        sent = state.name("task", task.task), name, platform, project.version, task.deadline
        results.append(wire.Result(*sent, _copied(made, "out"), report_immediately=True))
    version = wire.AppVersion(_APP, project.version, platform, _API_VERSION, speed, refs)
    return replace(reply, app=wire.Named(_APP), file_info=files, app_version=version, workunit=units, result=results)


def _copied(name: str, open_name: str) -> wire.FileRef:
    """Otherwise the application would find a link in BOINC's own notation."""
    return wire.FileRef(name, open_name, copy_file=True)
