"""The messages between the server, the deputies and the volunteers.

A *team* is the volunteers of one deputy: a scheduling group, or a part of a large one. Volunteers, teams and tasks are
numbered from 0. Links charge for each byte, so messages speak of cores, threads and memory only where those matter.
"""

from __future__ import annotations

import math

from gridloom.protocol.message import Message
from gridloom.protocol.packing import Room

NOBODY = -1
SERVER = -2
CORRECT = 0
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
        return max([room.memory_bytes for room in self.rooms], default=math.inf)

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


# To the server


class Register(Message):
    """A volunteer asks for its class and deputy, when a window starts and when its deputy stops answering.

    Without `oracle` it also registers each `regroup`, to bring its `log` up to date.
    """

    volunteer: int
    incarnation: int
    speed: float
    site: str
    declared: tuple[float, float, float, float]
    log: AvailabilityLog


class Renew(Message):
    """A deputy renews its lease and asks for tasks. The answer is a `Batch`."""

    appointment: Appointment
    number: int
    sent_s: float
    wanted: int | IdleCores
    """The idle cores that need a task."""
    seen_serial: int
    """The `serial` of the latest `Batch` that it received."""
    members: tuple[int, ...]
    members_complete: bool
    """False until the deputy has collected heartbeats for `dead`."""
    outcomes_acked: int
    outcomes: tuple[tuple[int, str], ...]
    """The outcomes not yet acknowledged: each a volunteer, and "correct", "wrong" or "unfinished"."""
    returned: tuple[ReturnedTask, ...]


class Commit(Message):
    """A deputy sends the votes that decide a task, or to which it can add none. The server recounts them."""

    team: int
    task_id: int
    votes: tuple[Vote, ...]


class Progress(Message):
    """A departing volunteer sends its copy to the server too, in case its deputy is also leaving."""

    copy: Copy


class Resign(Message):
    """A deputy stops, because it is `leaving` or has been replaced. It passes on its queue of migrated copies."""

    appointment: Appointment
    migrated: tuple[Copy, ...]
    leaving: bool


# To a volunteer


class Assign(Message):
    """The server tells a volunteer its class and its deputy. The highest `serial` holds."""

    serial: int
    appointment: Appointment
    classification: Classification


class Appoint(Message):
    """The server makes the receiver a team's deputy."""

    appointment: Appointment


class Run(Message):
    """A deputy offers a copy. The volunteer answers with a `Beat`, which shows whether the copy has started."""

    appointment: Appointment
    copy: Copy


class Test(Message):
    """A deputy orders a test task."""


class BeatOk(Message):
    """A deputy answers a `Beat` that has `wants_answer`."""

    team: int
    epoch: int


class ResultAck(Message):
    """A deputy acknowledges a result, so the volunteer stops repeating it."""

    copy_id: CopyId


class Cancel(Message):
    """A deputy stops the volunteer's copy of a task."""

    task_id: int


# To a deputy


class ToDeputy(Message):
    """The base of all messages for a team's deputy."""

    team: int


class Beat(ToDeputy):
    """A volunteer's heartbeat. It is sent each `beat`, and at once when its state changes."""

    volunteer: int
    incarnation: int
    number: int
    state: VolunteerState
    wants_answer: bool


class MultiCoreBeat(Beat):
    """The heartbeat of a volunteer that has several cores."""

    copies: tuple[RunningCopy, ...]
    room: Room


class Depart(ToDeputy):
    """A volunteer's window ends. It is sent once: if it is lost, the deputy takes the departure for a crash."""

    volunteer: int
    incarnation: int
    number: int
    copy: Copy | None
    """Each of its further copies goes ahead in a `Handover`."""
    results: tuple[Vote, ...]


class Handover(ToDeputy):
    """A copy whose volunteer departs. If the copy is borrowed, the deputy returns it to the team that issued it."""

    copy: Copy


class Result(ToDeputy):
    """Another deputy, or the server, forwards a vote to the team that has the task."""

    vote: Vote


class Batch(ToDeputy):
    """The server answers a `Renew`, whose `number` and `sent_s` it repeats, with a lease and the team's new tasks."""

    epoch: int
    number: int
    sent_s: float
    serial: int
    tasks: tuple[LentTask, ...]
    out_of_tasks: bool
    """Whether the server has no more tasks for this team."""
    idle_elsewhere: int | IdleCores
    """The cores of other teams that are idle because the server has no task for them."""
    all_classes_work: bool
    first_group: bool
    """Whether the team belongs to the group that is served first."""
    partners: tuple[Appointment, ...]
    """The deputies of the other group to which this one may lend copies."""
    outcomes_acked: int


class WorkReady(ToDeputy):
    """The server has new tasks, so the deputy should renew at once."""


class Committed(ToDeputy):
    """The server answers a `Commit`. The task is `closed` if it is now accepted or undecided."""

    task_id: int
    copy_ids: tuple[CopyId, ...]
    voters: tuple[int, ...]
    closed: bool


class Deposed(ToDeputy):
    """The server has replaced the deputy of this epoch."""

    epoch: int


class FromPartner(ToDeputy):
    """The base of all messages from a partner: a deputy of the other scheduling group."""

    from_team: int
    epoch: int


class Notice(FromPartner):
    """A partner reports its idle cores, and the receiver's copies that its team is running."""

    number: int
    idle_b: int | IdleCores
    """Those of class B."""
    idle_workers: int | IdleCores
    """Those of the volunteers that take any copy, if it has no fresh task for them."""
    has_migrated: bool
    """Whether migrated copies wait in its own queue."""
    borrowed: tuple[RunningCopy, ...]


class Lend(FromPartner):
    """A partner asks the receiver to run a copy on one of its volunteers, other than those `excluded`."""

    copy: Copy
    excluded: tuple[int, ...]


class Declined(FromPartner):
    """A partner has no volunteer for the copy of a `Lend`."""

    copy_id: CopyId
