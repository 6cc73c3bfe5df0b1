"""The memory that a client takes, most of it for the tasks that it holds and their records at the servers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.planner import MAX_HELD
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.volunteers import ClientSetup
from gridloom.model.hosts.host import Host
from gridloom.model.memory import Footprint
from gridloom.protocol.system import SystemContext

IDLE_CLIENT = Footprint(6_000)
PROJECT_BYTES = 80
TASK_BYTES = 1_000
"""All three stay a little under the growth of a run's peak memory from 1,000 to 5,000 clients."""
SAMPLE = 200


def client_footprint(
    context: SystemContext, projects: Sequence[ProjectSetup], places: Sequence[int], params: Sequence[Mapping[str, Any]]
) -> Footprint:
    """The mean over a sample of the clients. A burst project may have no work, so its tasks are left out."""
    endless = {project.name: project for project in projects if not project.burst}
    sample = [(context.hosts[places[k]], params[k]["setup"]) for k in range(0, len(places), len(places) // SAMPLE + 1)]
    working = [(host, setup) for host, setup in sample if _comes_on(host, context)]
    held = sum(PROJECT_BYTES * len(s.projects) + TASK_BYTES * _tasks_held(host, s, endless) for host, s in working)
    return Footprint(IDLE_CLIENT.per_host + held / len(sample))


def _comes_on(host: Host, context: SystemContext) -> bool:
    outages = () if host.availability is None else host.availability.outages(context.seed, host.name)
    start_s, end_s = next(iter(outages), (0.0, 0.0))
    return start_s > 0 or end_s < (context.duration_s or 0.0)


def _tasks_held(host: Host, setup: ClientSetup, endless: Mapping[str, ProjectSetup]) -> float:
    """Enough for its cores and buffers, as far as deadlines allow. A debt client keeps a task of each project."""
    supplies = [known for known in setup.projects if known.name in endless and known.share]
    if not supplies:
        return 0.0
    debt = issubclass(setup.policy, DebtPolicy)
    buffer_s = setup.settings.buffer + (0.0 if debt else setup.settings.extra_buffer)
    weight = sum(known.share for known in supplies)
    held = 0.0
    for known in supplies:
        project, cores = endless[known.name], host.cores * known.share / weight
        queued_flop = cores * host.speed * min(buffer_s, project.typical_deadline_s)
        filling = max(cores / min(known.threads, host.cores), queued_flop / project.task_flop)
        held += max(1.0, filling) if debt and buffer_s else filling
    return min(held, max(MAX_HELD, 2 * host.cores))
