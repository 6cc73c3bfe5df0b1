# Compiled with mypyc.
"""Send policies decide how many tasks a host gets, and refuse those that do not suit it (Donassolo 2011, 2.2.2)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.messages import GpuRequest, WorkRequest, fields_of
from gridloom.agents.boinc.timing import TOLERANCE_S, CoreSchedule


@mypyc_attr(free_list_len=1, acyclic=True)
class Offer:
    """What a send policy sees: a request for one processor type's work, and the tasks added for it so far.

    In an offer for a kind of GPU, each GPU stands for a core.
    """

    def __init__(self, now: float, client: str, request: WorkRequest, threads: int = 1) -> None:
        fields = fields_of(request)
        speed, wanted_s, saturation_s, held, _, cores, idle_cores, _, platform, on_fraction, _, _, _, _ = fields
        self.now = now
        self.client = client
        self.gpu = ""
        """The kind of GPU, or empty for the CPU."""
        self.speed: float = speed
        """Of one core."""
        self.cores: int = cores
        self.threads: int = min(threads, self.cores)
        """The cores that the task on offer takes on this host."""
        self.usage = float(self.threads)
        """The same, but a task that takes a part of a GPU has that part."""
        self.platform: str = platform
        self.on_fraction: float = on_fraction
        """The part of the time in which the host has been able to compute, as its client has observed it."""
        self.wanted_s: float = wanted_s
        """Core-seconds, as is `added_s`."""
        self.idle_cores: int = idle_cores
        self.saturation_s: float = saturation_s
        """How long a new task would wait for the host's urgent tasks, and for those added."""
        self.held: list[tuple[float, float, Any]] = list(held)
        """The remaining seconds, the deadline and the threads of each of the host's tasks, and of those added."""
        self.added = 0
        """The tasks in the reply, for all processor types."""
        self.added_s = 0.0
        self.filled = 0.0
        """How many of `idle_cores` the added tasks fill."""
        self.first_task = False
        """The project's key of that name."""

    def for_gpu(self, gpu: GpuRequest) -> Offer:
        self.gpu, self.speed, self.cores = gpu.kind, gpu.speed, gpu.count
        self.wanted_s, self.saturation_s, self.held = gpu.wanted_s, gpu.saturation_s, list(gpu.held)
        self.idle_cores = math.ceil(gpu.idle)
        self.filled = self.idle_cores - gpu.idle
        return self

    def add(self, run_s: float, deadline: float) -> None:
        self.added += 1
        self.take_up(run_s, self.usage)
        self.held.append((run_s, deadline, self.usage) if self.gpu else (run_s, deadline, self.threads))

    def take_up(self, run_s: float, cores: float) -> None:
        self.filled += cores
        self.added_s += run_s * cores
        self.saturation_s += run_s * cores / self.cores

    def untested(self) -> bool:
        """Whether `first_task` spares the task the deadline test."""
        return self.first_task and self.saturation_s == 0


@mypyc_attr(allow_interpreted_subclasses=True)
class SendPolicy:
    """The `saturation` policy. The server adds tasks to a reply while `wants_more` is true and `accepts` takes one."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.params = params

    def wants_more(self, offer: Offer) -> bool:
        return offer.added_s < offer.wanted_s - TOLERANCE_S or offer.filled < offer.idle_cores - 1e-9

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        """Whether to send a task that takes `run_s` on this host and is due at `deadline`."""
        return offer.saturation_s + run_s <= deadline - offer.now + TOLERANCE_S or offer.untested()


class Fixed(SendPolicy):
    """Sends `count` tasks, with no test, whatever the host asked for."""

    def wants_more(self, offer: Offer) -> bool:
        count: int = self.params["count"]
        return offer.added < count

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        return True


class EarliestDeadline(SendPolicy):
    """Accepts a task if, with the host's tasks run in order of deadline, it and all after it end in time."""

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        if offer.untested():
            return True
        # A GPU has a slot for each of the tasks on offer that it can hold at once.
        slots = int(1 / offer.usage + 1e-9) if offer.usage < 1 else 1
        schedule = CoreSchedule(offer.cores * slots)
        placed = False
        for due, remaining_s, usage in sorted([(due, left_s, usage) for left_s, due, usage in offer.held]):
            if not placed and due > deadline + TOLERANCE_S:
                placed = True
                if offer.now + schedule.add(run_s, offer.threads) > deadline + TOLERANCE_S:
                    return False
            taken: int = math.ceil(usage * slots - 1e-9) if offer.gpu else usage
            if offer.now + schedule.add(remaining_s, taken) > due + TOLERANCE_S and placed:
                return False
        return placed or offer.now + schedule.add(run_s, offer.threads) <= deadline + TOLERANCE_S


@mypyc_attr(allow_interpreted_subclasses=True)
class Availability(SendPolicy):
    """The saturation test, with every time stretched by the host's observed off time, as BOINC's scheduler does."""

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        available_s = offer.on_fraction * (deadline - offer.now)
        return offer.saturation_s + run_s <= available_s + TOLERANCE_S or offer.untested()
