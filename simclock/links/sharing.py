"""Plain max-min sharing of links among the transfers that cross them.

Every transfer starts as a free flow, at the bandwidth of its route's slowest link. If all its links have room for
that, as they have for most messages, it costs one event and a sum on each link. Only a link without room calls for
`link_solver`, which works on the books described in `link_state`.
"""

from __future__ import annotations

import math
from typing import Final

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.kernel.messaging.link_model import Carrier, Transfer
from gridloom.model.network.link_profiles import RouteProfiles, step_at
from gridloom.model.network.routes import Link, Route
from gridloom.model.profile import Profile
from gridloom.simclock.links.solver import Solver
from gridloom.simclock.links.state import FreeFlow, Pipe

PIPES_KEPT: Final = 50_000
"""Beyond so many links, the state of the idle ones is dropped."""


class Way:
    """The pipes of a route. It holds for one `LinkSharing`, until that drops idle pipes."""

    def __init__(self, era: object) -> None:
        self.era = era
        self.pipes: list[Pipe] = []


class LinkSharing(Carrier):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._solver = Solver(clock)
        self._pipes: dict[Link, Pipe] = {}
        self._pipes_allowed = PIPES_KEPT
        self._varying: dict[Link, VaryingLink] = {}
        self._started = 0
        self._era = object()

    def carry(self, transfer: Transfer, route: Route, size: float) -> None:
        if len(self._pipes) > self._pipes_allowed:
            self._drop_idle_pipes()
        if route.profiles is not None:
            self._carry_varying(transfer, route.links, route.profiles, size)
            return
        way = route.notes
        if not isinstance(way, Way) or way.era is not self._era:
            way = route.notes = Way(self._era)
            for link in route.links:
                if link.shared and link.bandwidth < math.inf:
                    way.pipes.append(self._pipe(link))
        self._start(transfer, size, route.bandwidth, way.pipes)

    def _carry_varying(self, transfer: Transfer, links: list[Link], profiles: RouteProfiles, size: float) -> None:
        """The flow starts at the most that its route ever allows, so that only the solver need change its rate.

        An unshared link gets a pipe for this flow alone, since any link may become the slowest.
        """
        rate = math.inf
        pipes: list[Pipe] = []
        for k, link in enumerate(links):
            own = profiles.links[k]
            if not link.shared and links.index(link) < k:
                continue  # It caps the flow once. Its first pipe has no flow yet, and would be dropped as idle.
            if own is not None and own.bandwidth is not None:
                if link not in self._varying:
                    self._varying[link] = VaryingLink(self._clock, self._solver, own.bandwidth, link.shared)
                pipes.append(self._varying[link].pipe())
                rate = min(rate, own.peak_bandwidth)
            elif link.bandwidth < math.inf:
                pipes.append(self._pipe(link) if link.shared else Pipe(link.bandwidth))
                rate = min(rate, link.bandwidth)
        self._start(transfer, size, rate, pipes)

    def _start(self, transfer: Transfer, size: float, rate: float, pipes: list[Pipe]) -> None:
        self._started += 1
        flow = FreeFlow(transfer, self._started, self._clock.now, size, rate, pipes)
        for pipe in pipes:
            pipe.add_free(flow)
            if not pipe.has_room():
                self._solver.crowded(pipe)
        self._clock.schedule(flow, self._clock.now + size / rate)

    def _pipe(self, link: Link) -> Pipe:
        pipe = self._pipes.get(link)
        if pipe is None:
            pipe = self._pipes[link] = Pipe(link.bandwidth)
        return pipe

    def _drop_idle_pipes(self) -> None:
        self._pipes = {link: pipe for link, pipe in self._pipes.items() if pipe.guests or pipe.group is not None}
        self._pipes_allowed = max(PIPES_KEPT, 2 * len(self._pipes))
        self._era = object()


class VaryingLink(Event):
    """Keeps the pipes of a link at the bandwidth that its profile gives. An idle link costs no events."""

    def __init__(self, clock: Clock, solver: Solver, profile: Profile, shared: bool) -> None:
        super().__init__()
        self._clock = clock
        self._solver = solver
        self._profile = profile
        self._shared = shared
        self._bandwidth = 0.0
        self._pipes: list[Pipe] = []
        self._pipes_allowed = 0

    def pipe(self) -> Pipe:
        """For a flow that starts now."""
        if not self._pipes:
            self._follow_profile()
        elif self._shared:
            return self._pipes[0]
        elif len(self._pipes) > self._pipes_allowed:
            self._drop_idle_pipes()
        self._pipes.append(Pipe(self._bandwidth))
        return self._pipes[-1]

    def fire(self) -> None:
        self._drop_idle_pipes()
        if self._pipes:
            self._follow_profile()
            for pipe in self._pipes:
                self._solver.resize(pipe, self._bandwidth)

    def _follow_profile(self) -> None:
        self._bandwidth, until = step_at(self._profile, self._clock.now)
        if until < math.inf:
            self._clock.schedule_first(self, until)

    def _drop_idle_pipes(self) -> None:
        self._pipes = [pipe for pipe in self._pipes if pipe.guests or pipe.group is not None]
        self._pipes_allowed = 2 * len(self._pipes) + 16
