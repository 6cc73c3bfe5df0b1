"""The messages between the server, the deputies and the volunteers.

A *team* is the volunteers of one deputy: a scheduling group, or a part of a large one. Volunteers, teams and tasks are
numbered from 0. Links charge for each byte, so messages speak of cores, threads and memory only where those matter.
"""

from __future__ import annotations

from gridloom.agents.grouping.parts import (
    Appointment,
    AvailabilityLog,
    Classification,
    Copy,
    CopyId,
    IdleCores,
    LentTask,
    ReturnedTask,
    RunningCopy,
    VolunteerState,
    Vote,
)
from gridloom.protocol.message import Message
from gridloom.protocol.packing import Room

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
    """A volunteer's heartbeat. It is sent each `beat`, and at once when its state changes.

    A volunteer that has neither a copy nor a result sends it each half of `dead`, as long as its deputy answers.
    """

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
