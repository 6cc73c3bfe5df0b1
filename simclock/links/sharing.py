# Compiled with mypyc.
"""Plain max-min sharing of links among the transfers that cross them.

Every transfer starts as a free flow, at the bandwidth of its route's slowest link. If all its links have room for
that, as they have for most messages, it costs one event and a sum on each link. Only a link without room calls for
`solver.py`, which works on the data structures in `state.py`.
"""

from __future__ import annotations

import math
from typing import Final

from mypy_extensions import i64

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.kernel.messaging.link_model import LinkModel, Transfer
from gridloom.model.network.link_profiles import RouteProfiles, step_at
from gridloom.model.network.routes import Link, Route
from gridloom.model.profile import Profile
from gridloom.simclock.links.solver import Solver
from gridloom.simclock.links.state import Flow, FreeFlow, LinkState

LINKS_KEPT: Final = 50_000
"""Beyond so many links, the state of the idle ones is dropped."""


class LinkSharing(LinkModel):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._solver = Solver(clock)
        self._states: dict[Link, LinkState] = {}
        self._states_allowed = LINKS_KEPT
        self._varying: dict[Link, VaryingLink] = {}
        self._started: i64 = 0
        self._generation = object()
        """Marks the states that links and routes have cached. It changes when idle ones are dropped."""

    def start_transfer(self, transfer: Transfer, route: Route, size: float) -> None:
        if len(self._states) > self._states_allowed:
            self._drop_idle_states()
        if route.profiles is not None:
            self._start_varying(transfer, route.links, route.profiles, size)
            return
        if route.generation is not self._generation:
            route.generation = self._generation
            route.link_states = [
                self._state_of(link) for link in route.links if link.shared and link.bandwidth < math.inf
            ]
        self._start(transfer, size, route.bandwidth, route.link_states)

    def cancel_transfer(self, transfer: Transfer) -> None:
        flow = transfer.flow
        transfer.flow = None
        if isinstance(flow, FreeFlow):
            self._clock.cancel(flow)
            flow.end()
        elif isinstance(flow, Flow):
            self._solver.cancel(flow)

    def _start_varying(self, transfer: Transfer, links: list[Link], profiles: RouteProfiles, size: float) -> None:
        """The flow starts at the most that its route ever allows, so that only the solver need change its rate.

        An unshared link gets a `LinkState` for this flow alone, since any link may become the slowest.
        """
        rate = math.inf
        states: list[LinkState] = []
        for k, link in enumerate(links):
            profile = profiles.links[k]
            if not link.shared and links.index(link) < k:
                continue  # It caps the flow once. Its first state has no flow yet, and would be dropped as idle.
            if profile is not None and profile.bandwidth is not None:
                if link not in self._varying:
                    self._varying[link] = VaryingLink(self._clock, self._solver, profile.bandwidth, link.shared)
                states.append(self._varying[link].state())
                rate = min(rate, profile.peak_bandwidth)
            elif link.bandwidth < math.inf:
                states.append(self._state_of(link) if link.shared else LinkState(link.bandwidth))
                rate = min(rate, link.bandwidth)
        self._start(transfer, size, rate, states)

    def _start(self, transfer: Transfer, size: float, rate: float, states: list[LinkState]) -> None:
        self._started += 1
        flow = FreeFlow(transfer, self._started, self._clock.now, size, rate, states)
        for state in states:
            state.add_free(flow)
            if not state.has_room():
                self._solver.overloaded(state)
        self._clock.schedule(flow, self._clock.now + size / rate)

    def _state_of(self, link: Link) -> LinkState:
        if link.generation is not self._generation:
            link.generation = self._generation
            link.state = self._states.get(link)
            if link.state is None:
                link.state = self._states[link] = LinkState(link.bandwidth)
        state: LinkState = link.state
        return state

    def _drop_idle_states(self) -> None:
        for link in self._states:
            link.state = link.generation = None
        self._states = {link: state for link, state in self._states.items() if state.users or state.group is not None}
        self._states_allowed = max(LINKS_KEPT, 2 * len(self._states))
        self._generation = object()


class VaryingLink(Event):
    """Keeps the states of a link at the bandwidth that its profile gives. An idle link costs no events."""

    def __init__(self, clock: Clock, solver: Solver, profile: Profile, shared: bool) -> None:
        super().__init__()
        self._clock = clock
        self._solver = solver
        self._profile = profile
        self._shared = shared
        self._bandwidth = 0.0
        self._states: list[LinkState] = []
        self._states_allowed = 0

    def state(self) -> LinkState:
        """For a flow that starts now."""
        if not self._states:
            self._follow_profile()
        elif self._shared:
            return self._states[0]
        elif len(self._states) > self._states_allowed:
            self._drop_idle_states()
        self._states.append(LinkState(self._bandwidth))
        self._states[-1].varies = True
        return self._states[-1]

    def fire(self) -> None:
        self._drop_idle_states()
        if self._states:
            self._follow_profile()
            for state in self._states:
                self._solver.resize(state, self._bandwidth)

    def _follow_profile(self) -> None:
        self._bandwidth, until = step_at(self._profile, self._clock.now)
        if until < math.inf:
            self._clock.schedule_first(self, until)

    def _drop_idle_states(self) -> None:
        self._states = [state for state in self._states if state.users or state.group is not None]
        self._states_allowed = 2 * len(self._states) + 16
