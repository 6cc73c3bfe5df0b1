"""What the agents of group scheduling know before the run, and their base class."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from gridloom.agents.grouping.messages import SERVER
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.model.workload import Bag, GeneratedWorkload
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message
from gridloom.protocol.system import SystemContext

SECTION = "grouping"
SERVERS = "grouping:server"
VOLUNTEERS = "grouping:volunteer"


@dataclass(frozen=True)
class Setup:
    """The read-only parameters that the server, the volunteers and the figures share."""

    settings: GroupingSettings
    from_workload: bool
    jobs: Sequence[Bag]
    """Those of the scenario's `[workload]`, or else one job that holds all tasks."""
    tasks_before: Sequence[float]
    """The number of tasks before each job, and last the number of all tasks, which may be infinite."""
    mean_task_flop: float
    true_trust: Sequence[float]
    """Each volunteer's true chance of a correct result. Only `oracle` uses it."""

    @property
    def tasks(self) -> float:
        return self.tasks_before[-1]

    def locate(self, task_id: int) -> tuple[int, int]:
        """The task's job, and its place in that job."""
        job = bisect_right(self.tasks_before, task_id) - 1
        return job, task_id - int(self.tasks_before[job])


def make_setup(settings: GroupingSettings, context: SystemContext, true_trust: Sequence[float]) -> Setup:
    sizes = settings.task
    mean_flop = fmean(sizes) if isinstance(sizes, tuple) else sizes.mean()
    if context.submission is not None:
        workload = context.submission.workload
        return Setup(settings, True, workload.bags, workload.firsts, mean_flop, true_trust)
    job = GeneratedWorkload(context.seed, SECTION, sizes, settings.input, settings.output, settings.tasks).bag(0)
    assert job is not None
    return Setup(settings, False, [job], [0, settings.tasks or math.inf], mean_flop, true_trust)


class GroupingAgent(Agent):
    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings = self.setup.settings
        self.server = self.peers(SERVERS)[0]
        self.volunteers = self.peers(VOLUNTEERS)
        self._own_address = self.address

    def address_of(self, number: int) -> str:
        """`number` is that of a volunteer, or `SERVER`."""
        return self.server if number == SERVER else self.volunteers[number]

    def record_unfinished(self, task_id: int, done_flop: float, running: bool = False) -> None:
        """Records a copy's progress at the end of the run. One that is not `running` waits for a volunteer."""
        self.row("grouping_unfinished", task=task_id, flop=done_flop, running=running)

    def send(self, address: str, message: Message) -> None:
        """A message between two roles of this agent goes straight to its handler, and is not counted as traffic."""
        if address != self._own_address:
            super().send(address, message)
            return
        name = next(self.__handlers__[kind][0] for kind in type(message).__mro__ if kind in self.__handlers__)
        self.at(self.now, lambda: getattr(self, name)(message, address))
