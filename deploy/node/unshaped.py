"""The network for `shaping = false`: no links, so a message takes only its real time."""

from __future__ import annotations

from gridloom.model.network.routes import Network, Route


class UnshapedNetwork(Network):
    def __init__(self) -> None:
        self._route = Route([])

    def route(self, source: int, target: int) -> Route:
        return self._route
