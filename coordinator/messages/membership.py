"""Messages between the gateway and workers or coordinators: joining, appointments and leases."""

from gridloom.coordinator.messages.common import Answer, CoordinatorId, Machine, View
from gridloom.protocol.message import Message


class Join(Message):
    """A worker asks the gateway for a group."""

    worker: int
    incarnation: int
    machine: float | Machine
    """Its initial price, alone or with its cores and memory."""


class Where(Join):
    """A worker asks who coordinates its group now. If the gateway has dropped it, it rejoins `group`."""

    group: int


class Assign(Message):
    """The gateway tells a worker its group and coordinator."""

    serial: int
    """Higher in a later assignment."""
    coordinator: CoordinatorId


class Appoint(Assign):
    """The gateway makes a worker the coordinator of its group."""

    rebuild: bool
    """Whether the group had a coordinator before, whose price table must be rebuilt."""


class Renew(Message):
    """A coordinator asks the gateway to renew its lease, and reports the state of its group."""

    coordinator: CoordinatorId
    number: int
    sent_s: float
    view: int
    members: tuple[int, ...]
    ready: bool
    overloaded: bool
    ended_below: int
    """The coordinator and all its workers know that every application with a lower number has ended."""


class RenewOk(Answer):
    """Answers a `Renew`: the lease now runs from `sent_s`."""

    epoch: int
    sent_s: float
    view: View | None
    """None if the coordinator's view is current."""
    ended_below: int


class Deposed(Answer):
    """Answers a `Renew` from a coordinator that has been replaced, or whose group has dissolved."""

    epoch: int
