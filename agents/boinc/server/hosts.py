# Compiled with mypyc.
"""What a server remembers of each host: its hardware, its results, its daily quotas and its learnt run times."""

from __future__ import annotations

import math
from typing import Final

from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.project_settings import Rules
from gridloom.agents.boinc.server.apps import App
from gridloom.agents.boinc.server.units import Answer, LiveTask
from gridloom.agents.boinc.settings import NO_LIMIT

DAY_S: Final = 86400.0
HOST_SAMPLES: Final = 10
VERSION_SAMPLES: Final = 100
"""An average of one host is used once it has more samples than the first, and one across hosts the second."""
LEAST_SCALE: Final = 1 / 250
RELIABLE_FROM: Final = 10
"""A reliable host has this many valid results in a row."""


class Average:
    """The plain mean at first, and then a moving one. A sample counts for at most ten times the mean."""

    def __init__(self, plain_below: int, weight: float) -> None:
        self.count = 0
        self.mean = 0.0
        self._plain_below = plain_below
        self._weight = weight

    def add(self, sample: float) -> None:
        if self.mean > 0:
            sample = min(sample, 10 * self.mean)
        self.count += 1
        self.mean += (sample - self.mean) * (1 / self.count if self.count < self._plain_below else self._weight)


class HostVersion:
    """One host's record with one version of an application."""

    def __init__(self, quota: int) -> None:
        self.quota = quota
        """Its tasks a day for each core or GPU."""
        self.day = 0
        self.sent_today = 0
        self.scale = Average(20, 0.01)
        """Of its run times over those that the units' estimates gave."""

    def has_room(self, now: float, processors: int) -> bool:
        """A quota of 1 is for the whole host."""
        sent = self.sent_today if self.day == math.floor(now / DAY_S) else 0
        return sent < (1 if self.quota == 1 else self.quota * processors)


class HostState:
    def __init__(self, number: int, name: str) -> None:
        self.number = number
        """Hosts are numbered in the order of their first calls."""
        self.name = name
        self.platform = ""
        self.user = ""
        self.speed = 0.0
        self.cores = 0
        self.gpus: tuple[tuple[str, int, float], ...] = ()
        self.apps: tuple[int, ...] = ()
        """The applications that it has the memory and a processor for."""
        self.on_fraction = 1.0
        self.last_seen = 0.0
        self.sent = 0
        self.valid = 0
        self.invalid = 0
        self.errors = 0
        self.timed_out = 0
        self.turnaround = Average(20, 0.01)
        self.versions: dict[int, HostVersion] = {}
        """By `AppVersion.key`."""
        self.last_timed_out = 0
        """The key of the version of its last time-out. It stands in for that of a late result of a forgotten unit."""
        self.cancels: dict[int, bool] = {}
        """The tasks that it is to give up, each with whether it should even if the task has started."""


class Hosts:
    def __init__(self, apps: list[App], rules: Rules, kept: bool) -> None:
        self.kept = kept
        """False if no rule needs the records. The server then keeps none."""
        self.by_name: dict[str, HostState] = {}
        self.scales: dict[int, Average] = {}
        """Across all hosts, by `AppVersion.key`."""
        self.changed: list[HostState] = []
        self.scales_changed = False
        self.quota: int = rules.daily_quota
        self._apps = apps
        self._learns: bool = rules.learn_estimates
        self._quick: bool = rules.quick_estimates
        self._host_samples: int = 0 if rules.quick_estimates else HOST_SAMPLES
        self._version_samples: int = 0 if rules.quick_estimates else VERSION_SAMPLES
        self._least_scale: float = 0.0 if rules.quick_estimates else LEAST_SCALE
        self._reliable_within_s: float = (rules.reliable and rules.reliable.turnaround) or math.inf

    def seen(self, now: float, client: str, request: WorkRequest) -> HostState:
        host = self.by_name.get(client)
        if host is None:
            host = self.by_name[client] = HostState(len(self.by_name), client)
            host.platform, host.user, host.speed, host.cores = (
                request.platform,
                request.user,
                request.speed,
                request.cores,
            )
            host.gpus = tuple([(gpu.kind, gpu.count, gpu.speed) for gpu in request.gpus])
            host.apps = tuple([app.index for app in self._apps if app.fits(request.memory_bytes) and _runs(app, host)])
        host.on_fraction = request.on_fraction
        host.last_seen = now
        self.changed.append(host)
        return host

    def edit(self, client: str) -> HostState:
        host = self.by_name[client]
        self.changed.append(host)
        return host

    def version(self, host: HostState, key: int) -> HostVersion:
        record = host.versions.get(key)
        if record is None:
            record = host.versions[key] = HostVersion(self.quota)
        return record

    def across_hosts(self, key: int) -> Average:
        average = self.scales.get(key)
        if average is None:
            average = self.scales[key] = Average(100, 0.001)
        return average

    def scale(self, record: HostVersion, key: int) -> float:
        """The factor on estimates: the host's own once it has enough samples, before that all hosts', at first 1."""
        average = record.scale
        if average.count <= self._host_samples:
            average = self.across_hosts(key)
            if average.count <= self._version_samples:
                return 1.0
        return 1.0 if abs(average.mean - 1) < 1e-9 else max(self._least_scale, average.mean)

    def trusts_scale(self, record: HostVersion, key: int) -> bool:
        """Whether `scale` has been learnt, or is not to be."""
        learnt = record.scale.count > self._host_samples or self.across_hosts(key).count > self._version_samples
        return learnt or not self._learns

    def run_s(self, task: LiveTask) -> float:
        """The run time that is expected of a live task, by all that has been learnt since it was sent."""
        key = task.unit.app.versions[task.version].key
        return task.run_s * self.scale(self.version(self.by_name[task.client], key), key) / task.scale

    def learn(self, client: str, key: int, scale: float) -> None:
        """Takes a run time, as a multiple of the one that the unit's estimate gave. 0 stands for an unknown one."""
        if self._learns and scale > 0:
            self.version(self.edit(client), key).scale.add(scale)
            self.across_hosts(key).add(scale)
            self.scales_changed = True

    def is_reliable(self, host: HostState, record: HostVersion, consecutive_valid: int) -> bool:
        slow = host.turnaround.count > HOST_SAMPLES and host.turnaround.mean > self._reliable_within_s
        return consecutive_valid >= RELIABLE_FROM and record.quota >= self.quota and not slow

    def task_sent(self, host: HostState, record: HostVersion, now: float) -> None:
        host.sent += 1
        day = math.floor(now / DAY_S)
        record.sent_today = record.sent_today + 1 if record.day == day else 1
        record.day = day

    def task_succeeded(self, host: HostState, task: LiveTask | None) -> None:
        record = self.version(host, host.last_timed_out if task is None else task.unit.app.versions[task.version].key)
        if record.quota < self.quota:
            record.quota = min(2 * record.quota, self.quota)

    def task_lost(self, task: LiveTask, timed_out: bool) -> int:
        """For a time-out or an error. Returns the quota that the host has left."""
        host, key = self.edit(task.client), task.unit.app.versions[task.version].key
        if timed_out:
            host.timed_out += 1
            host.last_timed_out = key
            host.turnaround.add(task.deadline - task.sent)
        else:
            host.errors += 1
        record = self.version(host, key)
        if self.quota != NO_LIMIT:
            record.quota = max(1, min(record.quota, self.quota) - 1)
        return record.quota

    def answer_reported(self, app: App, answer: Answer) -> None:
        if self._quick:
            self.learn(answer.client, app.versions[answer.version].key, answer.scale)

    def answer_judged(self, app: App, answer: Answer, valid: bool) -> None:
        host, key = self.edit(answer.client), app.versions[answer.version].key
        record = self.version(host, key)
        if not valid:
            host.invalid += 1
            if record.quota > self.quota:
                record.quota -= 1
            return
        host.valid += 1
        host.turnaround.add(answer.turnaround_s)
        if self.quota != NO_LIMIT:
            record.quota += 1
        if not self._quick:
            self.learn(answer.client, key, answer.scale)


def _runs(app: App, host: HostState) -> bool:
    processors = [("", host.cores), *[(kind, count) for kind, count, _ in host.gpus]]
    versions = [version for version in app.versions if version.is_for(host.platform)]
    return any(version.runs_on(kind, count) for version in versions for kind, count in processors)
