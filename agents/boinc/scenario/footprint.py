"""Estimates the memory that a client takes in the emulator. Most is for its tasks and the servers' records of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.agents.boinc.client.scheduler_op import MAX_HELD
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.model.hosts.host import Host
from gridloom.model.memory import Footprint
from gridloom.protocol.sections import SystemContext

IDLE_CLIENT = Footprint(3_000)
PROJECT_BYTES = 200
TASK_BYTES = 500
"""All three stay under the growth of a run's peak memory with its clients."""
SAMPLE = 200


def client_footprint(context: SystemContext, hosts: Sequence[int], params: Sequence[Mapping[str, Any]]) -> Footprint:
    """The mean over a sample of the clients. A burst project may have no work, so its tasks are left out."""
    sample = [(context.hosts[hosts[k]], params[k]["setup"]) for k in range(0, len(hosts), len(hosts) // SAMPLE + 1)]
    working = [(host, setup) for host, setup in sample if _comes_on(host, context)]
    held = sum(PROJECT_BYTES * len(s.projects) + TASK_BYTES * _tasks_held(host, s) for host, s in working)
    return Footprint(IDLE_CLIENT.per_host + held / len(sample))


def _comes_on(host: Host, context: SystemContext) -> bool:
    outages = () if host.availability is None else host.availability.outages(context.seed, host.name)
    start_s, end_s = next(iter(outages), (0.0, 0.0))
    return start_s > 0 or end_s < (context.duration_s or 0.0)


def _tasks_held(host: Host, setup: ClientSetup) -> float:
    """Enough for its cores and buffers, as far as deadlines allow. A debt client keeps a task of each project."""
    continuous = [(project, share) for project, _, share, _ in setup.projects if share and not project.burst]
    if not continuous:
        return 0.0
    buffer_s = setup.settings.buffer + (0.0 if setup.is_debt else setup.settings.extra_buffer)
    weight = sum(share for _, share in continuous)
    held = 0.0
    for project, share in continuous:
        cores = host.cores * share / weight
        queued_flop = cores * host.speed * min(buffer_s, project.typical_deadline_s)
        threads = max(version.threads for app in project.apps for version in app.versions)
        filling = max(cores / min(threads, host.cores), queued_flop / project.task_flop)
        held += max(1.0, filling) if setup.is_debt and buffer_s else filling
    return min(held, max(MAX_HELD, 2 * host.cores))
