"""Makes a node's hosts, its agents' seats and the mailboxes of all other agents from a plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gridloom.kernel.context import Seat
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import Event
from gridloom.kernel.hosts.outages import Site
from gridloom.kernel.messaging.mailbox import Mailbox, Role, Tally
from gridloom.kernel.services import Services
from gridloom.kernel.tasks.jobs import Processor
from gridloom.model.hosts.host import Host
from gridloom.protocol.output import HostUse
from gridloom.protocol.plan import Placement, Plan


class Seating(Event):
    """As an event, it starts the hosts, each once the agents of the one before have taken their first step."""

    def __init__(
        self,
        plan: Plan,
        services: Services,
        processor: Callable[[Clock, Host], Processor],
        homes: Sequence[int] | None,
        traced: set[int],
    ) -> None:
        """`homes` has the node of each host, if there are several."""
        super().__init__()
        self.tallies: dict[str, dict[type, Tally]] = {}
        """By system."""
        self._services = services
        self._sites: list[Site | None] = []
        """By host, until all are on. One that nothing interrupts needs none from then on."""
        self._interrupted: dict[int, Site] = {}
        self._born = 0
        absent: list[tuple[Site, Host]] = []
        for i, host in enumerate(plan.hosts):
            site: Site | None = None
            if homes is None or homes[i] == services.post.node:
                site = Site(services, processor(services.clock, host), host.name if i in traced else None)
                if host.availability is not None:
                    absent.append((site, host))
            self._sites.append(site)
        services.clock.schedule(self, 0.0)
        crowds = [len(self._sites)] * len(self._sites)
        for members in sorted(plan.groups.values(), key=len, reverse=True):
            size: Any = len(members)
            for i in members:
                crowds[i] = size
        for placement in plan.placements:
            self._place(placement, crowds, homes or (), traced)
        self._unused = {i: site.processor for i, site in enumerate(self._sites) if site is not None and not site.seats}
        """The processors of the hosts without agents."""
        self._interrupt(plan, absent)

    def fire(self) -> None:
        site: Site | None = None
        while site is None and self._born < len(self._sites):
            site = self._sites[self._born]
            self._born += 1
        if site is None:
            self._sites = []
            return
        self._sites[self._born - 1] = None
        if site.is_interrupted():
            self._interrupted[self._born - 1] = site
        site.settle()
        self._services.clock.schedule_first(self, 0.0)

    def sites(self) -> list[Site]:
        return [*self._interrupted.values(), *[site for site in self._sites if site is not None]]

    def seats(self, name: str) -> list[Seat]:
        role = self._services.roles[name]
        return _seats_among(self._services.post.mailboxes[role.first : role.first + role.count])

    def all_seats(self) -> list[Seat]:
        return _seats_among(self._services.post.mailboxes)

    def use(self) -> list[HostUse]:
        processors = [self._unused.get(i) for i in range(len(self._services.hosts))]
        for seat in self.all_seats():
            processors[seat.host_index] = seat.processor
        uses: list[HostUse] = []
        for i, processor in enumerate(processors):
            if processor is not None:
                site = self._interrupted.get(i)
                on_s, busy_s, capacity = processor.use()
                crashes = 0 if site is None else site.crashes
                uses.append(HostUse(i, on_s, busy_s, capacity, crashes, processor.flop_done()))
        return uses

    def _place(self, placement: Placement, crowds: list[int], homes: Sequence[int], traced: set[int]) -> None:
        services = self._services
        mailboxes = services.post.mailboxes
        role = Role(placement, len(mailboxes), services, self.tallies.setdefault(placement.system, {}))
        services.roles[role.name] = role
        for i in placement.hosts:
            site = self._sites[i]
            if site is None:
                mailbox = Mailbox(len(mailboxes), role, i, homes[i], crowds[i])
            else:
                mailbox = seat = Seat(len(mailboxes), role, i, crowds[i], site.processor)
                site.seats = [*site.seats, seat] if site.seats else [seat]
            mailbox.traced = i in traced
            mailboxes.append(mailbox)

    def _interrupt(self, plan: Plan, absent: list[tuple[Site, Host]]) -> None:
        for own, host in absent:
            assert host.availability is not None
            for kind, spans in host.availability.interruptions(plan.seed, host.name, host.outage):
                own.interrupt(kind, spans)
        for fault in plan.host_faults:
            for i in sorted(fault.hosts):
                site = self._sites[i]
                if site is not None:
                    site.interrupt(fault.kind, iter([(fault.start_s, fault.end_s)]))
        for skew in plan.clock_faults:
            for i, offset in skew.offsets.items():
                site = self._sites[i]
                if site is not None:
                    self._services.skews.setdefault(i, []).append((skew.start_s, skew.end_s, offset))
                    for seat in site.seats:
                        seat.skewed = True


def _seats_among(mailboxes: list[Mailbox]) -> list[Seat]:
    return [mailbox for mailbox in mailboxes if isinstance(mailbox, Seat)]
