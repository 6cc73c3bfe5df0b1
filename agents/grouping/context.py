# Compiled with mypyc.
"""`RoleContext`: how the roles on a host, such as a deputy, reach their agent's clock and the other hosts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gridloom.agents.grouping.parts import SERVER
from gridloom.agents.grouping.setup import SERVERS, VOLUNTEERS, Setup
from gridloom.protocol.context import AgentContext, Timer
from gridloom.protocol.message import Message


class RoleContext:
    """The roles of one agent share it. `receive` is that agent's way of handling a message from itself."""

    def __init__(self, agent: AgentContext, setup: Setup, receive: Callable[[Message], None]) -> None:
        self.agent = agent
        self.setup = setup
        self.settings = setup.settings
        self.server = agent.peers(SERVERS)[0]
        self.volunteers = agent.all_peers(VOLUNTEERS)
        self._address = agent.address
        self._receive = receive

    @property
    def now(self) -> float:
        return self.agent.now

    def address_of(self, number: int) -> str:
        """`number` is that of a volunteer, or `SERVER`."""
        return self.server if number == SERVER else self.volunteers[number]

    def send(self, address: str, message: Message) -> None:
        """A message between two roles of this agent goes straight to its handler, and is not counted as traffic."""
        if address == self._address:
            self.agent.timer(partial(self._receive, message)).set(self.now)
        else:
            self.agent.send(address, message)

    def every(self, period: float, action: Callable[[], object], phase: float) -> Timer:
        return self.agent.every(period, action, phase)
