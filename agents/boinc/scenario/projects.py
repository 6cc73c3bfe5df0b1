"""Reads the `[boinc.projects.NAME]` tables into the setup of each copy of each project."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.agents.boinc.project_settings import MAX_BATCHES, MAX_PROJECTS, ProjectSettings, ProjectSetup
from gridloom.agents.boinc.scenario.apps import AppWithSizes, is_single, read_apps
from gridloom.agents.boinc.scenario.policy_checks import check_server_policy, with_checked_results
from gridloom.agents.boinc.scenario.rules import DEFAULT_SEND, server_rules
from gridloom.agents.boinc.send_policy import Availability, EarliestDeadline, Fixed, SendPolicy
from gridloom.agents.boinc.server.policy.base import ServerPolicy
from gridloom.agents.boinc.server.search import MAX_PER_REPLY
from gridloom.agents.boinc.server.work_generator import MixedWorkload
from gridloom.model.errors import InputError, located
from gridloom.model.settings import as_table, frozen, read_named, read_table, whole
from gridloom.model.units import DAY, HOUR
from gridloom.model.values import Varying
from gridloom.model.workload import GeneratedWorkload, Workload
from gridloom.protocol.sections import SystemContext

MAX_DIFFERING_UNITS = 50_000_000

_SEND_POLICIES = {"saturation": SendPolicy, "edf": EarliestDeadline, "availability": Availability, "fixed": Fixed}


def read_projects(tables: Mapping[str, Any], context: SystemContext, warmup_s: float, rules: str) -> list[ProjectSetup]:
    named = read_named(tables, lambda name, table: project_setups(name, table, context, warmup_s, rules))
    projects = [project for copies in named.values() for project in copies]
    if not 1 <= len(projects) <= MAX_PROJECTS:
        remedy = f"Give from 1 to {MAX_PROJECTS:,}, each under [boinc.projects.NAME]."
        raise InputError(f"there are {len(projects):,} projects", remedy)
    name, count = Counter(project.name for project in projects).most_common(1)[0]
    if count > 1:
        raise InputError(f"a project and a copy of another are both called '{name}'", "Rename one.")
    return projects


def project_setups(
    table_name: str, table: object, context: SystemContext, warmup_s: float, rules: str = "thesis"
) -> list[ProjectSetup]:
    """`rules` holds unless the table names others."""
    settings = read_table(ProjectSettings, table)
    rules = settings.rules or rules
    apps = read_apps(table_name, as_table(table), settings, rules)
    every_s, before_s = _arrivals(settings, apps, context.duration_s or math.inf)
    with located(place="send"):
        policy, params = _send_policy(DEFAULT_SEND[rules] if settings.send is None else settings.send, context)
    hosts = tuple(context.hosts_of(settings.server or (), "server"))

    def generated(name: str, sizes: tuple[Varying, Varying, Varying]) -> GeneratedWorkload:
        return GeneratedWorkload(context.seed, name, *sizes, settings.batch, settings.offset, every_s, before_s)

    def workload(name: str) -> Workload:
        if settings.apps is None:
            return generated(name, apps[0].sizes)
        each = tuple(generated(f"{name}/{app.name}", sizes) for app, sizes in apps)
        return MixedWorkload(each, tuple(app.weight for app, _ in apps))

    names = [table_name] if settings.copies == 1 else [f"{table_name}-{k}" for k in range(settings.copies)]
    return [
        ProjectSetup(
            name=name,
            table=table_name,
            settings=settings,
            apps=tuple(app for app, _ in apps),
            workload=workload(name),
            seed=context.seed,
            rules=rules,
            server_rules=server_rules(settings, rules, policy is Fixed),
            policy=policy,
            policy_params=params,
            reads_held=policy not in (SendPolicy, Availability, Fixed),
            reconnect_s=settings.reconnect or 2 * HOUR,
            warmup_s=warmup_s,
            hosts=hosts,
        )
        for name in names
    ]


def _arrivals(settings: ProjectSettings, apps: Sequence[AppWithSizes], duration_s: float) -> tuple[float, float]:
    """The time between batches, and the time before which they come."""
    if settings.offset >= duration_s:
        raise InputError("the project would start after the run has ended", "Give an earlier time.", place="offset")
    if settings.batch is None:
        for key, value in (("every", settings.every), ("batches", settings.batches)):
            if value is not None:
                raise InputError("only a burst project has it", "Add batch, the units in each batch.", place=key)
        return math.inf, duration_s
    every_s = settings.every or DAY
    before_s = min(duration_s, settings.offset + ((settings.batches or math.inf) - 0.5) * every_s)
    batches = max(1, (before_s - settings.offset) / every_s)
    if batches > MAX_BATCHES:
        raise InputError(f"that makes over {MAX_BATCHES:,} batches", "Use larger ones, less often.", place="every")
    if settings.batch * batches > MAX_DIFFERING_UNITS and not all(is_single(sizes[0]) for _, sizes in apps):
        problem = f"that makes over {MAX_DIFFERING_UNITS:,} units of differing sizes"
        raise InputError(problem, "Use fewer, or one size for all.", place="batch")
    return every_s, before_s


def _send_policy(value: object, context: SystemContext) -> tuple[Any, Mapping[str, Any]]:
    counted = re.fullmatch(r"\s*fixed\s*\(\s*(.*?)\s*\)\s*", str(value)[:100], re.IGNORECASE)
    if counted:
        return Fixed, frozen({"count": whole(1, MAX_PER_REPLY)(counted[1])})
    _, policy, params = context.read_policy(value, _SEND_POLICIES, SendPolicy)
    if issubclass(policy, ServerPolicy):
        check_server_policy(policy)
        context.load_class(policy, ServerPolicy)  # It warns of names that are nearly those of this base's methods.
    elif hooks := [name for name in vars(ServerPolicy) if name.startswith(("on_", "pick")) and hasattr(policy, name)]:
        context.warn(f"the server does not call {policy.__name__}.{hooks[0]}(): for that, extend ServerPolicy.")
    return with_checked_results(policy, SendPolicy), frozen({"count": 1}) if policy is Fixed else params
