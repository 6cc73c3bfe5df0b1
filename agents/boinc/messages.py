"""What BOINC clients and servers say. The client opens every exchange, and repeats it until it is answered."""

from __future__ import annotations

import math

from gridloom.protocol.message import Message, encode

COMMON_PLATFORM = "common"


class WorkRequest(Message):
    """Asks a server for tasks."""

    speed: float
    """Of one core."""
    wanted_s: float
    """Core-seconds."""
    saturation_s: float
    """How long a new task would have to wait for the host's urgent ones."""
    held: tuple[tuple[float, float, int], ...]
    """The remaining seconds, the deadline and the threads of every task on the host, of any project."""
    newest_task: int
    """The highest task id received from this server. Anything above it that the server sent was lost."""
    cores: int = 1
    idle_cores: int = 0
    """Those that this project's tasks could fill at once."""
    memory_bytes: float = math.inf
    """What tasks may use."""
    platform: str = COMMON_PLATFORM
    on_fraction: float = 1.0
    """The part of the time since the client first started in which it could compute."""


class Assignment(Message):
    """One task of a reply."""

    task: int
    unit: int
    flop: float
    deadline: float
    input_bytes: int
    output_bytes: int


class WorkReply(Message):
    """Answers a `WorkRequest`, with tasks or without."""

    tasks: tuple[Assignment, ...]
    reconnect_s: float


class Download(Message):
    """Asks for a task's input file."""

    task: int
    size: int


class InputFile(Message):
    """Answers a `Download`. The links carry the file's size."""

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
    answer: str
    """Stands for the content of that file. The server only compares it with other answers."""

    def wire_size(self) -> int:
        return len(encode(self)) + self.output_bytes


class Received(Message):
    """Answers a `Result`."""
