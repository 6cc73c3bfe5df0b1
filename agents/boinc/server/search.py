# Compiled with mypyc.
"""Matches a request against units: the versions that its host can run, its limits, and the send policy's test."""

from __future__ import annotations

import math
from typing import Any, Final

from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.project_settings import Rules
from gridloom.agents.boinc.send_policy import Offer, SendPolicy
from gridloom.agents.boinc.server.apps import App
from gridloom.agents.boinc.server.choice import Choice, Processor, by_weight, needs_spare
from gridloom.agents.boinc.server.hosts import Hosts, HostState
from gridloom.agents.boinc.server.refusals import (
    DISK,
    IN_PROGRESS,
    MEMORY,
    OTHER_HOSTS,
    POLICY,
    QUOTA,
    UNRELIABLE,
    VERSION,
)
from gridloom.agents.boinc.server.units import NOT_CREATED, USUAL_DETAILS, LiveTask, Unit

MAX_PER_REPLY: Final = 1000
SPARES_TRIED: Final = 100
"""How many units one request is offered as spare replicas."""

_GOLDEN: Final = 0.6180339887498949
"""The fractional parts of its multiples spread evenly from 0 to 1, so they pick by weight and need no saved state."""


class Search:
    """Serves one request at a time: `begin`, and then for each task `advance`, `takes` and `add`."""

    def __init__(self, rules: Rules, hosts: Hosts, consecutive_valid: dict[str, int]) -> None:
        self.policy = SendPolicy({})
        self.own_deadline: Any = None
        """Where a server policy sets deadlines: a function from a unit, a choice, a run time and a deadline to one."""
        self.repeats = False
        """Whether a host that has given no answer to a unit may get it again, if no other host takes it."""
        self.sized = False
        """Whether units may have threads or memory of their own."""
        self.reserve_s = 0.0
        """How long a host stays reserved for a unit, unless it asks again."""
        self.memory_bytes = 0.0
        self.platform = ""
        self.user = ""
        """The host's owner, if that may get only one task of a unit."""
        self.apps: list[App] = []
        """Those that the next task may be of, in the order in which to try them."""
        self.exhausted = False
        """Whether all of them have been refused since."""
        self.causes = 0
        """The bits of `refusals` that have kept units from this host."""
        self.choices: list[Choice] = []
        """Fastest first."""
        self.choice: Choice | None = None
        self.run_s = 0.0
        self.deadline = 0.0
        """These three are the terms on which the last unit was taken."""
        self._hosts = hosts
        self._consecutive_valid = consecutive_valid
        self._has_spares: bool = rules.spare_replicas > 0
        self._in_progress_s: float = rules.in_progress_time
        self._spares_tried = 0
        self._first_task: bool = rules.first_task
        self._one_per_user: bool = rules.one_per_user
        self._max_per_reply: int = rules.max_per_reply
        self._max_in_progress: int = rules.max_in_progress
        self._max_gpu_in_progress: int = rules.max_gpu_in_progress
        self._retry_part: float = 0.0 if rules.reliable is None else rules.reliable.deadline
        self._now = 0.0
        self._client = ""
        self._host: HostState | None = None
        self._processors: list[Processor] = []
        self._cpu: Processor | None = None
        self._disk_bytes = 0.0
        self._used_bytes = 0
        self._added = 0
        self._most = 0
        self._wanted = 0
        self._refused = 0
        """Both have a bit for each application."""

    def begin(
        self,
        now: float,
        client: str,
        request: WorkRequest,
        host: HostState | None,
        live: list[LiveTask],
        apps: list[App],
    ) -> None:
        """`live` are the host's tasks, and `apps` the applications that have open units."""
        self._now, self._client, self._host, self._disk_bytes = now, client, host, request.disk_bytes
        self.causes = self._added = self._refused = self._spares_tried = 0
        offer = Offer(now, client, request)
        self.platform = offer.platform
        self.user = host.user if host is not None and self._one_per_user else ""
        self._most = min(MAX_PER_REPLY, self._max_per_reply * offer.cores)
        asks = offer.wanted_s > 0 or offer.idle_cores > 0
        self._cpu = cpu = Processor(offer, self._max_in_progress, live) if asks else None
        asked: list[Processor] = [] if cpu is None else [cpu]
        for gpu in request.gpus:
            if gpu.wanted_s > 0 or gpu.idle > 0:
                asked.append(Processor(Offer(now, client, request).for_gpu(gpu), self._max_gpu_in_progress, live))
        if self._has_spares or self._in_progress_s > 0:
            for processor in asked:
                processor.weigh(self._hosts, live)
        self.choices.clear()
        self.memory_bytes = request.memory_bytes
        self._used_bytes = sum([task.unit.spec.memory_bytes for task in live]) if self.sized else 0
        for app in apps:
            if not app.fits(self.memory_bytes):
                self.causes |= MEMORY
            elif not self._add_choices(app, asked):
                self.causes |= VERSION
        if len(self.choices) > 1:
            self.choices.sort(key=_slowness)
        self._processors.clear()
        for choice in self.choices:
            if choice.processor not in self._processors:
                self._processors.append(choice.processor)
                choice.offer().first_task = self._first_task

    def advance(self, units_created: int) -> bool:
        """Finds what the next task may be of. Returns whether there is anything."""
        if self._added >= self._most:
            return False
        for processor in self._processors:
            processor.offer.added = self._added
            has_room = processor.room > 0 or processor.queued_s < self._in_progress_s
            processor.wanted = has_room and self.policy.wants_more(processor.offer)
            if not processor.wanted:
                self.causes |= POLICY if has_room else IN_PROGRESS
        self._wanted = 0
        self.apps.clear()
        for choice in self.choices:
            choice.open = self._is_open(choice)
            if choice.open and not self.wants(choice.app):
                self._wanted |= choice.app.bit
                self.apps.append(choice.app)
        if len(self.apps) > 1:
            self.apps = by_weight(self.apps, (units_created + 0.5) * _GOLDEN % 1)
        self.exhausted = not self.apps
        return not self.exhausted

    def wants(self, app: App) -> bool:
        return self._wanted & app.bit != 0

    def is_reliable(self, app: App) -> bool:
        return any(choice.app is app and choice.open and choice.reliable for choice in self.choices)

    def takes(self, unit: Unit) -> bool:
        """Whether the host gets the unit, in the fastest version that passes. A refusal holds for all equal units."""
        app = unit.app
        had_it = self._client in unit.clients or (self.user != "" and self.user in unit.details.users)
        if had_it and unit.details.returned:
            had_it = (self.user or self._client) not in unit.details.returned
        if self._has_spares and unit.is_covered():
            return self._takes_spare(unit, had_it)
        if had_it and not (self.repeats and self._may_repeat(unit)):
            self.causes |= OTHER_HOSTS
            return False
        if unit.spec.memory_bytes > 0 and unit.spec.memory_bytes > self.memory_bytes:
            return self._refuse(app, MEMORY, False)
        if unit.spec.disk_bytes() > self._disk_bytes:
            return self._refuse(app, DISK, app.same_files)
        for choice in self.choices:
            if self.takes_as(unit, choice):
                return (unit.spec.threads == 0 and unit.spec.memory_bytes == 0) or self._has_room(unit, choice)
        if unit.details.retries:
            return self._refuse(app, POLICY if self.is_reliable(app) else UNRELIABLE, False)
        return self._refuse(
            app, POLICY, app.same_estimates and (self.own_deadline is None or unit.number == NOT_CREATED)
        )

    def takes_as(self, unit: Unit, choice: Choice) -> bool:
        app = unit.app
        if choice.app is not app or not choice.open or (unit.details.retries > 0 and not choice.reliable):
            return False
        choice.set_threads(unit.spec.threads)
        offer, run_s = choice.offer(), unit.spec.estimate_flop * choice.scale / choice.rate
        if self._has_spares and unit.is_covered() and not self._may_spare(unit, choice, run_s):
            return False
        allowed_s = app.deadline_s + app.deadline_s_per_flop * unit.spec.estimate_flop
        deadline = self._now + allowed_s
        if unit.details.retries:
            shorter = self._now + _retry_s(allowed_s, self._retry_part, run_s / max(offer.on_fraction, 1e-9))
            if self.policy.accepts(offer, run_s, shorter):
                deadline = shorter
        if self.own_deadline is not None:
            deadline = self.own_deadline(unit, choice, run_s, deadline)
        self.choice, self.run_s, self.deadline = choice, run_s, deadline
        return self.policy.accepts(offer, run_s, deadline)

    def add(self, task: LiveTask) -> None:
        """Gives the task the terms on which its unit was taken, and counts it against the request and the limits."""
        choice = self.choice
        assert choice is not None
        choice.set_threads(task.unit.spec.threads)
        offer = choice.offer()
        task.version, task.gpu, task.run_s, task.scale = choice.version.index, offer.gpu, self.run_s, choice.scale
        offer.add(self.run_s, self.deadline)
        if offer.gpu and self._cpu is not None:
            self._cpu.offer.take_up(self.run_s, choice.version.cpus)
        processor = choice.processor
        if not processor.is_idle() and self.run_s > 0:
            task.turns += processor.queued_s / self.run_s
        processor.take(self.run_s, choice.usage)
        processor.room -= 1
        self._added += 1
        self._disk_bytes -= task.unit.spec.disk_bytes()
        self._used_bytes += task.unit.spec.memory_bytes
        if task.unit.details is not USUAL_DETAILS:
            details = task.unit.own_details()
            details.repeat_at, details.reserved_until = math.inf, 0.0
        if self._host is not None and choice.record is not None:
            self._hosts.task_sent(self._host, choice.record, self._now)

    def _takes_spare(self, unit: Unit, had_it: bool) -> bool:
        """A host that gets no spare replica has not been refused any work, so no cause is noted."""
        self._spares_tried += 1
        idle = [choice for choice in self.choices if choice.app is unit.app and choice.processor.is_idle()]
        if not idle or self._spares_tried > SPARES_TRIED:
            return self._refuse(unit.app, 0, True)
        spec = unit.spec
        fits = spec.memory_bytes <= self.memory_bytes - self._used_bytes and spec.disk_bytes() <= self._disk_bytes
        return fits and not had_it and any(self.takes_as(unit, choice) for choice in idle)

    def _may_spare(self, unit: Unit, choice: Choice, run_s: float) -> bool:
        return choice.processor.is_idle() and needs_spare(unit, self._hosts, self._now, run_s)

    def _may_repeat(self, unit: Unit) -> bool:
        """Once the unit has been on offer for as long as its deadline, with no task out."""
        if unit.live or (self.user or self._client) in unit.details.answered:
            return False
        allowed_s = unit.app.deadline_s + unit.app.deadline_s_per_flop * unit.spec.estimate_flop
        unit.own_details().repeat_at = min(unit.details.repeat_at, self._now + allowed_s)
        return self._now >= unit.details.repeat_at

    def _has_room(self, unit: Unit, choice: Choice) -> bool:
        """A host that keeps no buffer gets only what it can start at once, by the rules of `protocol/packing.py`."""
        offer = choice.offer()
        has_cores = offer.gpu != "" or offer.filled + choice.usage <= offer.idle_cores + 1e-9
        has_memory = self._used_bytes + unit.spec.memory_bytes <= self.memory_bytes
        if offer.wanted_s > 0 or (has_cores and has_memory):
            return True
        reserves = unit.details.reserved_host == self._client or unit.details.reserved_until <= self._now
        if reserves:
            details = unit.own_details()
            details.reserved_host, details.reserved_until = self._client, self._now + self.reserve_s
        return self._refuse(unit.app, POLICY if has_memory else MEMORY, reserves)

    def _add_choices(self, app: App, asked: list[Processor]) -> bool:
        before, host = len(self.choices), self._host
        for version in app.versions:
            for processor in asked:
                if version.runs_on(processor.offer.gpu, processor.offer.cores) and version.is_for(self.platform):
                    choice = Choice(app, version, processor)
                    self.choices.append(choice)
                    if host is not None:
                        choice.record = record = self._hosts.version(host, version.key)
                        choice.scale = self._hosts.scale(record, version.key)
                        streak = self._consecutive_valid.get(host.name, 0)
                        choice.reliable = self._hosts.is_reliable(host, record, streak)
        return len(self.choices) > before

    def _is_open(self, choice: Choice) -> bool:
        if not choice.processor.wanted or self._refused & choice.app.bit:
            return False
        record = choice.record
        if choice.processor.room <= 0 and not (record and self._hosts.trusts_scale(record, choice.version.key)):
            return self._refuse(choice.app, IN_PROGRESS, False)
        if choice.app.disk_bytes > self._disk_bytes:
            return self._refuse(choice.app, DISK, True)
        if record is not None and not record.has_room(self._now, choice.processor.offer.cores):
            return self._refuse(choice.app, QUOTA, False)
        return True

    def _refuse(self, app: App, cause: int, all_units: bool) -> bool:
        self.causes |= cause
        if all_units:
            self._refused |= app.bit
            self._wanted &= ~app.bit
            self.exhausted = self._wanted == 0
        return False


def _slowness(choice: Choice) -> float:
    return choice.scale / choice.rate


def _retry_s(allowed_s: float, part: float, expected_s: float) -> float:
    """A part of the usual time. Twice the expected time replaces it, unless that doubles it or reaches the usual."""
    shorter_s = part * allowed_s
    return 2 * expected_s if shorter_s < 2 * expected_s < min(allowed_s, 2 * shorter_s) else shorter_s
