"""Which tasks a server gives to a host that asks (Donassolo 2011, 2.2.2)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.messages import WorkRequest


class Offer:
    """One request, and the tasks added to its reply so far."""

    def __init__(self, now: float, client: str, request: WorkRequest) -> None:
        self.now = now
        self.client = client
        self.speed: float = request.speed
        self.wanted_s: float = request.wanted_s
        self.saturation_s: float = request.saturation_s
        """The remaining seconds of the host's urgent tasks, and of those added."""
        self.held: list[tuple[float, float]] = list(request.held)
        """The remaining seconds and the deadline of each of the host's tasks, and of those added."""
        self.added = 0
        self.added_s = 0.0

    def add(self, run_s: float, deadline: float) -> None:
        self.added += 1
        self.added_s += run_s
        self.saturation_s += run_s
        self.held.append((run_s, deadline))


@mypyc_attr(allow_interpreted_subclasses=True)
class SendPolicy:
    """Tasks are added to a reply while `wants_more` holds and `accepts` takes one. As it is, this is `saturation`."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.params = params

    def wants_more(self, offer: Offer) -> bool:
        return offer.added_s < offer.wanted_s - TOLERANCE_S

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        """Whether to send a task that takes `run_s` on this host and is due at `deadline`."""
        return offer.saturation_s + run_s <= deadline - offer.now + TOLERANCE_S


class Fixed(SendPolicy):
    """So many tasks, with no test, whatever was asked for."""

    def wants_more(self, offer: Offer) -> bool:
        count: int = self.params["count"]
        return offer.added < count

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        return True


class EarliestDeadline(SendPolicy):
    """Run by deadline, back to back, the new task and every task after it must end in time."""

    def accepts(self, offer: Offer, run_s: float, deadline: float) -> bool:
        end = offer.now + run_s
        later: list[tuple[float, float]] = []
        for remaining_s, due in offer.held:
            if due <= deadline + TOLERANCE_S:
                end += remaining_s
            else:
                later.append((due, remaining_s))
        if end > deadline + TOLERANCE_S:
            return False
        later.sort()
        for due, remaining_s in later:
            end += remaining_s
            if end > due + TOLERANCE_S:
                return False
        return True
