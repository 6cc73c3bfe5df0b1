"""The base class of the server's and the volunteers' agents, which starts and stops the deputies that they run."""

from __future__ import annotations

from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.deputy.scheduler import Deputy
from gridloom.agents.grouping.messages import Appoint, Deposed, Resign, ToDeputy
from gridloom.agents.grouping.setup import Setup
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.message import Message


class DeputyHost(Agent):
    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings = self.setup.settings
        self.roles = RoleContext(self.context(), self.setup, self._receive_from_self)
        self.deputies: dict[int, Deputy] = {}
        self._last_epochs: dict[int, int] = {}
        """By team, the latest epoch in which this agent was its deputy."""

    @handles(Appoint)
    def on_appoint(self, message: Appoint, sender: str) -> None:
        appointment, team = message.appointment, message.appointment.team
        if appointment.incarnation == self.incarnation and appointment.epoch > self._last_epochs.get(team, 0):
            self.resign(team, leaving=False)
            self._last_epochs[team] = appointment.epoch
            self.deputies[team] = Deputy(self.roles, appointment)

    @handles(ToDeputy)
    def deliver_to_deputy(self, message: ToDeputy, sender: str) -> None:
        if (deputy := self.deputies.get(message.team)) is not None:
            deputy.receive(message)

    @handles(Deposed)
    def on_deposed(self, message: Deposed, sender: str) -> None:
        deputy = self.deputies.get(message.team)
        if deputy is not None and message.epoch >= deputy.appointment.epoch:
            self.resign(message.team, leaving=False)

    def resign(self, team: int, leaving: bool) -> None:
        """Stops the team's deputy. The migrated copies in its queue go to the server, for its successor."""
        if (deputy := self.deputies.pop(team, None)) is not None:
            migrated = deputy.stop()
            self.roles.send(self.roles.server, Resign(deputy.appointment, migrated, leaving))

    def on_resume(self) -> None:
        for deputy in self.deputies.values():
            deputy.reset_timeouts()

    def on_end(self) -> None:
        for deputy in self.deputies.values():
            for copy in deputy.copies_with_progress():
                self.record_unfinished(copy.task.id, copy.done_flop)

    def record_unfinished(self, task_id: int, done_flop: float, running: bool = False) -> None:
        """Records a copy's progress at the end of the run. One that is not `running` waits for a volunteer."""
        self.row("grouping_unfinished", task=task_id, flop=done_flop, running=running)

    def _receive_from_self(self, message: Message) -> None:
        name, _ = self.__handlers__.get(type(message)) or self.__handlers__[ToDeputy]
        getattr(self, name)(message, self.address)
