"""What the client, the owners and the workers send. Each message can be lost or repeated without harm."""

from __future__ import annotations

from dataclasses import dataclass

from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.message import Message, encode

CLIENT = "discovery:client"
MISSES = 3
"""So many checks without an answer mean that a peer is gone."""


@dataclass(frozen=True)
class Terms:
    """What all know from the start."""

    workload: FiniteWorkload
    client: str
    check_s: float
    timeout_s: float

    @property
    def resend_s(self) -> float:
        return self.timeout_s / 3

    @property
    def patience_s(self) -> float:
        return (MISSES + 1) * (self.check_s + self.timeout_s)


class Scheduling(Message):
    """No part of discovery's own costs."""


class Assign(Scheduling):
    """Makes a peer the owner of a bag. `term` counts the bag's owners."""

    bag: int
    term: int
    waiting: tuple[int, ...]
    running: tuple[tuple[int, int], ...]
    """Tasks that an earlier owner placed, each with the peer that fetched its input."""


class Renew(Scheduling):
    """The client's check on a bag's owner."""

    bag: int
    term: int


class Agreed(Scheduling):
    """Answers `Assign`, `Renew`, `Wanted` and `Result`."""

    yes: bool = True


class Offer(Scheduling):
    """Places a task, and when repeated checks on it."""

    bag: int
    place: int
    term: int


class Answer(Scheduling):
    """Answers an `Offer`, with news of the worker's free cores."""

    taken: bool
    free_cores: int
    stamp: float


class Ended(Scheduling):
    """The client has the task's result, or does not want it."""

    bag: int
    place: int
    free_cores: int
    stamp: float


class Drop(Scheduling):
    """From an owner to a worker whose copy is no longer wanted."""

    bag: int
    place: int


class Fetch(Scheduling):
    """Answered by `Input`, or by a no."""

    bag: int
    place: int
    term: int
    worker: int


class Wanted(Scheduling):
    """From a worker that no owner checks on any more."""

    bag: int
    place: int


class Input(Scheduling):
    """A task's work, with its input file."""

    flop: float
    output_bytes: float
    size: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.size)


class Result(Scheduling):
    """A worker's report to the client, with the output file."""

    bag: int
    place: int
    size: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.size)
