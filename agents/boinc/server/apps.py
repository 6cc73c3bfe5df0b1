# Compiled with mypyc.
"""A project's applications and their versions, as the server reads them."""

from __future__ import annotations

import math

from gridloom.agents.boinc.app_settings import MAX_VERSIONS
from gridloom.agents.boinc.project_settings import ANY_GPU, Application, Version


class AppVersion:
    """What the server reads of a `Version`."""

    def __init__(self, app: int, index: int, setup: Version) -> None:
        self.index = index
        self.key = app * MAX_VERSIONS + index
        """Its number within the project."""
        self.name: str = setup.name
        self.gpu: str = setup.gpu
        self.gpus: float = setup.gpus
        self.cpus: float = setup.cpus
        self.threads: int = math.ceil(setup.gpus) if setup.gpu else setup.threads
        self.efficiency: float = setup.efficiency
        self.platforms: tuple[str, ...] | None = setup.platforms

    def is_for(self, platform: str) -> bool:
        return self.platforms is None or platform in self.platforms

    def runs_on(self, gpu: str, count: int) -> bool:
        """On so many GPUs of a kind, or with no kind on the CPU."""
        return (self.gpu == gpu or (self.gpu == ANY_GPU and gpu != "")) and self.gpus <= count


class App:
    """What the server reads of an `Application` for every task. Compiled code reads these attributes far faster."""

    def __init__(self, index: int, setup: Application) -> None:
        self.index = index
        self.bit = 1 << index
        self.name: str = setup.name
        self.versions = [AppVersion(index, k, version) for k, version in enumerate(setup.versions)]
        self.weight: float = setup.weight
        self.memory_bytes: float = setup.memory_bytes
        self.disk_bytes: float = setup.disk_bytes
        self.same_estimates: bool = setup.same_estimates
        self.same_files: bool = setup.same_files
        self.deadline_s: float = setup.deadline_s
        self.deadline_s_per_flop: float = setup.deadline_s_per_flop
        self.quorum: int = setup.quorum
        self.majority: bool = setup.majority
        self.extra_replicas: int = setup.extra_replicas
        self.homogeneous: bool = setup.homogeneous_redundancy
        self.adaptive: bool = setup.adaptive_replication
        self.max_error_tasks: int = setup.max_error_tasks
        self.max_total_tasks: int = setup.max_total_tasks
        self.max_success_tasks: int = setup.max_success_tasks
        self.errors_per_replica: int = setup.limits_per_replica[0]
        self.tasks_per_replica: int = setup.limits_per_replica[1]
        self.successes_per_replica: int = setup.limits_per_replica[2]

    def fits(self, memory_bytes: float) -> bool:
        return self.memory_bytes <= memory_bytes * (1 + 1e-9)
