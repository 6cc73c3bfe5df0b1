"""A coordinator's place on the hypercube: its buddies, their overload notices, and routing and broadcast."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial

from gridloom.coordinator.agent import JoinAgent
from gridloom.coordinator.group import hypercube
from gridloom.coordinator.messages.common import NOBODY, CoordinatorId, View
from gridloom.coordinator.messages.groups import CancelNotice, Hop, HopOk, State, StateOk
from gridloom.protocol.retries import DecisionCache, Outbox


class Overlay:
    def __init__(self, agent: JoinAgent, coordinator: CoordinatorId, deliver: Callable[[int], None]) -> None:
        self.view = View(0, (coordinator,))
        self._agent = agent
        self._signature = coordinator.group, coordinator.epoch
        self._deliver = deliver
        self._positions = {coordinator.group: 0}
        self._overloaded = False
        self._version = 0
        self._watchers: list[CoordinatorId] = []
        self._notices: Outbox[int] = Outbox(agent, agent.settings.resend)
        self._states: dict[int, State] = {}
        self._hops: Outbox[tuple[int, tuple[int, int, int]]] = Outbox(agent, agent.settings.resend)
        self._seen: DecisionCache[tuple[int, int, int], bool] = DecisionCache()
        self._parcels = 0

    def stop(self) -> None:
        self._notices.clear()
        self._hops.clear()

    def see(self, view: View) -> None:
        positions = {coordinator.group: position for position, coordinator in enumerate(view.coordinators)}
        if view.number <= self.view.number or self._signature[0] not in positions:
            return
        self.view, self._positions = view, positions
        self._states = {group: state for group, state in self._states.items() if group in positions}
        before = self._watchers
        self._watchers = [view.coordinators[k] for k in hypercube.watchers(self._position, len(view.coordinators))]
        for coordinator in before:
            if coordinator not in self._watchers:
                self._notices.withdraw(coordinator.group)
        if self._version:
            self._notify(coordinator for coordinator in self._watchers if coordinator not in before)

    def buddies(self) -> list[int]:
        coordinators = self.view.coordinators
        return [coordinators[position].group for position in hypercube.buddies(self._position, len(coordinators))]

    def address_if_willing(self, group: int) -> str | None:
        """That of a group's coordinator, unless the group is gone or known to be overloaded."""
        if group not in self._positions:
            return None
        coordinator, state = self.view.coordinators[self._positions[group]], self._states.get(group)
        if coordinator.worker == NOBODY or (
            state is not None and state.overloaded and state.epoch >= coordinator.epoch
        ):
            return None
        return self._agent.workers[coordinator.worker]

    def announce(self, overloaded: bool) -> None:
        """Tells the groups that have this one as a buddy, but only of a change."""
        if overloaded != self._overloaded:
            self._overloaded = overloaded
            self._version += 1
            self._agent.record_event("overloaded" if overloaded else "relieved", self._signature[0])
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
            self._carry(CancelNotice((*self._signature, self._parcels), target, application))

    def hop(self, hop: Hop, sender: str) -> None:
        self._agent.send(sender, HopOk(hop.origin, self._signature[0], hop.notice.id))
        self._carry(hop.notice)

    def hop_ok(self, answer: HopOk) -> None:
        self._hops.withdraw((answer.origin, answer.notice))

    @property
    def _position(self) -> int:
        return self._positions[self._signature[0]]

    def _notify(self, coordinators: Iterable[CoordinatorId]) -> None:
        for coordinator in coordinators:
            if coordinator.worker != NOBODY:
                state = State(coordinator.group, *self._signature, self._version, self._overloaded)
                self._notices.put(coordinator.group, self._agent.workers[coordinator.worker], state)

    def _carry(self, notice: CancelNotice) -> None:
        if notice.id in self._seen:
            return
        self._seen.keep(notice.id, True)
        own = self._signature[0]
        if notice.target in (NOBODY, own):
            self._deliver(notice.application)
        if notice.target == NOBODY:
            self._branch(notice, own)
        elif notice.target != own and notice.target in self._positions:
            hop = hypercube.next_hop(self._position, self._positions[notice.target])
            self._pass(notice, self.view.coordinators[hop].group)

    def _branch(self, notice: CancelNotice, group: int) -> None:
        """Passes a broadcast to the groups below one in its tree."""
        positions, coordinators = self._positions, self.view.coordinators
        if group in positions and notice.id[0] in positions:
            for child in hypercube.children(positions[group], positions[notice.id[0]], len(coordinators)):
                self._pass(notice, coordinators[child].group)

    def _pass(self, notice: CancelNotice, group: int) -> None:
        settings = self._agent.settings
        worker = self.view.coordinators[self._positions[group]].worker
        if worker == NOBODY:
            self._bypass(notice, group)
            return
        hop, sends = Hop(group, *self._signature, notice), math.ceil(settings.dead / settings.resend)
        self._hops.put(
            (group, notice.id), self._agent.workers[worker], hop, sends, partial(self._bypass, notice, group)
        )

    def _bypass(self, notice: CancelNotice, silent: int) -> None:
        if notice.target == NOBODY:
            self._branch(notice, silent)
        elif notice.target != silent and notice.target in self._positions:
            self._pass(notice, notice.target)
