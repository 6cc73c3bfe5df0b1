"""What the agents of group scheduling know before the run, and their base class."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from statistics import fmean

from gridloom.agents.grouping.messages import SERVER
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.model.workload import Bag, generate_bag
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message
from gridloom.protocol.sections import SystemContext

SECTION = "grouping"
SERVERS = "grouping:server"
VOLUNTEERS = "grouping:volunteer"


class Setup:
    """The parameters that the server, the volunteers and the figures share. None of them changes it."""

    def __init__(self, settings: GroupingSettings, context: SystemContext, true_trust: Sequence[float]) -> None:
        self.settings = settings
        self.true_trust = true_trust
        """Each volunteer's true chance of a correct result. Only `oracle` uses it."""
        self.mean_task_flop = fmean(settings.task) if isinstance(settings.task, tuple) else settings.task.mean()
        self.from_workload = context.submission is not None
        if context.submission is not None:
            self.jobs: Sequence[Bag] = context.submission.workload.bags
            self.tasks_before: Sequence[float] = context.submission.workload.tasks_before
            """The number of tasks before each job, and last the number of all tasks, which may be infinite."""
        else:
            job = generate_bag(context.seed, SECTION, (settings.task, settings.input, settings.output), 0.0, None)
            self.jobs, self.tasks_before = [job], [0, settings.tasks or math.inf]
        self.tasks = self.tasks_before[-1]

    def locate(self, task_id: int) -> tuple[int, int]:
        """The task's job, and its place in that job."""
        job = bisect_right(self.tasks_before, task_id) - 1
        return job, task_id - int(self.tasks_before[job])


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
