"""Lets BOINC schedule a scenario's `[workload]`, as one project that is tuned for turnaround, not for throughput."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.scenario.projects import project_setups
from gridloom.model.errors import InputError, located
from gridloom.model.settings import as_table, fold
from gridloom.model.units import counted, format_amount, parse_fraction, parse_number, parse_size
from gridloom.protocol.sections import SystemContext, refuse_workload_keys, value_of, with_defaults
from gridloom.protocol.submission import Submission

NAME = "workload"
GRACE_TASKS = 2
SLACK = 4
"""A task is due after `GRACE_TASKS` mean tasks plus `SLACK` times its own run time, both on a core of mean speed."""
_JOB_KEYS = ("task", "input", "output", "batch", "every", "offset", "copies", "server", "batches", "apps")
_UNIT_LIMITS = ("max_error_tasks", "max_total_tasks", "max_success_tasks")
_HOST_REMEDY = "Use error_rate, which every scheduler heeds, or remove the key."
_TASK_REMEDY = "Remove the key, or give threads and memory in [workload], so that every scheduler gets the same tasks."


def workload_section(table: Mapping[str, Any], submission: Submission) -> dict[str, Any]:
    """Adds the defaults that `[boinc]` has under a workload.

    The policy is `debt`, since `rec` backs off for up to a day when there is no work. The buffer is 0, since a queued
    task would wait while other hosts are idle.
    """
    hosts = {"servers": submission.server, "clients": submission.workers, "projects": {}}
    times = {"resend": submission.beat_s, "timeout": 8 * submission.beat_s}
    memory = {"memory_fraction": 1} if _needs_queue(submission) else {}
    return with_defaults(hosts | times | memory | {"policy": "debt", "buffer": 0, "drop": "never"}, table)


def _needs_queue(submission: Submission) -> bool:
    workload = submission.workload
    return not workload.is_plain or workload.most_threads > 1 or workload.most_memory_bytes > 0


def workload_projects(
    tables: Mapping[str, Any], context: SystemContext, warmup_s: float, rules: str
) -> list[ProjectSetup]:
    submission = context.submission
    assert submission is not None
    for name in tables.keys() - {NAME}:
        raise InputError("[workload] is the only project", f"Set its keys in [boinc.projects.{NAME}].", place=name)
    with located(place=NAME):
        table = as_table(tables.get(NAME, {}))
        refuse_workload_keys(_JOB_KEYS, table)
        for key in table:
            if fold(key) in _UNIT_LIMITS:
                raise InputError("every task of a [workload] must be done", "Remove the key.", place=key)
        table |= {"task": f"{submission.task_flop} flop"} | dict.fromkeys(_UNIT_LIMITS, "off")
        (project,) = project_setups(NAME, table, context, warmup_s, rules)
    settings, (app,) = project.settings, project.apps
    _refuse_too_few_hosts(app.quorum, submission, context)
    same_estimates = submission.workload.uniform() if app.estimate is None else app.same_estimates
    app = replace(app, same_estimates=same_estimates, same_files=False)
    if not settings.deadline:
        per_flop = app.deadline_s_per_flop if settings.slack else SLACK * submission.task_s / submission.task_flop
        app = replace(app, deadline_s=GRACE_TASKS * submission.task_s, deadline_s_per_flop=per_flop)
    reconnect_s = settings.reconnect or 2 * submission.beat_s
    project = replace(project, apps=(app,), workload=submission.workload, from_workload=True, reconnect_s=reconnect_s)
    return [replace(project, fed=submission.workload) if _needs_queue(submission) else project]


def _refuse_too_few_hosts(quorum: int, submission: Submission, context: SystemContext) -> None:
    """Each answer of a quorum comes from another host, which needs the memory for the task."""
    workload = submission.workload
    later = (task.memory_bytes for jobs in workload.later for bag in jobs.bags for task in bag.distinct_tasks())
    most_bytes = max([workload.most_memory_bytes, *later]) if quorum > 1 else 0
    if most_bytes:
        able = sum(context.hosts[host].memory >= most_bytes for host in context.hosts_of(submission.workers))
        if able < quorum:
            problem = f"a task needs {format_amount(most_bytes, 'B')}, and fits only {counted(able, 'worker')}"
            raise InputError(problem, "Lower the quorum, or give more workers that memory.", place=f"{NAME}.quorum")


def refuse_boinc_only_keys(tables: Mapping[str, Mapping[str, Any]], scheduler: str) -> None:
    """If the workload selects another scheduler, refuses the keys about hosts or tasks that only BOINC models."""
    problem = f"only BOINC models this, so {scheduler} would ignore it"
    for place, table in tables.items():
        for key in ("cheat_rate", "loss_rate", "failure_rate"):
            if value_of(place, table, key, parse_fraction, 0):
                raise InputError(problem, _HOST_REMEDY, place=f"{place}.{key}")
    for name, project in value_of("boinc", tables["boinc"], "projects", as_table, {}).items():
        place = f"boinc.projects.{name}"
        for key, parse, default in (("threads", parse_number, 1), ("memory", parse_size, 0), ("disk", parse_size, 0)):
            if value_of(place, project, key, parse, default) > default:
                raise InputError(problem, _TASK_REMEDY, place=f"{place}.{key}")
        for key in ("gpu", "versions", "estimate"):
            if value_of(place, project, key, bool, False):
                raise InputError(problem, _TASK_REMEDY, place=f"{place}.{key}")
