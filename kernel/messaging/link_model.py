# Compiled with mypyc.
"""The kernel's interface to a link model, which `simclock/links/` implements."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from gridloom.kernel.events.event import Event
from gridloom.model.network.routes import Route


@mypyc_attr(allow_interpreted_subclasses=True)
class Transfer(Event):
    """Bytes to be moved along a route."""

    def __init__(self) -> None:
        super().__init__()
        self.flow: object = None
        """The link model's own record of it, while it crosses the links."""

    def delivered(self) -> None:
        """Called once, from an event of the link model, when the last byte has arrived. It may start transfers."""
        raise NotImplementedError


class LinkModel:
    def start_transfer(self, transfer: Transfer, route: Route, size: float) -> None:
        """Starts moving `size` > 0 bytes now, on a route of finite bandwidth. Its latency has already passed."""
        raise NotImplementedError

    def cancel_transfer(self, transfer: Transfer) -> None:
        """Ends a transfer that has started and has not been delivered. Its share of the links is free from now on."""
        raise NotImplementedError
