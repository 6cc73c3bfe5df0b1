"""The gateway's directory of groups, their positions on the hypercube and their workers. It sends no messages."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from gridloom.coordinator.allocation.prices import task_cap, to_micro
from gridloom.coordinator.messages.common import NOBODY, CoordinatorId, Machine, View


@dataclass
class Member:
    group: int
    machine: Machine
    incarnation: int

    @property
    def power(self) -> int:
        return to_micro(self.machine.price) * self.machine.cores

    @property
    def places(self) -> int:
        """How many one-thread tasks it can hold."""
        return task_cap(self.machine.price, self.machine.cores)


@dataclass
class Group:
    coordinator: CoordinatorId
    members: dict[int, Member] = field(default_factory=dict)
    power: int = 0
    """The initial prices of its workers' cores, summed in micro-credits so that ties are exact."""

    @property
    def id(self) -> int:
        return self.coordinator.group

    def by_price(self) -> list[int]:
        """Its workers, from the highest initial price down."""
        return sorted(self.members, key=lambda worker: (-self.members[worker].machine.price, worker))


class Directory:
    """Writes each change to `store` at once. Each change of a coordinator or a position makes a new view."""

    def __init__(self, store: MutableMapping[str, Any], groups: int, join: str, group_max: int | None) -> None:
        self._store = store
        self._round_robin = join == "round_robin"
        self.group_max = math.inf if group_max is None else group_max
        self._turn = 0
        self.on_change: Callable[[Member, int], None] = lambda member, sign: None
        """Is told of each worker that comes, with 1, or goes, with -1."""
        if "view" not in store:
            store["view"] = View(1, tuple(CoordinatorId(group, 0, NOBODY, 0) for group in range(groups)))
            store["groups_made"] = groups
        self.view: View = store["view"]
        self.positions = [Group(coordinator) for coordinator in self.view.coordinators]
        self.groups = {group.id: group for group in self.positions}
        self.members: dict[int, Member] = {}
        for key, value in sorted((key, value) for key, value in store.items() if key.startswith("member/")):
            group, machine, incarnation = value
            self._index(int(key.removeprefix("member/")), Member(group, Machine(*machine), incarnation))

    def view_if_changed(self, known: int) -> View | None:
        """The current view, or None for an agent that already has it."""
        return None if known == self.view.number else self.view

    def pick_group(self, among: Sequence[Group] = ()) -> Group:
        """The group for a joining worker, by the `join` key."""
        groups = among or self.positions
        if not self._round_robin:
            return min(groups, key=attrgetter("power"))
        self._turn += 1
        return groups[(self._turn - 1) % len(groups)]

    def admit(self, worker: int, machine: Machine, incarnation: int, group: Group) -> None:
        """Adds a worker to a group, taking it out of any other."""
        self.remove(worker)
        self._store[f"member/{worker}"] = group.id, tuple(machine), incarnation
        self._index(worker, Member(group.id, machine, incarnation))

    def remove(self, worker: int) -> None:
        member = self.members.pop(worker, None)
        if member is not None:
            group = self.groups[member.group]
            del group.members[worker], self._store[f"member/{worker}"]
            group.power -= member.power
            self.on_change(member, -1)

    def appoint(self, group: Group) -> None:
        """Starts a new epoch, with the group's highest-priced worker as coordinator, or none if it is empty."""
        worker = group.by_price()[0] if group.members else NOBODY
        incarnation = group.members[worker].incarnation if group.members else 0
        group.coordinator = CoordinatorId(group.id, group.coordinator.epoch + 1, worker, incarnation)
        self._new_view()

    def split(self, group: Group) -> Group:
        """Moves every second worker by price to a new group at the next position. The coordinator stays."""
        by_price = group.by_price()
        moving = by_price[::2] if group.coordinator.worker in by_price[1::2] else by_price[1::2]
        new = Group(CoordinatorId(self._store["groups_made"], 0, NOBODY, 0))
        self._store["groups_made"] += 1
        self.positions.append(new)
        self.groups[new.id] = new
        self._move(moving, lambda: new)
        self.appoint(new)
        return new

    def can_dissolve(self, group: Group) -> bool:
        others = [other for other in self.positions if other is not group]
        room = sum(max(0, self.group_max - len(other.members)) for other in others)
        return bool(others) and room >= len(group.members)

    def dissolve(self, group: Group) -> list[int]:
        """Moves the group's workers to the others, and the last group to its position. Returns those workers."""
        last = self.positions.pop()
        if last is not group:
            self.positions[[other.id for other in self.positions].index(group.id)] = last
        moving = group.by_price()
        self._move(moving, lambda: self.pick_group([g for g in self.positions if len(g.members) < self.group_max]))
        del self.groups[group.id]
        self._new_view()
        return moving

    def _move(self, workers: Iterable[int], destination: Callable[[], Group]) -> None:
        for worker in workers:
            member = self.members[worker]
            self.admit(worker, member.machine, member.incarnation, destination())

    def _index(self, worker: int, member: Member) -> None:
        group = self.groups[member.group]
        self.members[worker] = group.members[worker] = member
        group.power += member.power
        self.on_change(member, 1)

    def _new_view(self) -> None:
        coordinators = tuple(group.coordinator for group in self.positions)
        self.view = self._store["view"] = View(self.view.number + 1, coordinators)
