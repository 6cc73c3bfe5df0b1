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
    application: int
    bid: float
    priority: str
    deadline_s: float
    """From a task's placement, for the reward."""


class Grant(Message):
    id: GrantId
    application: int
    slot: int
    generation: int
    worker: int
    price: int
    due_s: float


class Done(Message):
    grant: Grant
    digest: int
    on_time: bool


# To the gateway


class Join(Message):
    worker: int
    incarnation: int
    price: float


class Where(Join):
    """From a worker that has lost its coordinator. If the gateway has lost the worker, it gets its group back."""

    group: int


class Renew(Message):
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
    terms: Terms
    account: str
    tasks: int
    patient: bool
    """Whether the client will try again after a rejection."""


class Poll(Message):
    application: int
    mother: int
    view: int
    settled: int
    """How many settled slots she has heard of."""
    replied: bool


class Close(Message):
    application: int
    mother: int
    home: int
    abandoned: Spans
    groups: tuple[int, ...] | None
    """Those that may hold its tasks. None if she cannot tell."""


class Settle(Message):
    group: int
    done: Done


# To a client


class Accepted(Message):
    application: int
    replied: bool
    """Whether its mother has had her first reply, or it has ended."""


class Rejected(Message):
    application: int
    reason: str
    final: bool


# To a worker


class Assign(Message):
    serial: int
    """Of two assignments, the higher is the later."""
    office: Office


class Appoint(Assign):
    rebuild: bool
    """Whether the group had another coordinator before."""


class BeatOk(Message):
    group: int
    epoch: int
    ended_below: int
    """Every application with a lower number has ended."""


class Start(Message):
    grant: Grant
    incarnation: int


class DoneAck(Message):
    grant: GrantId


class Drop(Message):
    application: int


class WrongView(Message):
    """The sender does not coordinate this group."""

    group: int


class StartMother(Message):
    terms: Terms
    mother: int
    home: Office
    slots: Spans
    settled: int


# To a mother


class ToMother(Message):
    application: int
    mother: int


class Progress(ToMother):
    first: int
    """How many slots were settled before these."""
    slots: tuple[int, ...]
    view: View | None


class Dismissed(ToMother):
    """The application has closed, or has another mother."""


class FromGroup(ToMother):
    origin: int
    epoch: int


class Busy(FromGroup):
    request: int


class Reply(FromGroup):
    request: int
    placed: Spans
    """Marked with the groups that took them."""
    silent: tuple[int, ...]
    """Buddies that did not answer, and may have started tasks all the same."""


class Missing(FromGroup):
    slots: Spans


# To a coordinator


class ToGroup(Message):
    group: int


class Answer(ToGroup):
    """It is dropped without a `WrongView` if the coordinator has gone."""


class Beat(ToGroup):
    worker: int
    incarnation: int
    number: int
    price: float
    running: tuple[Grant, ...]
    finished: tuple[Done, ...]
    ended_below: int


class Leave(Answer):
    worker: int
    incarnation: int
    number: int


class Started(Answer):
    grant: GrantId


class Refused(Answer):
    grant: Grant


class RenewOk(Answer):
    epoch: int
    sent_s: float
    view: View | None
    ended_below: int


class Deposed(Answer):
    epoch: int


class Settled(Answer):
    grant: GrantId
    verdict: str
    """One of "paid", "duplicate" and "closed"."""


class HostMother(ToGroup):
    start: StartMother
    tried: tuple[int, ...]


class Request(ToGroup):
    id: RequestId
    terms: Terms
    slots: Spans
    standing: tuple[int, ...]
    """Those of her earlier requests that she has not given up."""


class Status(ToGroup):
    application: int
    mother: int
    slots: Spans


class Cancel(ToGroup):
    """From the gateway to an application's home, which tells `groups`, or with None all groups."""

    application: int
    groups: tuple[int, ...] | None


# From one coordinator to another


class FromPeer(ToGroup):
    origin: int
    epoch: int


class Forward(FromPeer):
    number: int
    terms: Terms
    slots: Spans


class ForwardReply(Answer):
    origin: int
    epoch: int
    asked: tuple[int, int]
    """The asker's epoch and number."""
    placed: int | None
    """So many slots from the front. None while the request waits in the queue."""


class State(FromPeer):
    version: int
    overloaded: bool


class StateOk(Answer):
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
    parcel: Parcel


class HopOk(Answer):
    origin: int
    parcel: tuple[int, int, int]


class CancelOk(Message):
    application: int
