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
    """Who runs a team."""

    team: int
    epoch: int
    deputy: int
    """A volunteer, SERVER or NOBODY."""
    incarnation: int


class Standing(Message):
    """How the server has classed a volunteer."""

    grade: str
    """The class, "A" to "D"."""
    availability: float
    service_s: float


class Work(Message):
    """A task, with the copies or votes that it needs."""

    task: int
    flop: float
    input_bytes: int
    output_bytes: int
    copies: int
    votes: int
    """0 without voting."""


class Copy(Message):
    """One execution of a task, with its progress."""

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
    """The result of one copy."""

    copy: CopyId
    task: int
    digest: int
    holders: tuple[int, ...]
    """The last of them has finished it."""


class Running(Message):
    """A copy under way."""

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
    """A volunteer's window has started."""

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
    """A deputy's results for a task, for the server to recount."""

    team: int
    task: int
    votes: tuple[Vote, ...]


class Progress(Message):
    """A departing volunteer's copy, in case its deputy is leaving too."""

    copy: Copy


class Resign(Message):
    """A deputy gives up its office, and its queue of migrated copies."""

    office: Office
    migrated: tuple[Copy, ...]
    leaving: bool


# To a volunteer


class Assign(Message):
    """The volunteer's class and team."""

    serial: int
    office: Office
    standing: Standing


class Appoint(Message):
    """Makes it the team's deputy."""

    office: Office


class Run(Message):
    """It is answered by a beat, which shows whether the copy has started."""

    office: Office
    copy: Copy


class Test(Message):
    """An order to run a test task."""


class BeatOk(Message):
    """Answers a beat that wants an answer."""

    team: int
    epoch: int


class ResultAck(Message):
    """The volunteer need not show this result again."""

    copy: CopyId


class Cancel(Message):
    """Stops its copy of the task."""

    task: int


# To a deputy


class ToTeam(Message):
    """Anything for the deputy of a team."""

    team: int


class State(Message):
    """What a beat shows of its volunteer."""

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
    """A volunteer's heartbeat."""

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
    """A migrated copy, back to the team that issued it."""

    copy: Copy


class Result(ToTeam):
    """A vote that has reached another team, or the server, for the team that has its task."""

    vote: Vote


class Loan(Message):
    """A task that the server lends to a team."""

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
    """The server has news that is worth a renewal."""


class Committed(ToTeam):
    """Answers a `Commit`, and says whether the task is closed."""

    task: int
    copies: tuple[CopyId, ...]
    voters: tuple[int, ...]
    closed: bool


class Deposed(ToTeam):
    """The deputy of this epoch is no longer in office."""

    epoch: int


class FromPartner(ToTeam):
    """Anything from the deputy of another group."""

    origin: int
    epoch: int


class Notice(FromPartner):
    """What the sender's team has to spare, and which copies it has borrowed."""

    number: int
    helpers: int
    """Idle volunteers of class B."""
    spare: int
    """Idle volunteers for which there is no fresh task."""
    migrating: bool
    """Whether the sender has migrated copies waiting."""
    borrowed: tuple[Running, ...]


class Lend(FromPartner):
    """A copy for one of the receiver's volunteers to run."""

    copy: Copy
    barred: tuple[int, ...]


class Declined(FromPartner):
    """Nobody here takes that copy."""

    copy: CopyId
