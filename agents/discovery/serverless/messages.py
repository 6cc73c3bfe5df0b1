"""The messages between the client, owners and workers. Each can be lost or repeated without harm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gridloom.protocol.message import Message, encode
from gridloom.protocol.packing import Room, Shape
from gridloom.protocol.submission import ScenarioWorkload

CLIENT_AGENT = "discovery:client"
MAX_MISSED_CHECKS = 3
"""A peer counts as failed after this many checks in a row without an answer."""


@dataclass(frozen=True)
class SchedulerSetup:
    """What the client and all peers are given at the start."""

    workload: ScenarioWorkload
    hosts: Sequence[Room]
    """Each peer's cores and memory."""
    client: str
    check_s: float
    timeout_s: float
    tracks_memory: bool
    """Whether tasks may need memory, of which some peer has a limit."""

    @property
    def resend_s(self) -> float:
        return self.timeout_s / 3

    @property
    def lease_s(self) -> float:
        """An owner or worker that gets no check for this long assumes that it has been replaced."""
        return (MAX_MISSED_CHECKS + 1) * (self.check_s + self.timeout_s)


class Load(NamedTuple):
    """What a worker reports in place of its free cores alone, if memory matters."""

    free_cores: int
    used_bytes: float


class Listed(NamedTuple):
    """What stands for a task in place of its index alone, if it has a rank, threads or memory."""

    task: int
    number: int
    """Its number in the workload."""
    rank: float
    shape: Shape


class Scheduling(Message):
    """The base of these messages, which do not count in discovery's costs."""


class Assign(Scheduling):
    """The client makes a peer the owner of a job. `term` rises with each new owner, so a stale one can be refused."""

    job: int
    term: int
    waiting: tuple[int | Listed, ...]
    running: tuple[tuple[int | Listed, int], ...]
    """The tasks that an earlier owner placed, each with the worker that fetched its input."""


class Renew(Scheduling):
    """The client checks that an owner is alive and still has a job, and renews its lease on all its jobs."""

    job: int
    term: int


class Extend(Renew):
    """A `Renew` that also gives the owner more of the job's tasks, which have become ready."""

    waiting: tuple[int | Listed, ...]


class Agreed(Scheduling):
    """A yes or no. It answers `Assign`, `Renew`, `Wanted`, `Result` and a refused `Fetch`."""

    yes: bool = True


class AboutTask(Scheduling):
    """The base of the messages about one task. `task` is its index in its `job`."""

    job: int
    task: int


class Offer(AboutTask):
    """An owner offers a task to a worker. It repeats the offer to check that the worker still has the task."""

    term: int


class ListedOffer(Offer):
    """The `Offer` of a task that the owner got as `Listed`."""

    number: int
    shape: Shape


class Reserve(Scheduling):
    """An owner asks a worker to take no other task until it has room for this shape. It repeats that once a check."""

    shape: Shape


class Unreserve(Scheduling):
    """An owner no longer needs the worker that it has reserved."""


class Answer(Scheduling):
    """A worker accepts or refuses an `Offer` or a `Reserve`, and reports its free cores."""

    taken: bool
    free: int | Load
    stamp: float


class Freed(Scheduling):
    """A worker tells the owner that has reserved it that it now has the room."""

    free: int | Load
    stamp: float


class Ended(AboutTask):
    """A worker tells the owner that the client has the task's result, or no longer wants it."""

    free: int | Load
    stamp: float


class Drop(AboutTask):
    """An owner tells a worker to abort its copy of a task that has ended elsewhere."""


class Fetch(AboutTask):
    """A worker asks the client for a task's `Input`. The client refuses if the task is done or the term is stale."""

    term: int
    worker: int


class Wanted(AboutTask):
    """A worker whose owner has stopped checking asks the client whether it still needs the task."""


class Input(Scheduling):
    """The client sends a worker a task's work and its input file."""

    flop: float
    output_bytes: float
    file_bytes: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.file_bytes)


class Result(AboutTask):
    """A worker sends the client a finished task's output file."""

    file_bytes: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.file_bytes)
