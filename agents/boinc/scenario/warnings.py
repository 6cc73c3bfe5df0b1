"""Warns of keys that can have no effect, and after the run of work that a project could not send."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridloom.agents.boinc.client.debt.policy import DebtPolicy
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.scenario.project_warnings import Volunteers, project_warnings
from gridloom.agents.boinc.send_policy import SendPolicy
from gridloom.agents.boinc.server.hosts import RELIABLE_FROM
from gridloom.agents.boinc.settings import ClientSettings
from gridloom.model.units import counted, format_time
from gridloom.protocol.sections import SystemContext

LIKELY_DAYS = 10
"""BOINC's own preferences are in days, so a time of up to this many seconds is probably a mistake."""


def settings_warnings(
    projects: Sequence[ProjectSetup],
    context: SystemContext,
    hosts_of_clients: Sequence[int],
    clients: Sequence[Mapping[str, Any]],
) -> Iterator[str]:
    apps = [app for project in projects for app in project.apps]
    defaults = ClientSettings()
    own_send = any(project.policy.__module__ != SendPolicy.__module__ for project in projects)
    homogeneous = any(app.homogeneous_redundancy for app in apps)
    client_params = list({id(params): params for params in clients}.values())
    setups: Counter[ClientSetup] = Counter(params["setup"] for params in clients)
    has_memory = any(app.memory_bytes for app in apps) or any(project.fed is not None for project in projects)
    for setup in setups:
        if setup.settings.collude and not (setup.settings.error_rate or setup.settings.cheat_rate):
            yield "collude has no effect on hosts that give no wrong answers: set error_rate or cheat_rate too."
        if setup.policy is DebtPolicy and setup.settings.extra_buffer != defaults.extra_buffer:
            yield "extra_buffer has no effect on the debt client."
        if setup.settings.platform != defaults.platform and not (own_send or homogeneous):
            yield "platform has no effect unless a project has homogeneous_redundancy."
        if setup.settings.memory_fraction != defaults.memory_fraction and not has_memory:
            yield "memory_fraction has no effect unless a project gives the memory that its tasks need."
        times = {"buffer": setup.settings.buffer, "extra_buffer": setup.settings.extra_buffer, "warmup": setup.warmup_s}
        for key, seconds in times.items():
            if 0 < seconds <= LIKELY_DAYS:
                yield f'{key} is {format_time(seconds)}. For days, write "{seconds:g}d".'
    checked = set()
    for project in projects:
        attached = {setup for setup in setups if any(one.project is project for one in setup.projects)}
        count = sum(setups[setup] for setup in attached)
        if not count:
            yield f"no client is attached to {project.name}."
            continue
        for app in project.apps:
            if count < app.quorum:
                name = project.name if project.settings.apps is None else f"{project.name}.{app.name}"
                yield f"{name} has a quorum of {app.quorum} and {counted(count, 'client')}, so it can finish no unit."
        if project.settings.share not in (0, 1) and all(len(setup.projects) == 1 for setup in attached):
            yield f"share has no effect on {project.table}: its clients have no other project."
        if (project.table, frozenset(attached)) in checked:  # A check may read every host.
            continue
        checked.add((project.table, frozenset(attached)))
        own = [params for params in client_params if params["setup"] in attached]
        yield from project_warnings(project, Volunteers(context, hosts_of_clients, clients, attached, own))


def result_warnings(project: ProjectSetup, figures: Mapping[str, Any], complete: bool, end_s: float) -> Iterator[str]:
    name, deadline = project.table, format_time(project.typical_deadline_s)
    after = " after the warm-up" if project.warmup_s else ""
    if complete and 0 < end_s <= project.warmup_s:
        yield f"the run ended within the warm-up, so {name} has no figures. Shorten warmup, or raise batches."
    elif complete and not figures["requests"]:
        yield f"{name} sent no task{after}: no request reached it."
    elif complete and not figures["tasks_sent"]:
        yield (
            f"{name} sent no task{after}: it had no unit for the hosts that asked, none of them had the processor, "
            f"memory or disk space, or its send policy refused them, as most do if a host cannot meet the deadline "
            f"of {deadline}."
        )
    elif complete:
        for app in [app for app, own in figures.get("apps", {}).items() if not own["tasks_sent"]]:
            yield (
                f"{name}.{app} sent no task{after}: it had no unit for the hosts that asked, none of them had the "
                "processor, memory or disk space, or the send policy refused them."
            )
    if figures["refused_quota"] and project.settings.daily_quota is None:
        yield (
            f"{name} refused {counted(figures['refused_quota'], 'request')} by BOINC's default daily_quota, which can "
            'leave hosts idle if tasks are short. Raise it, or set it to "off".'
        )
    if figures["refused_unreliable"] and figures["batches_unfinished"]:
        yield (
            f"{name} has an unfinished batch, and its retries have had to wait for a reliable host, one with "
            f"{RELIABLE_FROM} valid results in a row. If no host gets that far, the batch never ends."
        )
    if figures.get("units_failed"):
        yield (
            f"{counted(figures['units_failed'], 'unit')} of {name} failed, by passing max_error_tasks, "
            "max_total_tasks or max_success_tasks. Raise those to have such units tried again."
        )
    if figures["units_stranded"]:
        yield f"{name} has {counted(figures['units_stranded'], 'stranded unit')}: no client is left to send a task to."
    if figures["units_passed_over"]:
        yield (
            f"the send policy of {name} passed over {counted(figures['units_passed_over'], 'task size')}, "
            "so those that were done may not be a fair sample of those given."
        )
