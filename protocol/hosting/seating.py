"""Makes a node's hosts, its agents' seats and the mailboxes of all other agents from a plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gridloom.model.hosts import Host
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.jobs import Processor
from gridloom.protocol.hosting.mail import Mailbox, Role, Tally
from gridloom.protocol.hosting.port import Seat, Services
from gridloom.protocol.hosting.site import Site
from gridloom.protocol.plan import Placement, Plan
from gridloom.protocol.results import HostUse


class Seating:
    def __init__(
        self,
        plan: Plan,
        services: Services,
        processor: Callable[[Clock, Host], Processor],
        homes: Sequence[int] | None,
        traced: set[int],
    ) -> None:
        """`homes` has the node of each host, if there are several."""
        self.seats: dict[str, list[Seat]] = {}
        """By their name."""
        self.tallies: dict[str, dict[type, Tally]] = {}
        """By system."""
        self._services = services
        self._hosts: list[Host] = list(plan.hosts)
        self._sites: list[Site | None] = []
        for i, host in enumerate(self._hosts):
            here = homes is None or homes[i] == services.post.node
            name = host.name if i in traced else None
            self._sites.append(Site(services, processor(services.clock, host), name) if here else None)
        crowds = [len(self._hosts)] * len(self._hosts)
        for members in sorted(plan.groups.values(), key=len, reverse=True):
            size: Any = len(members)
            for i in members:
                crowds[i] = size
        for placement in plan.placements:
            self._place(placement, crowds, homes or (), traced)
        self._interrupt(plan)

    def sites(self) -> list[Site]:
        return [site for site in self._sites if site is not None]

    def all_seats(self) -> list[Seat]:
        return [seat for seats in self.seats.values() for seat in seats]

    def use(self) -> list[HostUse]:
        uses: list[HostUse] = []
        for i, site in enumerate(self._sites):
            if site is not None:
                on_s, busy_s, capacity = site.processor.use()
                uses.append(HostUse(i, on_s, busy_s, capacity, site.crashes, site.processor.flop_done()))
        return uses

    def _place(self, placement: Placement, crowds: list[int], homes: Sequence[int], traced: set[int]) -> None:
        services = self._services
        role = Role(placement.name, placement.system, placement.agent, self.tallies.setdefault(placement.system, {}))
        mailboxes = services.post.mailboxes
        first = len(mailboxes)
        seats: list[Seat] = []
        for i, params in zip(placement.hosts, placement.params, strict=True):
            number = len(mailboxes)
            site = self._sites[i]
            if site is None:
                mailbox = Mailbox(number, role, self._hosts[i], i, homes[i], crowds[i])
            else:
                seat = Seat(number, role, self._hosts[i], i, crowds[i], services, site.processor, params)
                seats.append(seat)
                site.seats = [*site.seats, seat] if site.seats else [seat]
                mailbox = seat
            mailbox.traced = i in traced
            mailboxes.append(mailbox)
        role.first = first
        role.count = len(mailboxes) - first
        services.roles[role.name] = role
        self.seats[role.name] = seats

    def _interrupt(self, plan: Plan) -> None:
        for host, site in zip(self._hosts, self._sites, strict=True):
            if site is not None and host.availability is not None:
                for kind, spans in host.availability.interruptions(plan.seed, host.name, host.outage):
                    site.interrupt(kind, spans)
        for fault in plan.host_faults:
            for i in sorted(fault.hosts):
                site = self._sites[i]
                if site is not None:
                    site.interrupt(fault.kind, iter([(fault.start_s, fault.end_s)]))
        for skew in plan.clock_faults:
            for i, offset in skew.offsets.items():
                site = self._sites[i]
                for seat in [] if site is None else site.seats:
                    seat.skews = [*(seat.skews or ()), (skew.start_s, skew.end_s, offset)]
