"""The time series of a BOINC run."""

from collections.abc import Sequence
from typing import Any

from gridloom.agents.boinc.settings import SECTION
from gridloom.protocol.plan import Observer

SERVER_PREFIX = "boinc:server:"
"""A server agent's name is this followed by its project's."""


class BacklogObserver(Observer):
    """Samples each project's open units and live tasks."""

    system = SECTION

    def __init__(self, agents: Sequence[str]) -> None:
        self.agents = agents

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> list[tuple[str, str, float]]:
        return [
            (name, "project=" + address.partition("@")[0].removeprefix(SERVER_PREFIX), value)
            for address, snapshot in snapshots
            for name, value in snapshot.items()
        ]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        return [(name, labels, value) for part in parts for name, labels, value in part]
