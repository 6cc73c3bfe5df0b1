"""Messages between coordinators: forwarded requests, overload notices, and cancellations that cross the hypercube."""

from gridloom.coordinator.messages.common import Answer, Terms, ToGroup
from gridloom.coordinator.messages.slot_ranges import SlotRanges
from gridloom.protocol.message import Message

NoticeId = tuple[int, int, int]
"""The group and epoch of the coordinator that sent the notice off, and that coordinator's serial number for it."""


class FromPeer(ToGroup):
    """The base of requests from one coordinator to another."""

    origin: int
    epoch: int


class Forward(FromPeer):
    """Asks a buddy to make one attempt at placing these slots."""

    number: int
    terms: Terms
    slots: SlotRanges


class ForwardReply(Answer):
    """Answers a `Forward`."""

    origin: int
    epoch: int
    forward: tuple[int, int]
    """The `epoch` and `number` of that `Forward`."""
    placed: int | None
    """How many slots were placed, counted from the first. None while the request is queued."""


class State(FromPeer):
    """Tells a group that has the sender as a buddy whether the sender is overloaded."""

    version: int
    overloaded: bool


class StateOk(Answer):
    """Answers a `State`."""

    origin: int
    version: tuple[int, int]


class CancelNotice(Message):
    """Says that an application has closed, as part of a `Hop`."""

    id: NoticeId
    target: int
    """The group that it is for, or -1 for all."""
    application: int


class Hop(FromPeer):
    """Carries a `CancelNotice` to the next group on its route."""

    notice: CancelNotice


class HopOk(Answer):
    """Answers a `Hop`."""

    origin: int
    notice: NoticeId
