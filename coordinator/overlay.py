"""A coordinator's place on the hypercube: its buddies, their overload notices, and routing and broadcast."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial

from gridloom.coordinator import hypercube
from gridloom.coordinator.messages import NOBODY, Hop, HopOk, Office, Parcel, State, StateOk, View
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.retries import DecisionCache, Outbox


class Overlay:
    def __init__(self, agent: JoinAgent, office: Office, deliver: Callable[[int], None]) -> None:
        self.view = View(0, (office,))
        self._agent = agent
        self._signature = office.group, office.epoch
        self._deliver = deliver
        self._positions = {office.group: 0}
        self._overloaded = False
        self._version = 0
        self._watchers: list[Office] = []
        self._notices: Outbox[int] = Outbox(agent, agent.settings.resend)
        self._states: dict[int, State] = {}
        self._hops: Outbox[tuple[int, tuple[int, int, int]]] = Outbox(agent, agent.settings.resend)
        self._seen: DecisionCache[tuple[int, int, int], bool] = DecisionCache()
        self._parcels = 0

    def stop(self) -> None:
        self._notices.clear()
        self._hops.clear()

    def see(self, view: View) -> None:
        positions = {office.group: position for position, office in enumerate(view.offices)}
        if view.number <= self.view.number or self._signature[0] not in positions:
            return
        self.view, self._positions = view, positions
        self._states = {group: state for group, state in self._states.items() if group in positions}
        before = self._watchers
        self._watchers = [view.offices[k] for k in hypercube.watchers(self._position, len(view.offices))]
        for office in before:
            if office not in self._watchers:
                self._notices.withdraw(office.group)
        if self._version:
            self._notify(office for office in self._watchers if office not in before)

    def buddies(self) -> list[int]:
        offices = self.view.offices
        return [offices[position].group for position in hypercube.buddies(self._position, len(offices))]

    def address_if_willing(self, group: int) -> str | None:
        """That of a group's coordinator, unless the group is gone or known to be overloaded."""
        if group not in self._positions:
            return None
        office, state = self.view.offices[self._positions[group]], self._states.get(group)
        if office.coordinator == NOBODY or (state is not None and state.overloaded and state.epoch >= office.epoch):
            return None
        return self._agent.workers[office.coordinator]

    def announce(self, overloaded: bool) -> None:
        """Tells the groups that have this one as a buddy, but only of a change."""
        if overloaded != self._overloaded:
            self._overloaded = overloaded
            self._version += 1
            self._agent.event("overloaded" if overloaded else "relieved", self._signature[0])
            self._notify(self._watchers)

    def state(self, state: State, sender: str) -> None:
        known = self._states.get(state.origin)
        if known is None or (state.epoch, state.version) > (known.epoch, known.version):
            self._states[state.origin] = state
        self._agent.send(sender, StateOk(state.origin, self._signature[0], (state.epoch, state.version)))

    def state_ok(self, answer: StateOk) -> None:
        if answer.version == (self._signature[1], self._version):
            self._notices.withdraw(answer.origin)

    def spread(self, application: int, groups: Iterable[int] | None) -> None:
        """Tells some groups, or with None all, that an application has closed."""
        for target in [NOBODY] if groups is None else groups:
            self._parcels += 1
            self._carry(Parcel((*self._signature, self._parcels), target, application))

    def hop(self, hop: Hop, sender: str) -> None:
        self._agent.send(sender, HopOk(hop.origin, self._signature[0], hop.parcel.id))
        self._carry(hop.parcel)

    def hop_ok(self, answer: HopOk) -> None:
        self._hops.withdraw((answer.origin, answer.parcel))

    @property
    def _position(self) -> int:
        return self._positions[self._signature[0]]

    def _notify(self, offices: Iterable[Office]) -> None:
        for office in offices:
            if office.coordinator != NOBODY:
                state = State(office.group, *self._signature, self._version, self._overloaded)
                self._notices.put(office.group, self._agent.workers[office.coordinator], state)

    def _carry(self, parcel: Parcel) -> None:
        if parcel.id in self._seen:
            return
        self._seen.keep(parcel.id, True)
        own = self._signature[0]
        if parcel.target in (NOBODY, own):
            self._deliver(parcel.application)
        if parcel.target == NOBODY:
            self._branch(parcel, own)
        elif parcel.target != own and parcel.target in self._positions:
            hop = hypercube.next_hop(self._position, self._positions[parcel.target])
            self._pass(parcel, self.view.offices[hop].group)

    def _branch(self, parcel: Parcel, group: int) -> None:
        """Passes a broadcast to the groups below one in its tree."""
        positions, offices = self._positions, self.view.offices
        if group in positions and parcel.id[0] in positions:
            for child in hypercube.children(positions[group], positions[parcel.id[0]], len(offices)):
                self._pass(parcel, offices[child].group)

    def _pass(self, parcel: Parcel, group: int) -> None:
        settings = self._agent.settings
        coordinator = self.view.offices[self._positions[group]].coordinator
        if coordinator == NOBODY:
            self._bypass(parcel, group)
            return
        hop, sends = Hop(group, *self._signature, parcel), math.ceil(settings.dead / settings.resend)
        self._hops.put(
            (group, parcel.id), self._agent.workers[coordinator], hop, sends, partial(self._bypass, parcel, group)
        )

    def _bypass(self, parcel: Parcel, silent: int) -> None:
        if parcel.target == NOBODY:
            self._branch(parcel, silent)
        elif parcel.target != silent and parcel.target in self._positions:
            self._pass(parcel, parcel.target)
