"""BOINC's messages. The client opens every exchange, and repeats its message until the server answers."""

from __future__ import annotations

import math
from typing import Any, Final

import msgspec

from gridloom.protocol.message import Message

fields_of: Final[Any] = msgspec.structs.astuple
"""In compiled code, one call of this is quicker than reading two fields."""

COMMON_PLATFORM = "common"

RIGHT_ANSWER: Final = "right"
"""The answer of a task that was computed in full and without error."""
COLLUDING_ANSWER: Final = "agreed"
"""The wrong answer that all colluding hosts give."""
NO_ANSWER: Final = ""
"""Marks a task that its client will compute and never report."""

SUCCESS: Final = "success"
FAILED: Final = "failed"
ABORTED: Final = "aborted"
CANCELLED: Final = "cancelled"


class Result(Message):
    """Reports a task that has ended, once its output is uploaded. A `debt` client sends each at once, on its own."""

    task: int
    unit: int
    cpu_s: float
    elapsed_s: float
    """How long it ran, without what was rolled back."""
    answer: str
    """Stands for the content of its output. The server only compares it with other answers."""
    status: str = SUCCESS
    """Or, with no answer: `"failed"` with an error, `"aborted"` by its client, or `"cancelled"` as its server asked."""


class GpuRequest(Message):
    """What a `WorkRequest` says of a host's GPUs of one kind. The last four are as for its cores."""

    kind: str
    count: int
    speed: float
    """The peak of one, in flop/s."""
    wanted_s: float
    idle: float
    saturation_s: float
    held: tuple[tuple[float, float, float], ...]


class WorkRequest(Message):
    """A scheduler RPC, which asks for tasks, reports some, or both. Times are of computing, without the time off.

    It asks for the CPU's tasks only if `wanted_s` or `idle_cores` is above 0, and likewise for each kind of GPU.
    """

    speed: float
    """Of one core, in flop/s."""
    wanted_s: float
    """The work asked for, in core-seconds."""
    saturation_s: float
    """How long a new task would have to wait for the host's urgent ones."""
    held: tuple[tuple[float, float, int], ...]
    """The remaining seconds, the deadline and the threads of every CPU task on the host, of any project. Empty unless
    the project's send policy may need them."""
    newest_task: int
    """The highest task id received from this server. Anything above it that the server sent was lost."""
    cores: int = 1
    idle_cores: int = 0
    """The idle cores that this project's tasks could fill at once."""
    memory_bytes: float = math.inf
    """The memory that tasks may use."""
    platform: str = COMMON_PLATFORM
    on_fraction: float = 1.0
    """The part of the time in which the host can compute, as its client has measured it."""
    reports: tuple[Result, ...] = ()
    gpus: tuple[GpuRequest, ...] = ()
    disk_bytes: float = math.inf
    """The disk space that is free for new tasks."""
    user: str = ""
    """The host's owner. Empty if that has no other host."""


class Assignment(Message):
    """One task in a `WorkReply`."""

    task: int
    unit: int
    flop: float
    """Its true work, which only the host's processor sees."""
    deadline: float
    input_bytes: int
    output_bytes: int
    estimate_flop: float = 0.0
    """The work that the server expects, corrected by the run times that it has learnt. 0 stands for `flop`."""
    app: int = 0
    version: int = 0
    """The index of its application in the project, and of its version in the application."""
    gpu: str = ""
    """The kind of GPU that it is for. Empty for the CPU."""


class WorkReply(Message):
    """Answers a `WorkRequest`, with tasks or without."""

    tasks: tuple[Assignment, ...]
    reconnect_s: float
    cancel_unstarted: tuple[int, ...] = ()
    """The host's tasks that are no longer needed. It gives up those that have not started."""
    cancel: tuple[int, ...] = ()
    """The tasks that it gives up even if they have started."""


class SizedAssignment(Assignment):
    """A task of a `[workload]` whose tasks have threads or memory of their own."""

    threads: int = 0
    memory_bytes: int = 0
    """For both, 0 stands for its application's value."""


class SizedWorkReply(WorkReply):
    """The `WorkReply` of such a workload."""

    tasks: tuple[SizedAssignment, ...]


class Download(Message):
    """Asks for the next `size` bytes of a task's input file."""

    task: int
    size: int


class InputFile(Message):
    """Answers a `Download`. On the network it is as large as that part of the file."""

    task: int
    size: int

    def wire_size(self) -> int:
        return self.size


class Upload(Message):
    """Carries the next `size` bytes of a task's output file."""

    task: int
    size: int

    def wire_size(self) -> int:
        return self.size


class Received(Message):
    """Answers an `Upload` or a `Result`."""
