# Compiled with mypyc.
"""A coordinator's links to other groups: its buddies, overload notices, and routing and broadcast of cancellations."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from gridloom.coordinator.group import hypercube
from gridloom.coordinator.messages.common import NOBODY, CoordinatorId, View
from gridloom.coordinator.messages.groups import CancelNotice, Hop, HopOk, NoticeId, State, StateOk
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.retries import DecisionCache, Outbox


class Overlay:
    def __init__(self, agent: JoinAgent, coordinator: CoordinatorId, on_cancel: Callable[[int], None]) -> None:
        self.view = View(0, (coordinator,))
        self._agent = agent
        self._group, self._epoch = coordinator.group, coordinator.epoch
        self._on_cancel = on_cancel
        self._positions = {coordinator.group: 0}
        self._overloaded = False
        self._version = 0
        self._watchers: list[CoordinatorId] = []
        self._states_out: Outbox[int] = Outbox(agent.context(), agent.settings.resend)
        self._states: dict[int, State] = {}
        self._hops: Outbox[tuple[int, NoticeId]] = Outbox(agent.context(), agent.settings.resend)
        self._seen: DecisionCache[NoticeId, bool] = DecisionCache()
        self._last_notice = 0

    def stop(self) -> None:
        self._states_out.clear()
        self._hops.clear()

    def update_view(self, view: View) -> None:
        positions = {coordinator.group: position for position, coordinator in enumerate(view.coordinators)}
        if view.number <= self.view.number or self._group not in positions:
            return
        self.view, self._positions = view, positions
        self._states = {group: state for group, state in self._states.items() if group in positions}
        before = self._watchers
        self._watchers = [view.coordinators[k] for k in hypercube.watchers(self._position, len(view.coordinators))]
        for coordinator in before:
            if coordinator not in self._watchers:
                self._states_out.cancel(coordinator.group)
        if self._version:
            self._send_state(coordinator for coordinator in self._watchers if coordinator not in before)

    def buddies(self) -> list[int]:
        coordinators = self.view.coordinators
        return [coordinators[position].group for position in hypercube.buddies(self._position, len(coordinators))]

    def address_if_available(self, group: int) -> str | None:
        """The address of a group's coordinator. None if the group is gone, has none, or is known to be overloaded."""
        if group not in self._positions:
            return None
        coordinator, state = self.view.coordinators[self._positions[group]], self._states.get(group)
        overloaded = state is not None and state.overloaded and state.epoch >= coordinator.epoch
        return None if overloaded or coordinator.worker == NOBODY else self._agent.workers[coordinator.worker]

    def announce_overload(self, overloaded: bool) -> None:
        """If the state has changed, sends it to the groups that have this one as a buddy."""
        if overloaded != self._overloaded:
            self._overloaded = overloaded
            self._version += 1
            self._agent.record_event("overloaded" if overloaded else "relieved", self._group)
            self._send_state(self._watchers)

    def on_state(self, state: State, sender: str) -> None:
        known = self._states.get(state.origin)
        if known is None or (state.epoch, state.version) > (known.epoch, known.version):
            self._states[state.origin] = state
        self._agent.send(sender, StateOk(state.origin, self._group, (state.epoch, state.version)))

    def on_state_ok(self, answer: StateOk, sender: str) -> None:
        if answer.version == (self._epoch, self._version):
            self._states_out.cancel(answer.origin)

    def send_cancel(self, application: int, groups: Iterable[int] | None) -> None:
        """Tells some groups, or with None all, that an application has closed."""
        for target in [NOBODY] if groups is None else groups:
            self._last_notice += 1
            self._route(CancelNotice((self._group, self._epoch, self._last_notice), target, application))

    def on_hop(self, hop: Hop, sender: str) -> None:
        self._agent.send(sender, HopOk(hop.origin, self._group, hop.notice.id))
        self._route(hop.notice)

    def on_hop_ok(self, answer: HopOk, sender: str) -> None:
        self._hops.cancel((answer.origin, answer.notice))

    @property
    def _position(self) -> int:
        return self._positions[self._group]

    def _send_state(self, coordinators: Iterable[CoordinatorId]) -> None:
        for coordinator in coordinators:
            if coordinator.worker != NOBODY:
                state = State(coordinator.group, self._group, self._epoch, self._version, self._overloaded)
                self._states_out.put(coordinator.group, self._agent.workers[coordinator.worker], state)

    def _route(self, notice: CancelNotice) -> None:
        if notice.id in self._seen:
            return
        self._seen.put(notice.id, True)
        if notice.target in (NOBODY, self._group):
            self._on_cancel(notice.application)
        if notice.target == NOBODY:
            self._broadcast_below(notice, self._group)
        elif notice.target != self._group and notice.target in self._positions:
            hop = hypercube.next_hop(self._position, self._positions[notice.target])
            self._send_hop(notice, self.view.coordinators[hop].group)

    def _broadcast_below(self, notice: CancelNotice, group: int) -> None:
        """Sends a broadcast to the children of `group` in the broadcast's tree."""
        positions, coordinators = self._positions, self.view.coordinators
        if group in positions and notice.id[0] in positions:
            for child in hypercube.children(positions[group], positions[notice.id[0]], len(coordinators)):
                self._send_hop(notice, coordinators[child].group)

    def _send_hop(self, notice: CancelNotice, group: int) -> None:
        agent, worker = self._agent, self.view.coordinators[self._positions[group]].worker
        bypass = partial(self._bypass, notice, group)
        if worker == NOBODY:
            bypass()
        else:
            hop = Hop(group, self._group, self._epoch, notice)
            self._hops.put((group, notice.id), agent.workers[worker], hop, agent.settings.sends_until_dead, bypass)

    def _bypass(self, notice: CancelNotice, silent: int) -> None:
        """Goes round a group that does not answer: to its children, or straight to the target."""
        if notice.target == NOBODY:
            self._broadcast_below(notice, silent)
        elif notice.target != silent and notice.target in self._positions:
            self._send_hop(notice, notice.target)
