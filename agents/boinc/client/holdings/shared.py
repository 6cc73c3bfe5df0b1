# Compiled with mypyc.
"""What many clients know alike of a project and its tasks. They share one object for each, which never changes."""

from __future__ import annotations

import math

from mypy_extensions import i64

from gridloom.agents.boinc.client.holdings.resource import Resource
from gridloom.agents.boinc.project_settings import Application, Version


class ResourceUsage:
    """What a task of one version of an application takes on a host. `HeldTask` describes the fields."""

    def __init__(self, app: Application, version: Version, own_threads: int, resource: Resource, cores: int) -> None:
        threads: int = 0 if resource.index else min(own_threads or version.threads, cores)
        self.threads: i64 = threads
        self.instances: float = min(version.gpus, float(resource.count)) if resource.index else float(threads)
        self.cpus: float = min(version.cpus, float(cores)) if resource.index else float(threads)
        self.efficiency: float = version.efficiency
        self.checkpoint_s: float = app.checkpoint_s
        self.memory_bytes: float = app.memory_bytes
        self.disk_bytes: float = app.disk_bytes
        self.app: str = app.name


class ExpectedTasks:
    """What a client expects of a project's next tasks. `Project` describes the fields."""

    def __init__(self, threads: int, memory_bytes: float, checkpoint_s: float, max_running: int, cores: int) -> None:
        self.threads: i64 = threads
        self.memory_bytes = memory_bytes
        self.checkpoint_s = checkpoint_s
        self.max_running = max_running
        self.width: i64 = min(cores, max_running * threads)


class ProjectInfo:
    """A project, for all the clients that have the same keys."""

    def __init__(self, index: int, name: str, share: float, apps: tuple[Application, ...], limit: int) -> None:
        self.index = index
        self.name = name
        self.share = share
        self.apps = apps
        self.limit = limit
        """The user's `max_running`."""
        self._first_threads: int = max([version.threads for version in apps[0].versions if not version.gpu], default=1)
        self._usages: dict[tuple[int, int, int, int, int], ResourceUsage] = {}
        self._expected: dict[tuple[int, float, float, int, int], ExpectedTasks] = {}
        self._least_bytes: dict[str, float] = {}

    def usage(self, app: int, version: int, own_threads: int, resource: Resource, cores: int) -> ResourceUsage:
        key = app, version, own_threads, resource.count if resource.index else 0, cores
        usage = self._usages.get(key)
        if usage is None:
            of = self.apps[app]
            usage = self._usages[key] = ResourceUsage(of, of.versions[version], own_threads, resource, cores)
        return usage

    def expected(
        self, threads: int, memory_bytes: float, checkpoint_s: float, cores: int, host_bytes: float
    ) -> ExpectedTasks:
        max_running = self.at_once(memory_bytes, host_bytes)
        key = threads, memory_bytes, checkpoint_s, max_running, cores
        expected = self._expected.get(key)
        if expected is None:
            expected = self._expected[key] = ExpectedTasks(threads, memory_bytes, checkpoint_s, max_running, cores)
        return expected

    def expected_at_first(self, cores: int, host_bytes: float) -> ExpectedTasks:
        """Until it has had a task, a client expects those of the first application."""
        app = self.apps[0]
        return self.expected(min(self._first_threads, cores), app.memory_bytes, app.checkpoint_s, cores, host_bytes)

    def at_once(self, task_bytes: float, host_bytes: float) -> int:
        """How many tasks can run at once, by the user's limit and by memory."""
        if task_bytes * self.limit > host_bytes:
            return max(1, math.floor(host_bytes / task_bytes + 1e-9))
        return self.limit

    def least_bytes(self, kind: str) -> float:
        """The least memory that a task needs on a kind of processor. Infinite if no version runs there."""
        if kind not in self._least_bytes:
            apps = [app for app in self.apps if any(version.runs_on(kind) for version in app.versions)]
            self._least_bytes[kind] = min([app.memory_bytes for app in apps], default=math.inf)
        return self._least_bytes[kind]

    def runs_on(self, kind: str) -> bool:
        return self.least_bytes(kind) < math.inf
