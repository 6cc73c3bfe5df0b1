"""The messages between the client, owners and workers. Each can be lost or repeated without harm."""

from __future__ import annotations

from dataclasses import dataclass

from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.message import Message, encode

CLIENT_AGENT = "discovery:client"
MAX_MISSED_CHECKS = 3
"""A peer counts as failed after this many checks in a row without an answer."""


@dataclass(frozen=True)
class SchedulerSetup:
    """What the client and all peers are given at the start."""

    workload: FiniteWorkload
    client: str
    check_s: float
    timeout_s: float

    @property
    def resend_s(self) -> float:
        return self.timeout_s / 3

    @property
    def lease_s(self) -> float:
        """An owner or worker that gets no check for this long assumes that it has been replaced."""
        return (MAX_MISSED_CHECKS + 1) * (self.check_s + self.timeout_s)


class Scheduling(Message):
    """The base of these messages, which do not count in discovery's costs. `task` is always an index in its `job`."""


class Assign(Scheduling):
    """The client makes a peer the owner of a job. `term` rises with each new owner, so a stale one can be refused."""

    job: int
    term: int
    waiting: tuple[int, ...]
    running: tuple[tuple[int, int], ...]
    """The tasks that an earlier owner placed, each with the worker that fetched its input."""


class Renew(Scheduling):
    """The client checks that a job's owner is alive, and renews its lease."""

    job: int
    term: int


class Agreed(Scheduling):
    """A yes or no. It answers `Assign`, `Renew`, `Wanted`, `Result` and a refused `Fetch`."""

    yes: bool = True


class Offer(Scheduling):
    """An owner offers a task to a worker. It repeats the offer to check that the worker still has the task."""

    job: int
    task: int
    term: int


class Answer(Scheduling):
    """A worker accepts or refuses an `Offer`, and reports its free cores."""

    taken: bool
    free_cores: int
    stamp: float


class Ended(Scheduling):
    """A worker tells the owner that the client has the task's result, or no longer wants it."""

    job: int
    task: int
    free_cores: int
    stamp: float


class Drop(Scheduling):
    """An owner tells a worker to abort its copy of a task that has ended elsewhere."""

    job: int
    task: int


class Fetch(Scheduling):
    """A worker asks the client for a task's `Input`. The client refuses if the task is done or the term is stale."""

    job: int
    task: int
    term: int
    worker: int


class Wanted(Scheduling):
    """A worker whose owner has stopped checking asks the client whether it still needs the task."""

    job: int
    task: int


class Input(Scheduling):
    """The client sends a worker a task's work and its input file."""

    flop: float
    output_bytes: float
    file_bytes: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.file_bytes)


class Result(Scheduling):
    """A worker sends the client a finished task's output file."""

    job: int
    task: int
    file_bytes: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.file_bytes)
