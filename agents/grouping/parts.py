"""The values that the messages of group scheduling carry: tasks, copies, votes and the volunteers' states."""

from __future__ import annotations

import math
from typing import Final

from gridloom.protocol.message import Message
from gridloom.protocol.packing import Room

NOBODY: Final = -1
SERVER: Final = -2
CORRECT: Final = 0
"""The digest of a correct result."""

CopyId = tuple[int, int, int]
"""The team and the epoch of the deputy that issued the copy, and that deputy's counter."""


class Appointment(Message):
    """Names a team's deputy. Each new appointment raises the team's epoch."""

    team: int
    epoch: int
    deputy: int
    """A volunteer, `SERVER` or `NOBODY`."""
    incarnation: int


class Classification(Message):
    """A volunteer's class, "A" to "D", and the two measures that decide it."""

    class_: str
    availability: float
    service_s: float


class Work(Message):
    """The work of a task that has several threads or needs memory."""

    flop: float
    threads: int
    memory_bytes: float


class Task(Message):
    """A task, with the number of copies or votes that it needs. `votes` is 0 without voting."""

    id: int
    work: float | Work
    """A number is the flop of a task of one thread that needs no memory."""
    input_bytes: int
    output_bytes: int
    copies: int
    votes: int

    @property
    def flop(self) -> float:
        return self.work.flop if isinstance(self.work, Work) else self.work

    @property
    def threads(self) -> int:
        return self.work.threads if isinstance(self.work, Work) else 1

    @property
    def memory_bytes(self) -> float:
        return self.work.memory_bytes if isinstance(self.work, Work) else 0.0


class IdleCores(Message):
    """The idle cores of some volunteers. Without `rooms`, it is sent as the bare count."""

    count: int
    rooms: tuple[Room, ...] = ()
    """The roomiest of those volunteers. A deputy lists them once it has met a task with `Work`."""

    @staticmethod
    def of(sent: int | IdleCores) -> IdleCores:
        return sent if isinstance(sent, IdleCores) else IdleCores(sent)

    @property
    def compact(self) -> int | IdleCores:
        return self if self.rooms else self.count

    @property
    def memory_bytes(self) -> float:
        return max([room.memory_bytes for room in self.rooms]) if self.rooms else math.inf

    def can_start(self, task: Task) -> bool:
        return self.count > 0 and (not self.rooms or any(room.fits_now(task) for room in self.rooms))

    def less(self, task: Task, copies: int = 1) -> IdleCores:
        cores = max([room.cores_for(task) for room in self.rooms], default=task.threads)
        return IdleCores(max(0, self.count - copies * cores), self.rooms)


NO_CORES = IdleCores(0)


class Copy(Message):
    """One execution of a task, with its progress."""

    id: CopyId
    task: Task
    remaining_flop: float
    digest: int
    """Stands for the result so far. One holder's error makes it wrong for good."""
    holders: tuple[int, ...]
    """The volunteers that have run it."""
    restart: bool = False
    """Whether it replaces a lost copy."""

    @property
    def done_flop(self) -> float:
        return self.task.flop - self.remaining_flop


class Vote(Message):
    """The result of one copy. The last of its holders finished it."""

    copy_id: CopyId
    task_id: int
    digest: int
    holders: tuple[int, ...]


class RunningCopy(Message):
    """A copy that a volunteer is running, or has been asked to run."""

    copy_id: CopyId
    task_id: int
    holders: tuple[int, ...]
    paused: bool
    started: bool = True


class AvailabilityLog(Message):
    """The totals of a volunteer's own observations of its times up, its times down and its windows."""

    up_s: float = 0.0
    down_s: float = 0.0
    window_s: float = 0.0
    interruptions: int = 0
    recoveries: int = 0
    crashes: int = 0
    windows: int = 0


class VolunteerState(Message):
    """What a volunteer reports in each `Beat`."""

    classification: Classification
    paused: bool
    running: RunningCopy | None
    """A `MultiCoreBeat` lists the copies itself."""
    last_offer: CopyId | None
    """The copy of the latest `Run` that it received."""
    results: tuple[Vote, ...]
    testing: bool
    tests: tuple[int, int]
    """How many test tasks it has passed and failed since its last crash."""


class LentTask(Message):
    """A task that the server lends to a team."""

    task: Task
    fresh: bool
    """False if an earlier deputy had the task, so that copies of it may be running."""
    migrated: tuple[Copy, ...]


class ReturnedTask(Message):
    """A task that a deputy returns to the server, because it has no volunteer for it."""

    task_id: int
    seen_serial: int
    fresh: bool
    migrated: tuple[Copy, ...]
