"""BOINC as the scheduler of a scenario's `[workload]`: one project, set up for turnaround and not for throughput."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gridloom.agents.boinc.projects import ProjectSetup, project_setups
from gridloom.model.errors import InputError, located
from gridloom.model.settings import as_table, fold
from gridloom.protocol.sections import leave_to_workload, with_defaults
from gridloom.protocol.submission import Submission
from gridloom.protocol.system import SystemContext

NAME = "workload"
GRACE_TASKS = 2
SLACK = 4
"""A task is due after `GRACE_TASKS` mean tasks and so many times its own time, both on a core of mean speed."""
_JOB_KEYS = ("task", "input", "output", "batch", "every", "offset", "copies", "server")


def posted_section(table: Mapping[str, Any], submission: Submission) -> dict[str, Any]:
    """The REC client backs off for up to a day when there is no work, so the debt client asks instead.

    It holds no queue, in which a task would wait while other hosts are idle.
    """
    hosts = {"servers": submission.server, "clients": submission.workers, "projects": {}}
    times = {"resend": submission.beat_s, "timeout": 8 * submission.beat_s}
    return with_defaults(hosts | times | {"policy": "debt", "buffer": 0, "drop": "never"}, table)


def posted_project(tables: Mapping[str, Any], context: SystemContext, warmup_s: float) -> ProjectSetup:
    submission = context.submission
    assert submission is not None
    for name in tables.keys() - {NAME}:
        raise InputError("[workload] is the only project", f"Set its keys in [boinc.projects.{NAME}].", place=name)
    with located(place=NAME):
        table = as_table(tables.get(NAME, {}))
        leave_to_workload(_JOB_KEYS, table)
        (project,) = project_setups(NAME, table | {"task": f"{submission.task_flop} flop"}, context, warmup_s)
    project = replace(project, burst=True, workload=submission.workload, posted=True)
    if not project.sets_reconnect:
        project = replace(project, reconnect_s=2 * submission.beat_s)
    if "deadline" in map(fold, table):
        return project
    per_flop = SLACK * submission.task_s / submission.task_flop
    if "slack" in map(fold, table):
        per_flop = project.deadline_s_per_flop
    grace_s = GRACE_TASKS * submission.task_s
    typical_s = grace_s + per_flop * submission.task_flop
    return replace(project, deadline_s=grace_s, deadline_s_per_flop=per_flop, typical_deadline_s=typical_s)
