"""The `[grouping]` section of a scenario."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from gridloom.model.errors import InputError
from gridloom.model.settings import (
    Flag,
    Fraction,
    Names,
    Parse,
    Period,
    Read,
    Settings,
    Time,
    choice,
    or_off,
    positive,
    read_table,
    whole,
)
from gridloom.model.units import DAY, parse_fraction, parse_time, parse_work
from gridloom.protocol.sections import (
    Count,
    FileSize,
    TaskWork,
    Work,
    read_heartbeat_settings,
    refuse_workload_keys,
    with_defaults,
)
from gridloom.protocol.submission import Submission

PAIRINGS = ("AD-CB", "AB-CD", "AC-BD")
_JOB_KEYS = ("task", "tasks", "input", "output", "scheduler")


def _target(default: float) -> Parse:
    """Parses a probability, or `true` for the default."""

    def parse(value: object) -> float:
        target = default if value is True else parse_fraction(value)
        if not 0 < target < 1:
            raise InputError(f"{value!r} cannot be a target", "Give a probability above 0 and below 1.")
        return target

    return parse


def _odd(value: object) -> int:
    votes = int(whole(1, 99)(value))
    if votes % 2 == 0:
        raise InputError(f"{votes} votes can tie", "Give an odd number.")
    return votes


class Declared(Settings):
    up: Period | None = None
    """Its mean time up between two interruptions within a window. Default: the true mean."""
    recovery: Time | None = None
    """The mean length of an interruption within a window. Default: the true mean."""
    window: Period | None = None
    """The mean length of its windows. Default: the true mean."""


class VolunteerSettings(Settings):
    """The keys that `[hosts.NAME.grouping]` can override."""

    site: str = ""
    """A label. Only volunteers of the same site share a scheduling group. Default: none."""
    errors: Fraction = 0.0
    """The chance that a volunteer makes the result of a copy wrong. Each holder of a migrated copy may do so."""
    collude: Flag = True
    """Whether all wrong results agree."""
    declare: Declared = Declared()
    """The means that a volunteer declares, which hold until it has measured its own. Default: the true means."""


_Copies = Annotated[int, Read(whole(1, 99))]


class GroupingSettings(VolunteerSettings, kw_only=True):
    server: Names
    """The host group of the server. It must have one host."""
    volunteers: Names
    """The host groups of the volunteers."""
    scheduler: Annotated[str, Read(choice("group", "eager"))] = "group"
    """Group scheduling, or its baseline, in which the server itself serves all volunteers in order of arrival."""
    task: TaskWork = (16 * 60e9,)
    """The work of a task. A list is taken in turn."""
    tasks: Count | None = None
    """The number of tasks. The run ends when all are done. `duration` is required either way. Default: unlimited."""
    input: FileSize = (0.0,)
    """The size of a task's input file, which each holder of a copy fetches."""
    output: FileSize = (0.0,)
    """The size of its output file, which the last holder delivers."""
    alpha_high: Fraction = 0.875
    """The least availability of classes A and B."""
    oracle: Flag = False
    """Whether the server knows each volunteer's true availability, windows and error rate, and so estimates none."""
    pairing: Annotated[str, Read(choice(*PAIRINGS))] = "AD-CB"
    """Which classes share a group. The paper rejects all but the default."""
    group_max: Annotated[int, Read(whole(1, 10_000_000))] = 200
    """The most volunteers of one deputy. A larger group is split into **teams**, each with its own deputy."""
    regroup: Period = 1800.0
    """How often the server classifies the volunteers again. That never interrupts a copy."""
    migration: Flag = True
    """Whether a copy moves to another volunteer, with its progress, when its volunteer's window ends."""
    migration_cost: Work = 30e9
    """The work that each migration adds to a copy."""
    checkpoints: Flag = False
    """Classes B and D take real tasks too. Without migration, a volunteer then keeps its copy for its next window."""
    pause_limit: Annotated[float | None, or_off(positive(parse_time))] = None
    """When a copy has been paused this long, a spare copy is queued. Default: `"off"`; `"1d"` with `checkpoints` and
    no `migration`."""
    duplicate_last: Flag = False
    """Once no fresh task is left, idle volunteers run further copies of their team's open tasks, up to `max_copies`.
    The task with the fewest copies goes first, and of those the oldest."""
    test: Annotated[float | None, or_off(positive(parse_work))] = 60e9
    """The work of a test task."""
    test_gap: Time = 0.0
    """The least time between the starts of a volunteer's tests."""
    reliability: Annotated[float | None, or_off(_target(0.8))] = None
    """Replicates each task so that one of its copies finishes with this probability; `true` is 0.8. See
    docs/grouping-protocol.md#replication."""
    copies: _Copies | None = None
    """A fixed number of copies for each task, in place of `reliability`."""
    max_copies: _Copies = 5
    """The most copies of a task."""
    correctness: Annotated[float | None, or_off(_target(0.99))] = None
    """Gives each task enough votes for their majority to be correct with this probability; `true` is 0.99. See
    docs/grouping-protocol.md#voting."""
    votes: Annotated[int, Read(_odd)] | None = None
    """A fixed odd number of votes for each task, in place of `correctness`."""
    max_votes: _Copies = 15
    """The most votes on a task. If they give no majority, the task is undecided."""
    beat: Period = 1.0
    """The period of heartbeats, and of resending. A volunteer with no copy or result reports each half of `dead`."""
    dead: Period = 8.0
    """The timeout after which a silent volunteer, copy or deputy counts as failed. Default: 8 beats."""
    lease: Period = 7.0
    """How long a deputy may act on one renewal. Default: 7/8 of `dead`."""

    @property
    def eager(self) -> bool:
        return self.scheduler == "eager"

    @property
    def all_classes_work(self) -> bool:
        return self.eager or self.checkpoints

    @property
    def voting(self) -> bool:
        return self.votes is not None or self.correctness is not None


def read_settings(table: Mapping[str, Any], submission: Submission | None) -> GroupingSettings:
    if submission is not None:
        refuse_workload_keys(_JOB_KEYS, table)
        defaults = _workload_defaults(submission)
        beat_s = read_table(GroupingSettings, with_defaults(defaults, table)).beat
        table = with_defaults(defaults | {"regroup": max(defaults["regroup"], beat_s)}, table)
    settings = read_heartbeat_settings(GroupingSettings, table, _dependent_defaults)
    for fixed, target in (("copies", "reliability"), ("votes", "correctness")):
        if (getattr(settings, fixed) or 0) > getattr(settings, f"max_{fixed}"):
            raise InputError(f"it is above max_{fixed}", f"Raise max_{fixed} too.", place=fixed)
        if getattr(settings, fixed) is not None and getattr(settings, target) is not None:
            raise InputError(f"{fixed} and {target} both set the number of {fixed}", "Keep one.", place=fixed)
    if settings.regroup < settings.beat:
        problem = f"at {settings.regroup:g} s it is shorter than the beat of {settings.beat:g} s"
        raise InputError(problem, "Set a longer one.", place="regroup")
    return settings


def _dependent_defaults(given: GroupingSettings) -> dict[str, Any]:
    """Sets a `pause_limit` where a volunteer leaves with its copy, since it may never come back."""
    return {"pause_limit": DAY} if given.checkpoints and not given.migration else {}


def _workload_defaults(submission: Submission) -> dict[str, Any]:
    """The defaults are the same for both schedulers, and scale with the mean task as in the published set-up."""
    regroup_s = max(2 * submission.task_s, 100 * submission.beat_s)
    return {
        "server": submission.server,
        "volunteers": submission.workers,
        "scheduler": "eager" if submission.scheduler == "eager" else "group",
        "task": f"{submission.task_flop} flop",
        "migration_cost": f"{min(30e9, submission.task_flop / 32)} flop",
        "test": f"{submission.task_flop / 16} flop",
        "test_gap": regroup_s,
        "regroup": regroup_s,
        "beat": submission.beat_s,
    }
