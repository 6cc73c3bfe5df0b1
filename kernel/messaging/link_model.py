"""The kernel's interface to a link model, which `simclock/links/` implements."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from gridloom.kernel.events.event import Event
from gridloom.model.network.routes import Route


@mypyc_attr(allow_interpreted_subclasses=True)
class Transfer(Event):
    """Bytes to be moved along a route."""

    def delivered(self) -> None:
        """Called once, from an event of the link model, when the last byte has arrived. It may start transfers."""
        raise NotImplementedError


class LinkModel:
    def start_transfer(self, transfer: Transfer, route: Route, size: float) -> None:
        """Starts moving `size` > 0 bytes now, on a route of finite bandwidth. Its latency has already passed."""
        raise NotImplementedError
