"""Warns of a project's keys that can have no effect, and of its applications that no host can run."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gridloom.agents.boinc.app_settings import APP_KEYS
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.project_settings import ANY_GPU, Application, ProjectSettings, ProjectSetup, Version
from gridloom.agents.boinc.send_policy import Fixed
from gridloom.model.hosts.host import Host
from gridloom.model.settings import fold
from gridloom.model.units import format_amount
from gridloom.protocol.sections import SystemContext


@dataclass(frozen=True)
class Volunteers:
    """The clients of one project. There may be millions, so a check stops at the first host that settles it."""

    context: SystemContext
    all_hosts: Sequence[int]
    all_params: Sequence[Mapping[str, Any]]
    setups: Collection[ClientSetup]
    params: Sequence[Mapping[str, Any]]
    """The distinct ones."""

    def hosts(self, with_gpus: bool = False) -> Iterator[Host]:
        """A `debt` client uses no GPU."""
        setups = {setup for setup in self.setups if not (with_gpus and setup.is_debt)}
        for host, params in zip(self.all_hosts, self.all_params, strict=True):
            if params["setup"] in setups:
                yield self.context.hosts[host]

    def can_run(self, version: Version) -> bool:
        gpus = (own for host in self.hosts(with_gpus=True) for own in host.gpus)
        return not version.gpu or any(version.runs_on(own.kind) and own.count >= version.gpus for own in gpus)


def project_warnings(project: ProjectSetup, volunteers: Volunteers) -> Iterator[str]:
    name, settings, apps = project.table, project.settings, project.apps
    for app in apps:
        yield from _app_warnings(name if settings.apps is None else f"{name}.{app.name}", app, volunteers)
    if settings.reconnect and all(setup.policy is ClientPolicy for setup in volunteers.setups):
        yield f"reconnect has no effect on {name}: the rec client backs off by its own rule."
    if settings.first_task is not None and project.policy is Fixed:
        yield f"first_task has no effect on {name}: the policy fixed has no deadline test."
    if settings.untie_on_time_out is not None and not any(app.homogeneous_redundancy for app in apps):
        yield f"untie_on_time_out has no effect on {name} without homogeneous_redundancy."
    if settings.one_per_user and not any(host.user for host in volunteers.hosts()):
        yield f"one_per_user has no effect on {name}: no user has several hosts. Set hosts_per_user."
    if settings.max_gpu_in_progress and not any(version.gpu for app in apps for version in app.versions):
        yield f"max_gpu_in_progress has no effect on {name}: it has no version for a GPU."
    rules = project.server_rules
    if rules.spare_replicas and not project.burst:
        yield f"spare_replicas has no effect on {name}: it has no batches."
    if rules.quick_estimates and not rules.learn_estimates:
        yield f"quick_estimates has no effect on {name} without learn_estimates."
    if rules.cancel_started and not rules.cancel_needless:
        yield f"cancel_started has no effect on {name} without cancel_needless."
    if settings.in_progress_time and not (settings.max_in_progress or settings.max_gpu_in_progress):
        yield f"in_progress_time has no effect on {name} without max_in_progress."
    if project.batches and not project.ends_in_time:
        yield f"batches has no effect on {name}: the run ends before its last batch arrives. Lengthen duration."
    if settings.every and project.batches == 1:
        yield f"every has no effect on {name}: it has one batch."
    own_keys = [set(map(fold, table)) for table in (settings.apps or {}).values()]
    if len(own_keys) == 1 and "weight" in own_keys[0]:
        yield f"weight has no effect on {name}: it has one application."
    for key in APP_KEYS if own_keys else ():
        if getattr(settings, key) != getattr(ProjectSettings(), key) and all(key in keys for keys in own_keys):
            yield f"{key} has no effect on {name}: each of its applications has its own."


def _app_warnings(name: str, app: Application, volunteers: Volunteers) -> Iterator[str]:
    unused = [version for version in app.versions if not volunteers.can_run(version)]
    for version in unused:
        kind = "" if version.gpu == ANY_GPU else f" of the kind '{version.gpu}'"
        gpus = f"{version.gpus:g} GPUs" if version.gpus > 1 else "a GPU"
        effect = (
            f"no host can run {name}" if len(unused) == len(app.versions) else f"{name} has a version that no host runs"
        )
        yield f"{effect}: version '{version.name}' needs a rec client on a host with {gpus}{kind}."
    if any(version.threads > 1 for version in app.versions) and all(host.cores == 1 for host in volunteers.hosts()):
        yield f"threads has no effect on {name}: every client has one core."
    most = max(params["memory_bytes"] for params in volunteers.params)
    if app.memory_bytes > most * (1 + 1e-9):
        need, have = format_amount(app.memory_bytes, "B"), format_amount(most, "B")
        yield f"a task of {name} needs {need} of memory, and no host lets tasks use more than {have}."
    if app.memory_bytes and all(params["memory_bytes"] == math.inf for params in volunteers.params):
        yield f"memory has no effect on {name}: its hosts have no limit. Set their memory too."
    if app.disk_bytes and all(host.disk < app.disk_bytes for host in volunteers.hosts()):
        yield f"a task of {name} needs {format_amount(app.disk_bytes, 'B')} of disk space, and no host has that much."
    if app.disk_bytes and all(host.disk == math.inf for host in volunteers.hosts()):
        yield f"disk has no effect on {name}: its hosts have no limit. Set their disk too."
    if app.homogeneous_redundancy and len({params["platform"] for params in volunteers.params}) == 1:
        yield f"homogeneous_redundancy has no effect on {name}: its hosts have one platform. Set boinc.platform."
    if app.majority and app.quorum < 3:
        yield f"majority has no effect on {name} with a quorum under 3."
