"""An agent on which deputies can live."""

from __future__ import annotations

from gridloom.agents.grouping.deputy.scheduler import Deputy
from gridloom.agents.grouping.messages import Appoint, Deposed, Resign, ToTeam
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.agent import handles


class DeputyHost(GroupingAgent):
    def __init__(self) -> None:
        super().__init__()
        self.deputies: dict[int, Deputy] = {}
        self._served: dict[int, int] = {}
        """The latest epoch in which it has served each team."""

    @handles(Appoint)
    def appoint(self, message: Appoint, sender: str) -> None:
        office = message.office
        if office.incarnation == self.incarnation and office.epoch > self._served.get(office.team, 0):
            self.resign(office.team, leaving=False)
            self._served[office.team] = office.epoch
            self.deputies[office.team] = Deputy(self, office)

    @handles(ToTeam)
    def tell_deputy(self, message: ToTeam, sender: str) -> None:
        deputy = self.deputies.get(message.team)
        if deputy is None:
            return
        if not isinstance(message, Deposed):
            deputy.receive(message)
        elif message.epoch >= deputy.office.epoch:
            self.resign(message.team, leaving=False)

    def resign(self, team: int, leaving: bool) -> None:
        """The migrated copies in its queue go to the server, for its successor."""
        deputy = self.deputies.pop(team, None)
        if deputy is not None:
            deputy.stop()
            self.send(self.server, Resign(deputy.office, deputy.migrated(), leaving))

    def on_resume(self) -> None:
        for deputy in self.deputies.values():
            deputy.pardon()

    def on_end(self) -> None:
        for deputy in self.deputies.values():
            for copy in deputy.held():
                self.note_unfinished(copy.work.task, copy.work.flop - copy.flop)
