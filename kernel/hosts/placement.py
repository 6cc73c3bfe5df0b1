# Compiled with mypyc.
"""Creates a node's hosts from the plan, with a slot for each of its agents and a mailbox for every other agent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.kernel.hosts.context import AgentSlot
from gridloom.kernel.hosts.outages import HostState
from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.messaging.mailbox import AgentGroup, Mailbox
from gridloom.kernel.tasks.jobs import Processor
from gridloom.model.hosts.availability import Stay
from gridloom.model.hosts.host import Host
from gridloom.protocol.output import HostUse
from gridloom.protocol.plan import Placement, Plan


class AgentTable(Event):
    """A node's hosts and agents.

    As an event, it starts the hosts one by one, each after the agents of the one before have taken their first step.
    """

    def __init__(
        self,
        plan: Plan,
        services: NodeServices,
        processor: Callable[[Clock, Host], Processor],
        node_of_host: Sequence[int] | None,
        traced: set[int],
    ) -> None:
        super().__init__()
        self._services = services
        self._processor = processor
        self._node_of_host = node_of_host
        self._host_states: list[HostState | None] = []
        """By host, until it starts. After that a host's state is kept, in `_interrupted`, only if it has outages."""
        self._interrupted: dict[int, HostState] = {}
        self._started = 0
        part_time: list[tuple[HostState, Host]] = []
        for i, host in enumerate(plan.hosts):
            host_state: HostState | None = None
            if self._is_own(i):
                host_state = HostState(services, processor(services.clock, host), host.name if i in traced else None)
                if host.availability is not None:
                    part_time.append((host_state, host))
            self._host_states.append(host_state)
        services.clock.schedule(self, 0.0)
        group_sizes = [len(self._host_states)] * len(self._host_states)
        for members in sorted(plan.groups.values(), key=len, reverse=True):
            size: Any = len(members)
            for i in members:
                group_sizes[i] = size
        for placement in plan.placements:
            self._place(placement, plan.first_added, group_sizes, traced)
        self._place_added(plan, traced)
        self._idle_processors = {
            i: host_state.processor
            for i, host_state in enumerate(self._host_states)
            if host_state is not None and not host_state.slots
        }
        """The processors of the hosts without agents."""
        self._add_outages_and_skews(plan, part_time)

    def fire(self) -> None:
        host_state: HostState | None = None
        while host_state is None and self._started < len(self._host_states):
            host_state = self._host_states[self._started]
            self._started += 1
        if host_state is None:
            self._host_states = []
            return
        self._host_states[self._started - 1] = None
        if host_state.is_interrupted():
            self._interrupted[self._started - 1] = host_state
        host_state.update_state()
        self._services.clock.schedule_first(self, 0.0)

    def add_hosts(self, plan: Plan) -> dict[int, HostState]:
        """Takes a plan with further hosts, which have yet to join and have no faults. Returns this node's new ones."""
        services, first, started = self._services, len(self._services.hosts), not self._host_states
        services.set_hosts(plan.hosts)
        added: dict[int, HostState] = {}
        for i in range(first, len(plan.hosts)):
            if self._is_own(i):
                added[i] = HostState(services, self._processor(services.clock, plan.hosts[i]), None)
        self._host_states += [None] * (first - len(self._host_states))
        self._host_states += [added.get(i) for i in range(first, len(plan.hosts))]
        self._place_added(plan, set())
        for i, host_state in added.items():
            _add_availability(host_state, plan.hosts[i], plan.seed)
            if not host_state.slots:
                self._idle_processors[i] = host_state.processor
            if started:
                self._interrupted[i] = host_state
                host_state.update_state()
        if started:
            self._host_states = []
        return added

    def host_states(self) -> list[HostState]:
        """Those that can still change: the hosts that have outages, and those that have not started."""
        return [*self._interrupted.values(), *filter(None, self._host_states)]

    def slots(self, name: str) -> list[AgentSlot]:
        return _slots_among(self._services.groups[name].members(self._services.router.mailboxes))

    def all_slots(self) -> list[AgentSlot]:
        return _slots_among(self._services.router.mailboxes)

    def use(self) -> list[HostUse]:
        processors = [self._idle_processors.get(i) for i in range(len(self._services.hosts))]
        for slot in self.all_slots():
            processors[slot.host_index] = slot.processor
        uses: list[HostUse] = []
        for i, processor in enumerate(processors):
            if processor is not None:
                host_state = self._interrupted.get(i)
                uses.append(processor.use(i, 0 if host_state is None else host_state.crash_count))
        return uses

    def _is_own(self, host: int) -> bool:
        return self._node_of_host is None or self._node_of_host[host] == self._services.router.node

    def _place(self, placement: Placement, first_added: int, group_sizes: list[int], traced: set[int]) -> None:
        services = self._services
        mailboxes = services.router.mailboxes
        counters = services.router.traffic.by_system.setdefault(placement.system, {})
        group = AgentGroup(placement, len(mailboxes), services.host_names, counters)
        services.groups[group.name] = group
        for i in placement.hosts:
            if i >= first_added:
                break
            self._add_mailbox(group, i, group_sizes[i], i in traced)
        group.count = len(mailboxes) - group.first

    def _place_added(self, plan: Plan, traced: set[int]) -> None:
        """They are numbered last, host by host. So a run that gains hosts has the numbers of one that had them."""
        unplaced: list[tuple[int, int, int]] = []
        for k, placement in enumerate(plan.placements):
            group = self._services.groups[placement.name]
            indices = range(group.count + len(group.added), len(placement.hosts))
            unplaced += [(int(placement.hosts[index]), k, index) for index in indices]
        for i, k, index in sorted(unplaced):
            group = self._services.groups[plan.placements[k].name]
            self._add_mailbox(group, i, len(plan.hosts), i in traced)
            stay = plan.hosts[i].availability
            joins_s = stay.joins_s if isinstance(stay, Stay) else 0.0
            group.add(self._services.router.mailboxes[-1], plan.placements[k].params[index], joins_s)

    def _add_mailbox(self, group: AgentGroup, host: int, group_size: int, traced: bool) -> None:
        services = self._services
        mailboxes = services.router.mailboxes
        host_state = self._host_states[host]
        if host_state is None:
            assert self._node_of_host is not None
            mailbox = Mailbox(len(mailboxes), group, host, self._node_of_host[host], group_size)
        else:
            mailbox = slot = AgentSlot(services, len(mailboxes), group, host, group_size, host_state.processor)
            host_state.slots = [*host_state.slots, slot] if host_state.slots else [slot]
        mailbox.traced = traced
        mailboxes.append(mailbox)

    def _add_outages_and_skews(self, plan: Plan, part_time: list[tuple[HostState, Host]]) -> None:
        for state, host in part_time:
            _add_availability(state, host, plan.seed)
        for fault in plan.host_faults:
            for i in sorted(fault.hosts):
                host_state = self._host_states[i]
                if host_state is not None:
                    host_state.interrupt(fault.kind, iter([(fault.start_s, fault.end_s)]))
        for skew in plan.clock_faults:
            for i, offset in skew.offsets.items():
                host_state = self._host_states[i]
                if host_state is not None:
                    self._services.skews[i].add(skew.start_s, skew.end_s, offset)
                    for slot in host_state.slots:
                        slot.skewed = True


def _add_availability(state: HostState, host: Host, seed: int) -> None:
    assert host.availability is not None
    for kind, spans in host.availability.interruptions(seed, host.name, host.outage):
        state.interrupt(kind, spans)


def _slots_among(mailboxes: list[Mailbox]) -> list[AgentSlot]:
    return [mailbox for mailbox in mailboxes if isinstance(mailbox, AgentSlot)]
