"""Workers, groups and applications are identified by numbers, and money is counted in micro-credits.

A *slot* is a task's index in its application. Its *generation* rises each time the mother task gives it up as lost.
A group's *epoch* rises each time it gets a new coordinator.
"""

import math
from typing import Final, NamedTuple

from gridloom.protocol.message import Message
from gridloom.protocol.packing import SERIAL, Room, Shape

NOBODY: Final = -1

GrantId = tuple[int, ...]
"""The group and epoch of the coordinator that made the grant, and that coordinator's serial number for it.

Compiled code would take a tuple of a fixed length apart, and build it again for each look-up."""


class Machine(NamedTuple):
    """A worker's initial price, cores and memory. One with a single core and no limit that matters sends its price."""

    price: float
    cores: int = 1
    memory_bytes: float = math.inf

    @classmethod
    def of(cls, sent: "float | Machine") -> "Machine":
        return sent if isinstance(sent, Machine) else cls(sent)

    def as_sent(self) -> "float | Machine":
        return self.price if self == Machine(self.price) else self

    @property
    def room(self) -> Room:
        return Room(self.cores, self.memory_bytes)


class CoordinatorId(Message):
    """Identifies the coordinator of a group in one epoch."""

    group: int
    epoch: int
    worker: int
    """The worker that acts as coordinator, or -1 if the group has none."""
    incarnation: int


NO_COORDINATOR = CoordinatorId(NOBODY, 0, NOBODY, 0)
"""For a worker that is in no group."""


class View(Message):
    """The gateway's list of groups. Each change to it has a higher `number`."""

    number: int
    coordinators: tuple[CoordinatorId, ...]
    """In the order of the groups' positions on the hypercube."""


class Terms(Message):
    """An application's bid for each core that a task takes, its priority, and what its tasks require."""

    application: int
    bid: float
    priority: str
    requirement: float | Shape
    """The seconds from a task's placement within which it earns the `on_time` reward. A workload's tasks have no such
    deadline, and may have threads and memory in its place."""

    @property
    def shape(self) -> Shape:
        return self.requirement if isinstance(self.requirement, Shape) else SERIAL


class Strategy(Message):
    """How an application's bid rises while it waits, and when it gives up.

    Both depend only on the time, so a new mother task or coordinator goes on where the last one stopped.
    """

    arrival_s: float
    opening_bid: float
    rise_s: float
    patience_s: float

    def bid_at(self, now: float, highest: float) -> float:
        waited_s = max(0.0, now - self.arrival_s)
        if waited_s >= self.rise_s:
            return highest
        return float(self.opening_bid * (highest / self.opening_bid) ** (waited_s / self.rise_s))

    def gives_up_at(self, now: float) -> bool:
        return now >= self.arrival_s + self.patience_s


class Grant(Message):
    """One placement of a task on a worker, at a price."""

    id: GrantId
    application: int
    slot: int
    generation: int
    worker: int
    price: int
    requirement: float | Shape
    """The time at which it is due, or its threads and memory, as in `Terms`."""

    @property
    def shape(self) -> Shape:
        return self.requirement if isinstance(self.requirement, Shape) else SERIAL

    def is_on_time(self, now: float) -> bool:
        return isinstance(self.requirement, Shape) or now <= self.requirement


class ToGroup(Message):
    """The base of messages to a group's coordinator."""

    group: int


class Answer(ToGroup):
    """The base of messages to a coordinator that need no reply, and so never cause a `WrongView`."""


class WrongView(Message):
    """Answers a message for a group that the receiver does not coordinate."""

    group: int
