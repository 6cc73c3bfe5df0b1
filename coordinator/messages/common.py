"""Workers, groups and applications are identified by numbers, and money is counted in micro-credits.

A *slot* is a task's index in its application. Its *generation* rises each time the mother task gives it up as lost.
A group's *epoch* rises each time it gets a new coordinator.
"""

from gridloom.protocol.message import Message

NOBODY = -1

GrantId = tuple[int, int, int]
"""The group and epoch of the coordinator that made the grant, and that coordinator's serial number for it."""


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
    """An application's bid, priority and deadline."""

    application: int
    bid: float
    priority: str
    deadline_s: float
    """Counted from a task's placement. It decides the `on_time` reward."""


class Grant(Message):
    """One placement of a task on a worker, at a price."""

    id: GrantId
    application: int
    slot: int
    generation: int
    worker: int
    price: int
    due_s: float


class ToGroup(Message):
    """The base of messages to a group's coordinator."""

    group: int


class Answer(ToGroup):
    """The base of messages to a coordinator that need no reply, and so never cause a `WrongView`."""


class WrongView(Message):
    """Answers a message for a group that the receiver does not coordinate."""

    group: int
