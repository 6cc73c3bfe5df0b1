"""BOINC's messages. The client opens every exchange, and repeats its message until the server answers."""

from __future__ import annotations

import math
from typing import Final

from gridloom.protocol.message import Message, encode

COMMON_PLATFORM = "common"

RIGHT_ANSWER: Final = "right"
"""The answer of a task that was computed in full and without error."""
COLLUDING_ANSWER: Final = "agreed"
"""The wrong answer that all colluding hosts give."""
NO_ANSWER: Final = ""
"""Marks a task that its client will compute and never report."""


class WorkRequest(Message):
    """Asks a server for tasks."""

    speed: float
    """Of one core, in flop/s."""
    wanted_s: float
    """The work asked for, in core-seconds."""
    saturation_s: float
    """How long a new task would have to wait for the host's urgent ones."""
    held: tuple[tuple[float, float, int], ...]
    """The remaining seconds, the deadline and the threads of every task on the host, of any project."""
    newest_task: int
    """The highest task id received from this server. Anything above it that the server sent was lost."""
    cores: int = 1
    idle_cores: int = 0
    """The idle cores that this project's tasks could fill at once."""
    memory_bytes: float = math.inf
    """The memory that tasks may use."""
    platform: str = COMMON_PLATFORM
    on_fraction: float = 1.0
    """The part of the time since the client first started in which it could compute."""


class Assignment(Message):
    """One task in a `WorkReply`."""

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
    """Answers a `Download`. On the network it is as large as the file."""

    task: int
    size: int

    def wire_size(self) -> int:
        return self.size


class Result(Message):
    """Reports a finished task. Its output file travels with it."""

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
