"""What the agents of group scheduling know before the run, and their base class."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from gridloom.agents.grouping.hardware import Hardware
from gridloom.agents.grouping.parts import SERVER, Task
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.model.workload import generate_bag
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message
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


class GroupingAgent(Agent):
    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings = self.setup.settings
        self.server = self.peers(SERVERS)[0]
        self.volunteers = self.context().all_peers(VOLUNTEERS)
        self._own_address = self.address

    def address_of(self, number: int) -> str:
        """`number` is that of a volunteer, or `SERVER`."""
        return self.server if number == SERVER else self.volunteers[number]

    def record_unfinished(self, task_id: int, done_flop: float, running: bool = False) -> None:
        """Records a copy's progress at the end of the run. One that is not `running` waits for a volunteer."""
        self.row("grouping_unfinished", task=task_id, flop=done_flop, running=running)

    def record_task_event(self, event: str, task: Task, team: int, votes_cast: int | None = None) -> None:
        sizes = {"flop": task.flop, "copies": task.copies, "votes": task.votes}
        self.row("grouping_tasks", event=event, task=task.id, team=team, **sizes, cast=votes_cast)

    def send(self, address: str, message: Message) -> None:
        """A message between two roles of this agent goes straight to its handler, and is not counted as traffic."""
        if address != self._own_address:
            super().send(address, message)
            return
        name = next(self.__handlers__[kind][0] for kind in type(message).__mro__ if kind in self.__handlers__)
        self.at(self.now, lambda: getattr(self, name)(message, address))
