"""What JoiN's agents say. Workers, groups and applications go by number, and money is in micro-credits.

A *slot* is a task's place in its application. Its *generation* rises each time the mother gives it up for lost.
"""

from __future__ import annotations

from gridloom.coordinator.spans import Spans
from gridloom.protocol.message import Message

NOBODY = -1

GrantId = tuple[int, int, int]
"""The group and epoch that made it, and their count."""
RequestId = tuple[int, int, int]
"""The application, its mother's incarnation, and her count."""


class Office(Message):
    """Who coordinates a group."""

    group: int
    epoch: int
    coordinator: int
    incarnation: int


class View(Message):
    """The groups by their positions on the hypercube."""

    number: int
    offices: tuple[Office, ...]


class Terms(Message):
    """What an application asks of its workers."""

    application: int
    bid: float
    priority: str
    deadline_s: float
    """From a task's placement, for the reward."""


class Grant(Message):
    """One placement of a task, at a price."""

    id: GrantId
    application: int
    slot: int
    generation: int
    worker: int
    price: int
    due_s: float


class Done(Message):
    """A worker's result."""

    grant: Grant
    digest: int
    on_time: bool


# To the gateway


class Join(Message):
    """A worker asks for a group."""

    worker: int
    incarnation: int
    price: float


class Where(Join):
    """From a worker that has lost its coordinator. If the gateway has lost the worker, it gets its group back."""

    group: int


class Renew(Message):
    """A coordinator asks for its lease, and reports on its group."""

    office: Office
    number: int
    sent_s: float
    view: int
    members: tuple[int, ...]
    ready: bool
    overloaded: bool
    ended_below: int
    """The lowest mark that the coordinator and all its workers have heard of."""


class Submit(Message):
    """A client's application."""

    terms: Terms
    account: str
    tasks: int
    patient: bool
    """Whether the client will try again after a rejection."""


class Poll(Message):
    """A mother's heartbeat, which asks what has been settled."""

    application: int
    mother: int
    view: int
    settled: int
    """How many settled slots she has heard of."""
    replied: bool


class Close(Message):
    """A mother ends her application."""

    application: int
    mother: int
    home: int
    abandoned: Spans
    groups: tuple[int, ...] | None
    """Those that may hold its tasks. None if she cannot tell."""


class Settle(Message):
    """A coordinator asks that a result be paid."""

    group: int
    done: Done


# To a client


class Accepted(Message):
    """The gateway has taken the escrow."""

    application: int
    replied: bool
    """Whether its mother has had her first reply, or it has ended."""


class Rejected(Message):
    """The gateway has turned the application away, for now or for good."""

    application: int
    reason: str
    final: bool


# To a worker


class Assign(Message):
    """The worker's group and its coordinator."""

    serial: int
    """Of two assignments, the higher is the later."""
    office: Office


class Appoint(Assign):
    """Makes it the group's coordinator."""

    rebuild: bool
    """Whether the group had another coordinator before."""


class BeatOk(Message):
    """Answers a `Beat`."""

    group: int
    epoch: int
    ended_below: int
    """Every application with a lower number has ended."""


class Start(Message):
    """An order to run a task."""

    grant: Grant
    incarnation: int


class DoneAck(Message):
    """The worker need not list this result again."""

    grant: GrantId


class Drop(Message):
    """Cancels its tasks of an application that has ended."""

    application: int


class WrongView(Message):
    """The sender does not coordinate this group."""

    group: int


class StartMother(Message):
    """An order to host an application's mother."""

    terms: Terms
    mother: int
    home: Office
    slots: Spans
    settled: int


# To a mother


class ToMother(Message):
    """Anything for one incarnation of an application's mother."""

    application: int
    mother: int


class Progress(ToMother):
    """Answers a `Poll`, with the slots that have been settled since."""

    first: int
    """How many slots were settled before these."""
    slots: tuple[int, ...]
    view: View | None


class Dismissed(ToMother):
    """The application has closed, or has another mother."""


class FromGroup(ToMother):
    """Anything from a coordinator to a mother."""

    origin: int
    epoch: int


class Busy(FromGroup):
    """Her request is still being served."""

    request: int


class Reply(FromGroup):
    """Answers her `Request`."""

    request: int
    placed: Spans
    """Marked with the groups that took them."""
    silent: tuple[int, ...]
    """Buddies that did not answer, and may have started tasks all the same."""


class Missing(FromGroup):
    """Answers her `Status`, with the slots that the group does not hold."""

    slots: Spans


# To a coordinator


class ToGroup(Message):
    """Anything for the coordinator of a group."""

    group: int


class Answer(ToGroup):
    """It is dropped without a `WrongView` if the coordinator has gone."""


class Beat(ToGroup):
    """A worker's heartbeat, with its price and all its tasks."""

    worker: int
    incarnation: int
    number: int
    price: float
    running: tuple[Grant, ...]
    finished: tuple[Done, ...]
    ended_below: int


class Leave(Answer):
    """The worker is being suspended or paused."""

    worker: int
    incarnation: int
    number: int


class Started(Answer):
    """Answers a `Start`: the task runs."""

    grant: GrantId


class Refused(Answer):
    """Answers a `Start`: it does not."""

    grant: Grant


class RenewOk(Answer):
    """Answers a `Renew`, with the lease."""

    epoch: int
    sent_s: float
    view: View | None
    ended_below: int


class Deposed(Answer):
    """The coordinator of this epoch is no longer in office."""

    epoch: int


class Settled(Answer):
    """Answers a `Settle`."""

    grant: GrantId
    verdict: str
    """One of "paid", "duplicate" and "closed"."""


class HostMother(ToGroup):
    """Asks the group to find a worker for a mother."""

    start: StartMother
    tried: tuple[int, ...]


class Request(ToGroup):
    """A mother asks for workers."""

    id: RequestId
    terms: Terms
    slots: Spans
    standing: tuple[int, ...]
    """Those of her earlier requests that she has not given up."""


class Status(ToGroup):
    """A mother checks on her placed tasks."""

    application: int
    mother: int
    slots: Spans


class Cancel(ToGroup):
    """From the gateway to an application's home, which tells `groups`, or with None all groups."""

    application: int
    groups: tuple[int, ...] | None


# From one coordinator to another


class FromPeer(ToGroup):
    """Anything from another group's coordinator."""

    origin: int
    epoch: int


class Forward(FromPeer):
    """Asks a buddy for one attempt."""

    number: int
    terms: Terms
    slots: Spans


class ForwardReply(Answer):
    """Answers a `Forward`."""

    origin: int
    epoch: int
    asked: tuple[int, int]
    """The asker's epoch and number."""
    placed: int | None
    """So many slots from the front. None while the request waits in the queue."""


class State(FromPeer):
    """Tells a buddy whether the sender's group is overloaded."""

    version: int
    overloaded: bool


class StateOk(Answer):
    """Answers a `State`."""

    origin: int
    version: tuple[int, int]


class Parcel(Message):
    """The news that an application has closed, crossing the hypercube."""

    id: tuple[int, int, int]
    """The group and epoch that sent it off, and their count."""
    target: int
    """A group, or NOBODY for all."""
    application: int


class Hop(FromPeer):
    """Takes a parcel one step further."""

    parcel: Parcel


class HopOk(Answer):
    """Answers a `Hop`."""

    origin: int
    parcel: tuple[int, int, int]


class CancelOk(Message):
    """Answers the gateway's `Cancel`."""

    application: int
