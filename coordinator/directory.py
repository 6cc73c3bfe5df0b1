"""The gateway's record of the groups, their positions and their workers. It decides, and sends nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from gridloom.coordinator.messages import NOBODY, Office, View
from gridloom.coordinator.prices import micro


@dataclass
class Member:
    group: int
    price: float
    incarnation: int


@dataclass
class Group:
    office: Office
    members: dict[int, Member] = field(default_factory=dict)
    power: int = 0
    """Its workers' initial prices, summed in micro-credits so that ties are exact."""

    @property
    def id(self) -> int:
        return self.office.group

    def ranked(self) -> list[int]:
        """Its workers, dearest first."""
        return sorted(self.members, key=lambda worker: (-self.members[worker].price, worker))


class Directory:
    """Each change is written to `book` at once, and each change of an office or a position makes a new view."""

    def __init__(self, book: MutableMapping[str, Any], groups: int, join: str, group_max: int | None) -> None:
        self._book = book
        self._round_robin = join == "round_robin"
        self._group_max = math.inf if group_max is None else group_max
        self._turn = 0
        if "view" not in book:
            book["view"] = View(1, tuple(Office(group, 0, NOBODY, 0) for group in range(groups)))
            book["groups_made"] = groups
        self.view: View = book["view"]
        self.positions = [Group(office) for office in self.view.offices]
        self.groups = {group.id: group for group in self.positions}
        self.members: dict[int, Member] = {}
        for key, value in sorted((key, value) for key, value in book.items() if key.startswith("member/")):
            self._seat(int(key.removeprefix("member/")), Member(*value))

    def pick(self, among: Sequence[Group] = ()) -> Group:
        """The group for a newcomer, by the joining rule."""
        groups = among or self.positions
        if not self._round_robin:
            return min(groups, key=attrgetter("power"))
        self._turn += 1
        return groups[(self._turn - 1) % len(groups)]

    def admit(self, worker: int, price: float, incarnation: int, group: Group) -> None:
        """Adds a worker to a group, taking it out of any other."""
        self.release(worker)
        self._book[f"member/{worker}"] = group.id, price, incarnation
        self._seat(worker, Member(group.id, price, incarnation))

    def release(self, worker: int) -> None:
        member = self.members.pop(worker, None)
        if member is not None:
            group = self.groups[member.group]
            del group.members[worker], self._book[f"member/{worker}"]
            group.power -= micro(member.price)

    def appoint(self, group: Group) -> None:
        """Starts a new epoch under the group's dearest worker, or under nobody if it is empty."""
        worker = group.ranked()[0] if group.members else NOBODY
        incarnation = group.members[worker].incarnation if group.members else 0
        group.office = Office(group.id, group.office.epoch + 1, worker, incarnation)
        self._publish()

    def is_too_large(self, group: Group) -> bool:
        return len(group.members) > self._group_max

    def split(self, group: Group) -> Group:
        """Moves every second worker by price to a new group at the next position. The coordinator stays."""
        ranked = group.ranked()
        moving = ranked[::2] if group.office.coordinator in ranked[1::2] else ranked[1::2]
        new = Group(Office(self._book["groups_made"], 0, NOBODY, 0))
        self._book["groups_made"] += 1
        self.positions.append(new)
        self.groups[new.id] = new
        self._move(moving, lambda: new)
        self.appoint(new)
        return new

    def can_dissolve(self, group: Group) -> bool:
        others = [other for other in self.positions if other is not group]
        room = sum(max(0, self._group_max - len(other.members)) for other in others)
        return bool(others) and room >= len(group.members)

    def dissolve(self, group: Group) -> list[int]:
        """The last group takes its position, and its workers join the others. Returns those workers."""
        last = self.positions.pop()
        if last is not group:
            self.positions[[other.id for other in self.positions].index(group.id)] = last
        moving = group.ranked()
        self._move(moving, lambda: self.pick([g for g in self.positions if len(g.members) < self._group_max]))
        del self.groups[group.id]
        self._publish()
        return moving

    def _move(self, workers: Iterable[int], destination: Callable[[], Group]) -> None:
        for worker in workers:
            member = self.members[worker]
            self.admit(worker, member.price, member.incarnation, destination())

    def _seat(self, worker: int, member: Member) -> None:
        group = self.groups[member.group]
        self.members[worker] = group.members[worker] = member
        group.power += micro(member.price)

    def _publish(self) -> None:
        self.view = self._book["view"] = View(self.view.number + 1, tuple(group.office for group in self.positions))
