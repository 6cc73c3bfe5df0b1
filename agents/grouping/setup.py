"""What the agents of group scheduling are told before the run, and what they have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gridloom.agents.grouping.messages import SERVER
from gridloom.agents.grouping.settings import GroupingSettings
from gridloom.model.workload import FiniteWorkload, Workload
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message

SECTION = "grouping"
SERVERS = "grouping:server"
VOLUNTEERS = "grouping:volunteer"


@dataclass(frozen=True)
class Setup:
    settings: GroupingSettings
    workload: Workload
    """A scenario's `[workload]` if it is `FiniteWorkload`, or else one bag."""
    task_flop: float
    """Of a typical task: classes are relative to it."""
    honesty: Sequence[float]
    """Each volunteer's true chance of a correct result. Only `oracle` looks at it."""

    @property
    def tasks(self) -> float:
        if isinstance(self.workload, FiniteWorkload):
            return self.workload.tasks
        return self.settings.tasks or math.inf

    @property
    def first_s(self) -> float:
        """When the first task arrives."""
        return self.workload.bags[0].arrival_s if isinstance(self.workload, FiniteWorkload) else 0.0

    @property
    def last_s(self) -> float:
        """When the last task arrives."""
        return self.workload.bags[-1].arrival_s if isinstance(self.workload, FiniteWorkload) else 0.0


class GroupingAgent(Agent):
    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings = self.setup.settings
        self.server = self.peers(SERVERS)[0]
        self.volunteers = self.peers(VOLUNTEERS)
        self._own_address = self.address

    def address_of(self, number: int) -> str:
        return self.server if number == SERVER else self.volunteers[number]

    def note_unfinished(self, task: int, flop: float, running: bool = False) -> None:
        """The progress of a copy at the end. One that is not `running` waits for its next volunteer."""
        self.row("grouping_unfinished", task=task, flop=flop, running=running)

    def send(self, address: str, message: Message) -> None:
        """What one of an agent's roles says to another is no message on the network."""
        if address != self._own_address:
            super().send(address, message)
            return
        name = next(self.__handlers__[kind][0] for kind in type(message).__mro__ if kind in self.__handlers__)
        self.at(self.now, lambda: getattr(self, name)(message, address))
