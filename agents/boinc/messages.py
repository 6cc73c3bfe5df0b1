"""What BOINC clients and servers say. The client opens every exchange, and repeats it until it is answered."""

from __future__ import annotations

from gridloom.protocol.message import Message, encode


class WorkRequest(Message):
    speed: float
    wanted_s: float
    saturation_s: float
    held: tuple[tuple[float, float], ...]
    """The remaining seconds and the deadline of every task on the host, of any project."""
    newest_task: int
    """The highest task id received from this server. Anything above it that the server sent was lost."""


class Assignment(Message):
    task: int
    unit: int
    flop: float
    deadline: float
    input_bytes: int
    output_bytes: int


class WorkReply(Message):
    tasks: tuple[Assignment, ...]
    reconnect_s: float


class Download(Message):
    task: int
    size: int


class InputFile(Message):
    task: int
    size: int

    def wire_size(self) -> int:
        return self.size


class Result(Message):
    """The report of a finished task. Its output file travels with it."""

    task: int
    unit: int
    cpu_s: float
    output_bytes: int

    def wire_size(self) -> int:
        return len(encode(self)) + self.output_bytes


class Received(Message):
    pass
