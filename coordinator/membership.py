"""The gateway's dealings with workers and coordinators: joining, leases, takeovers, and the hypercube's changes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from gridloom.coordinator.directory import Directory, Group
from gridloom.coordinator.ledger import Ledger
from gridloom.coordinator.messages import NOBODY, Appoint, Assign, Deposed, Join, Office, Renew, RenewOk, Where
from gridloom.coordinator.prices import micro
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.liveness import FailureDetector

REWARD_BEATS = 60


@dataclass
class News:
    """What the gateway has heard of a group since it last started."""

    since_s: float
    served_s: float
    """When a coordinator that was allocating was last heard. Until then, when the wait for one began."""
    renewal: Renew | None = None
    """The latest of the present epoch."""
    taking_over: bool = False
    """If so, `served_s` is in the store too, so that the takeover is timed across a crash of the gateway."""
    expected: dict[int, float] = field(default_factory=dict)
    """Since when each member has been waited for that the coordinator has yet to list."""


class Membership:
    def __init__(self, gateway: JoinAgent, ledger: Ledger) -> None:
        self._gateway = gateway
        self._settings = settings = gateway.settings
        self._ledger = ledger
        self.directory = Directory(gateway.store, settings.groups, settings.join, settings.group_max)
        self._news: dict[int, News] = {}
        self._coordinators: FailureDetector[int] = FailureDetector(settings.dead)
        self._serial = gateway.incarnation << 40
        self._turn = 0
        for group in self.directory.groups:
            lost_s = gateway.store.get(f"lost/{group}")
            self._news[group] = News(gateway.now, gateway.now if lost_s is None else lost_s, None, lost_s is not None)
            self._coordinators.heard(group, gateway.now)
        if settings.rewards.availability:
            gateway.every(REWARD_BEATS * settings.beat, self.reward_presence, REWARD_BEATS * settings.beat)

    def home(self, even_if_overloaded: bool) -> Office | None:
        """The next group in rotation that can take an application."""
        groups = self.directory.positions
        for _ in groups:
            self._turn += 1
            office = groups[(self._turn - 1) % len(groups)].office
            renewal = self._news[office.group].renewal
            if renewal is not None and renewal.ready and (even_if_overloaded or not renewal.overloaded):
                return office
        return None

    def is_open(self) -> bool:
        """Whether any group has workers and is allocating. Until then, no rejection is final."""
        return any(news.renewal and news.renewal.ready and news.renewal.members for news in self._news.values())

    def all_know(self, mark: int) -> bool:
        return all(news.renewal is not None and news.renewal.ended_below >= mark for news in self._news.values())

    def pardon(self) -> None:
        self._coordinators.pardon(self._gateway.now)

    def join(self, join: Join) -> None:
        directory, worker = self.directory, join.worker
        member = directory.members.get(worker)
        if member is not None and member.incarnation > join.incarnation:
            return
        former = directory.groups.get(join.group) if isinstance(join, Where) else None
        group = (former or directory.pick()) if member is None else directory.groups[member.group]
        if member is None or member.incarnation < join.incarnation:
            self._admit(worker, join.price, join.incarnation, group)
        self._news[group.id].expected[worker] = self._gateway.now
        office = group.office
        if office.coordinator == NOBODY or (office.coordinator == worker and office.incarnation < join.incarnation):
            self._appoint(group)  # A coordinator that has restarted has surely stopped.
        self._assign([worker])
        self._split_if_large(group)

    def renew(self, renewal: Renew, sender: str) -> None:
        gateway, office, view = self._gateway, renewal.office, self.directory.view
        group = self.directory.groups.get(office.group)
        if group is None or group.office != office:
            gateway.send(sender, Deposed(office.group, office.epoch))
            return
        self._coordinators.heard(group.id, gateway.now)
        news = self._news[group.id]
        if news.renewal is None or news.renewal.number < renewal.number:
            self._reconcile(group, news, renewal.members)
            news.renewal = renewal
            if renewal.ready:
                if news.taking_over:
                    gateway.event("takeover", group.id, value=max(0.0, gateway.now - news.served_s))
                    del gateway.store[f"lost/{group.id}"]
                news.served_s, news.taking_over = gateway.now, False
        fresh = view if view.number != renewal.view else None
        gateway.send(sender, RenewOk(group.id, office.epoch, renewal.sent_s, fresh, self._ledger.ended.below))

    def tick(self) -> None:
        directory, now = self.directory, self._gateway.now
        for group in [directory.groups[group] for group in self._coordinators.dead(now)]:
            self._release(group.office.coordinator)
            if not group.members and directory.can_dissolve(group):
                self._dissolve(group)
            elif group.office.coordinator != NOBODY or group.members:
                self._appoint(group)
        for group in directory.positions:
            if self._news[group.id].renewal is None and group.office.coordinator != NOBODY:
                self._assign([group.office.coordinator])
        least = self._settings.group_min or 0
        for group in directory.positions:
            settled = now - self._news[group.id].since_s >= self._settings.dead
            if len(group.members) < least and settled:
                if directory.can_dissolve(group):
                    self._dissolve(group)
                break

    def reward_presence(self) -> None:
        for worker in self.directory.members if self._settings.rewards.availability else ():
            self._reward(worker)

    def _reconcile(self, group: Group, news: News, listed: tuple[int, ...]) -> None:
        """A coordinator's list is the truth about who is alive, and the directory about who belongs where."""
        now = self._gateway.now
        before = () if news.renewal is None else news.renewal.members
        if listed == before and not news.expected and len(listed) == len(group.members):
            return
        # Whoever is listed but not a member is sent on, or told to ask again if it belongs nowhere.
        for worker in listed:
            news.expected.pop(worker, None)
            if worker not in group.members:
                self._assign([worker])
        dropped = set(before).difference(news.expected)
        absent = sorted(group.members.keys() - listed - {group.office.coordinator})
        news.expected = {
            worker: news.expected.get(worker, -math.inf if worker in dropped else now) for worker in absent
        }
        for worker in absent:
            if now - news.expected[worker] >= self._settings.dead:
                del news.expected[worker]
                self._release(worker)

    def _admit(self, worker: int, price: float, incarnation: int, group: Group) -> None:
        if self._settings.rewards.availability:
            self._gateway.store.setdefault(f"rewarded/{worker}", self._gateway.now)
        self.directory.admit(worker, price, incarnation, group)

    def _release(self, worker: int) -> None:
        if self._settings.rewards.availability and worker in self.directory.members:
            self._reward(worker)
            del self._gateway.store[f"rewarded/{worker}"]
        self.directory.release(worker)

    def _reward(self, worker: int) -> None:
        store, now = self._gateway.store, self._gateway.now
        self._ledger.reward(worker, micro((now - store[f"rewarded/{worker}"]) * self._settings.rewards.availability))
        store[f"rewarded/{worker}"] = now

    def _appoint(self, group: Group) -> None:
        gateway, news = self._gateway, self._news[group.id]
        news.renewal, news.expected = None, {}
        if not group.office.epoch:
            news.served_s = gateway.now
        elif not news.taking_over:
            news.taking_over = True
            gateway.store[f"lost/{group.id}"] = news.served_s
            gateway.event("coordinator_lost", group.id, value=max(0.0, gateway.now - news.served_s))
        self.directory.appoint(group)
        self._install(group)

    def _install(self, group: Group) -> None:
        self._coordinators.heard(group.id, self._gateway.now)
        if group.office.coordinator != NOBODY:
            self._gateway.event("appointed", group.id, value=group.office.coordinator)
            self._assign([group.office.coordinator])

    def _split_if_large(self, group: Group) -> None:
        if self.directory.is_too_large(group):
            new = self.directory.split(group)
            self._news[new.id] = News(self._gateway.now, self._gateway.now)
            self._gateway.event("split", group.id, value=new.id)
            self._install(new)
            self._assign(worker for worker in new.members if worker != new.office.coordinator)

    def _dissolve(self, group: Group) -> None:
        moved = self.directory.dissolve(group)
        if self._news.pop(group.id).taking_over:
            del self._gateway.store[f"lost/{group.id}"]
        self._coordinators.forget(group.id)
        self._gateway.event("dissolved", group.id)
        for host in dict.fromkeys(self.directory.members[worker].group for worker in moved):
            if self.directory.groups[host].office.coordinator == NOBODY:
                self._appoint(self.directory.groups[host])
        self._assign(moved)

    def _assign(self, workers: Iterable[int]) -> None:
        for worker in workers:
            member = self.directory.members.get(worker)
            office = Office(NOBODY, 0, NOBODY, 0) if member is None else self.directory.groups[member.group].office
            self._serial += 1
            appointed = office.coordinator == worker
            message = Appoint(self._serial, office, office.epoch > 1) if appointed else Assign(self._serial, office)
            self._gateway.send(self._gateway.workers[worker], message)
