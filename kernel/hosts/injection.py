"""Changes a run that is under way: its faults, its hosts and its end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from operator import itemgetter

from msgspec.structs import replace

from gridloom.kernel.hosts.outages import HostState
from gridloom.kernel.hosts.placement import AgentTable
from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.messaging.faults import FaultInjector
from gridloom.model.faults import ClockFault, Fault, HostFault
from gridloom.protocol.plan import Plan


class Injector:
    """Gives each fault to the parts of the node that carry it out, and to the plan, where the figures read it.

    It takes plain data with absolute times, so every node of a live run can be given the same.
    """

    def __init__(self, plan: Plan, services: NodeServices, agents: AgentTable, own_hosts: Iterable[int]) -> None:
        """Make it before the hosts start. It keeps their states, which a run otherwise frees."""
        self._plan = plan
        self.services = services
        self._agents = agents
        self.states: dict[int, HostState] = dict(zip(own_hosts, agents.host_states(), strict=True))
        """By host, for those of this node."""
        for state in self.states.values():
            state.expect("pause")

    @property
    def may_crash_read(self) -> bool:
        """Whether an agent has asked, and so might have acted otherwise had a crash been expected."""
        return self.services.may_crash_read

    def expect_crashes(self, hosts: Iterable[int]) -> None:
        """Makes `may_crash` true on these hosts. Call it before their agents are built."""
        for state in self._own(hosts):
            state.expect("crash")

    def inject(self, fault: Fault) -> None:
        """The fault must not begin in the past."""
        plan = self._plan
        if isinstance(fault, HostFault):
            plan.host_faults.append(fault)
            for state in self._own(fault.hosts):
                state.interrupt(fault.kind, iter([(fault.start_s, fault.end_s)]))
        elif isinstance(fault, ClockFault):
            plan.clock_faults.append(fault)
            self._skew(fault)
        else:
            plan.message_faults.append(fault)
            self._message_faults().add(fault)

    def shorten(self, k: int, end_s: float) -> None:
        """Gives the plan's message fault number `k` an earlier end, which must still be to come."""
        self._plan.message_faults[k] = replace(self._plan.message_faults[k], end_s=end_s)
        self._message_faults().shorten(k, end_s)

    def revise(self, plan: Plan) -> None:
        """Makes the run go on as one of `plan`, which must give the same run up to now.

        It may have further faults and hosts, earlier ends of faults, and a shorter duration.
        """
        own = self._plan
        if len(plan.hosts) > len(own.hosts):
            self._add_hosts(plan)
        self._revise_outages(Counter(own.host_faults), Counter(plan.host_faults))
        if plan.message_faults != own.message_faults:
            self._message_faults().replace_all(plan.message_faults)
        self.services.skews.clear()
        for fault in plan.clock_faults:
            self._skew(fault)
        own.take_faults(plan)
        if plan.horizon_s < own.horizon_s:
            own.duration_s = self.services.horizon_s = plan.horizon_s
            for state in self.states.values():
                state.end_run_at(plan.horizon_s)

    def is_exact(self, fault: Fault, fired_s: float) -> bool:
        """Whether injecting it gives the very run that had it from the start. The last event was at `fired_s`."""
        if not isinstance(fault, HostFault):
            return fault.start_s > fired_s
        if fault.start_s < fired_s or fault.start_s <= max(0.0, self.services.router.departures.outage_s):
            return False
        unprepared = (slot for state in self._own(fault.hosts) for slot in state.slots if not slot.can_crash)
        if fault.kind == "crash" and self.may_crash_read and any(unprepared):
            return False
        # Outages that begin together do so in the order of scheduling, which for those below is late.
        late = (i for i, state in self.states.items() if state.has_outage_at(fault.start_s))
        return not any(self._plan.triggers or self._plan.hosts[i].availability for i in late)

    def _add_hosts(self, plan: Plan) -> None:
        own = self._plan
        own.hosts, own.groups, own.placements = plan.hosts, plan.groups, plan.placements
        own.network.extend(plan.network)
        for i, state in self._agents.add_hosts(plan).items():
            self.states[i] = state
            state.expect("pause")

    def _revise_outages(self, old: Counter[HostFault], new: Counter[HostFault]) -> None:
        """An outage that is gone is shortened to one that has come with the same start, or else withdrawn.

        Outages that end together do so in the order of their starts. One that has come with a start in the past is
        within another of its kind, and changes nothing.
        """
        before, after = self._spans(old - new), self._spans(new - old)
        come: dict[tuple[int, str, float], list[float]] = {}
        for i, kind, start_s, end_s in (after - before).elements():
            come.setdefault((i, kind, start_s), []).append(end_s)
        for i, kind, start_s, end_s in sorted((before - after).elements(), key=itemgetter(2)):
            ends = come.get((i, kind, start_s))
            self.states[i].shorten(kind, start_s, end_s, ends.pop() if ends else start_s)
        for (i, kind, start_s), ends in come.items():
            for end_s in ends if start_s > self.services.clock.now else ():
                self.states[i].interrupt(kind, iter([(start_s, end_s)]))

    def _spans(self, faults: Counter[HostFault]) -> Counter[tuple[int, str, float, float]]:
        return Counter(
            (i, fault.kind, fault.start_s, fault.end_s)
            for fault in faults.elements()
            for i in sorted(fault.hosts)
            if i in self.states
        )

    def _skew(self, fault: ClockFault) -> None:
        for i in filter(self.states.__contains__, fault.offsets):
            self.services.skews[i].add(fault.start_s, fault.end_s, fault.offsets[i])
            for slot in self.states[i].slots:
                slot.skewed = True

    def _message_faults(self) -> FaultInjector:
        router = self.services.router
        if router.faults is None:
            router.faults = FaultInjector([], self._plan.seed)
        return router.faults

    def _own(self, hosts: Iterable[int]) -> list[HostState]:
        return [self.states[i] for i in sorted(hosts) if i in self.states]
