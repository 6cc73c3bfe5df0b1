"""What a server, its deputies and its volunteers say. A *team* is a scheduling group, or one deputy's part of one."""

from __future__ import annotations

from gridloom.protocol.message import Message

NOBODY = -1
SERVER = -2
RIGHT = 0
"""The digest of a correct result."""

CopyId = tuple[int, int, int]
"""The team and epoch that issued it, and their count."""


class Office(Message):
    team: int
    epoch: int
    deputy: int
    """A volunteer, SERVER or NOBODY."""
    incarnation: int


class Standing(Message):
    grade: str
    """The class, "A" to "D"."""
    availability: float
    service_s: float


class Work(Message):
    task: int
    flop: float
    input_bytes: int
    output_bytes: int
    copies: int
    votes: int
    """0 without voting."""


class Copy(Message):
    id: CopyId
    work: Work
    flop: float
    """What is left to do."""
    digest: int
    """Of the work so far: one wrong step spoils it."""
    holders: tuple[int, ...]
    """The volunteers that have had it."""
    restart: bool = False
    """Whether it stands in for a lost one."""


class Vote(Message):
    copy: CopyId
    task: int
    digest: int
    holders: tuple[int, ...]
    """The last of them has finished it."""


class Running(Message):
    copy: CopyId
    task: int
    holders: tuple[int, ...]
    paused: bool
    begun: bool = True
    """If not, its volunteer has been asked and has yet to answer."""


class Log(Message):
    """What a volunteer has seen of itself."""

    up_s: float = 0.0
    down_s: float = 0.0
    window_s: float = 0.0
    interruptions: int = 0
    recoveries: int = 0
    crashes: int = 0
    windows: int = 0


# To the server


class Register(Message):
    volunteer: int
    incarnation: int
    speed: float
    site: str
    declared: tuple[float, float, float, float]
    log: Log


class Returned(Message):
    """A task that a team has nobody for."""

    task: int
    seen: int
    fresh: bool
    migrated: tuple[Copy, ...]


class Renew(Message):
    """Asks for a lease and for work."""

    office: Office
    number: int
    sent_s: float
    wanted: int
    seen: int
    """The serial of the latest batch."""
    members: tuple[int, ...]
    complete: bool
    """Whether all members have had time to report."""
    reported: int
    reports: tuple[tuple[int, str], ...]
    """Those after the first `reported`: a volunteer, and "correct", "wrong" or "unfinished"."""
    returned: tuple[Returned, ...]


class Commit(Message):
    team: int
    task: int
    votes: tuple[Vote, ...]


class Progress(Message):
    """A departing volunteer's copy, in case its deputy is leaving too."""

    copy: Copy


class Resign(Message):
    office: Office
    migrated: tuple[Copy, ...]
    leaving: bool


# To a volunteer


class Assign(Message):
    serial: int
    office: Office
    standing: Standing


class Appoint(Message):
    office: Office


class Run(Message):
    """It is answered by a beat, which shows whether the copy has started."""

    office: Office
    copy: Copy


class Test(Message):
    pass


class BeatOk(Message):
    team: int
    epoch: int


class ResultAck(Message):
    copy: CopyId


class Cancel(Message):
    task: int


# To a deputy


class ToTeam(Message):
    team: int


class State(Message):
    standing: Standing
    paused: bool
    running: Running | None
    answered: CopyId | None
    """The latest copy that it was asked to run."""
    results: tuple[Vote, ...]
    testing: bool
    tests: tuple[int, int]
    """Passed and failed by this incarnation."""


class Beat(ToTeam):
    volunteer: int
    incarnation: int
    number: int
    state: State
    wants_answer: bool


class Depart(ToTeam):
    """A window ends. It is sent once: if it is lost, the departure is a crash."""

    volunteer: int
    incarnation: int
    number: int
    copy: Copy | None
    results: tuple[Vote, ...]


class Handover(ToTeam):
    copy: Copy


class Result(ToTeam):
    vote: Vote


class Loan(Message):
    work: Work
    fresh: bool
    """If not, an earlier deputy has had it, and copies of it may be running."""
    migrated: tuple[Copy, ...]


class Batch(ToTeam):
    """A lease, and the team's tasks that its deputy has not seen."""

    epoch: int
    number: int
    sent_s: float
    """Both are the renewal's."""
    serial: int
    loans: tuple[Loan, ...]
    dry: bool
    """Whether the server had too few tasks for it."""
    idle_elsewhere: int
    """The volunteers of other teams for which it has none."""
    everyone_works: bool
    first: bool
    """Whether the team is of the group that is served first."""
    partners: tuple[Office, ...]
    reported: int


class WorkReady(ToTeam):
    pass


class Committed(ToTeam):
    task: int
    copies: tuple[CopyId, ...]
    voters: tuple[int, ...]
    closed: bool


class Deposed(ToTeam):
    epoch: int


class FromPartner(ToTeam):
    origin: int
    epoch: int


class Notice(FromPartner):
    number: int
    helpers: int
    """Idle volunteers of class B."""
    spare: int
    """Idle volunteers for which there is no fresh task."""
    migrating: bool
    """Whether the sender has migrated copies waiting."""
    borrowed: tuple[Running, ...]


class Lend(FromPartner):
    copy: Copy
    barred: tuple[int, ...]


class Declined(FromPartner):
    copy: CopyId
