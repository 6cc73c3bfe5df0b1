"""What the scenario tells a client: its keys, its policy and its projects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from gridloom.agents.boinc.client.holdings import ProjectInfo
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.settings import ClientSettings


class AttachedProject(NamedTuple):
    project: ProjectSetup
    server: str
    share: float
    """Its part of this host, from 0 to 1."""
    max_running: int


@dataclass(frozen=True, eq=False)
class ClientSetup:
    settings: ClientSettings
    policy: type[ClientPolicy]
    is_debt: bool
    """Whether the policy is `DebtPolicy` or a subclass, which selects the client of BOINC 5 and 6."""
    policy_params: Mapping[str, Any]
    projects: tuple[AttachedProject, ...]
    seed: int
    warmup_s: float
    progress_row_s: float
    """A client that is crashed when the run ends cannot record its saved progress then. So one that may crash records
    a task at a checkpoint, whenever the task has had this much CPU time since its last row."""

    @cached_property
    def servers(self) -> tuple[str, ...]:
        return tuple(attached.server for attached in self.projects)

    @cached_property
    def infos(self) -> tuple[ProjectInfo, ...]:
        return tuple(
            ProjectInfo(index, project.name, share, project.apps, max_running)
            for index, (project, _, share, max_running) in enumerate(self.projects)
        )
