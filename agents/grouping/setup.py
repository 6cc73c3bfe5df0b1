"""What the agents of group scheduling know before the run."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from gridloom.agents.grouping.hardware import Hardware
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.model.workload import generate_bag
from gridloom.protocol.packing import Room
from gridloom.protocol.sections import SystemContext

SECTION = "grouping"
SERVERS = "grouping:server"
VOLUNTEERS = "grouping:volunteer"


class Setup:
    """The parameters that the server, the volunteers and the figures share. None of them changes it."""

    def __init__(
        self, settings: GroupingSettings, context: SystemContext, rooms: Sequence[Room], true_trust: Sequence[float]
    ) -> None:
        self.settings = settings
        self.true_trust = true_trust
        """Each volunteer's true chance of a correct result. Only `oracle` uses it."""
        self.mean_task_flop = fmean(settings.task) if isinstance(settings.task, tuple) else settings.task.mean()
        self.workload = None if context.submission is None else context.submission.workload
        sizes = settings.task, settings.input, settings.output
        self.own_tasks = generate_bag(context.seed, SECTION, sizes, 0.0, settings.tasks)
        """What it runs without a workload."""
        self.hardware = Hardware(rooms, self.workload and self.workload.own)

    def mean_task_s(self, volunteer: int, speed: float) -> float:
        return self.mean_task_flop / speed / self.hardware.speedup(volunteer)
