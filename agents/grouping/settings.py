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
from gridloom.protocol.sections import FileSize, TaskWork, leave_to_workload, read_timed, with_defaults
from gridloom.protocol.submission import Submission

PAIRINGS = ("AD-CB", "AB-CD", "AC-BD")
MAX_TASKS = 1_000_000_000
_JOB_KEYS = ("task", "tasks", "input", "output", "scheduler")


def _target(default: float) -> Parse:
    def parse(value: object) -> float:
        target = default if value is True else parse_fraction(value)
        if not 0 < target < 1:
            raise InputError(f"{value!r} cannot be met or means nothing", "Give a probability above 0 and below 1.")
        return target

    return parse


def _odd(value: object) -> int:
    votes = int(whole(1, 99)(value))
    if votes % 2 == 0:
        raise InputError(f"{votes} votes can tie", "Give an odd number.")
    return votes


class Declared(Settings):
    up: Period | None = None
    """U: its mean time up within windows. Default: the truth."""
    recovery: Time | None = None
    """R: its mean time recovering within windows. Default: the truth."""
    window: Period | None = None
    """T: its mean window. Default: the truth."""


def _declared(table: object) -> Declared:
    return read_table(Declared, table)


class VolunteerSettings(Settings):
    """The keys that `[hosts.NAME.grouping]` can override."""

    site: str = ""
    """A label. Groups form within a site. Default: none."""
    errors: Fraction = 0.0
    """The chance that a volunteer spoils a copy that it holds."""
    collude: Flag = True
    """Whether all wrong results agree."""
    declare: Annotated[Declared, Read(_declared)] = Declared()
    """What a volunteer says of itself. Default: the truth."""


_Copies = Annotated[int, Read(whole(1, 99))]


class GroupingSettings(VolunteerSettings, kw_only=True):
    server: Names
    """A host group of one host."""
    volunteers: Names
    """Host groups."""
    scheduler: Annotated[str, Read(choice("group", "eager"))] = "group"
    """Group scheduling, or its baseline."""
    task: TaskWork = (16 * 60e9,)
    """The work of a task. A list is taken in turn."""
    tasks: Annotated[int, Read(whole(1, MAX_TASKS))] | None = None
    """The run ends when so many are done. `duration` is required either way. Default: unlimited."""
    input: FileSize = (0.0,)
    """The size of a task's input file, which each holder of a copy fetches."""
    output: FileSize = (0.0,)
    """The size of its output file, which the last holder delivers."""
    alpha_high: Fraction = 0.875
    """The least availability that counts as high."""
    oracle: Flag = False
    """Whether classes and redundancy use the volunteers' true habits and error rates."""
    pairing: Annotated[str, Read(choice(*PAIRINGS))] = "AD-CB"
    """Which classes share a group. The paper rejects all but the default."""
    group_max: Annotated[int, Read(whole(1, 10_000_000))] = 200
    """The volunteers of one deputy. A larger group is dealt out into **teams**."""
    regroup: Period = 1800.0
    """How often volunteers are classed anew. That never interrupts a copy."""
    migration: Flag = True
    """Whether progress moves on when a window ends."""
    migration_cost: Annotated[float, Read(parse_work)] = 30e9
    """The work that a move adds."""
    checkpoints: Flag = False
    """Classes B and D take real tasks too. Without migration, a volunteer then keeps its copy for its next window."""
    pause_limit: Annotated[float | None, or_off(positive(parse_time))] = None
    """A copy that has waited this long gets a spare. Default: `"off"`; `"1d"` where volunteers keep their copies."""
    duplicate_last: Flag = False
    """Once no fresh task is left, idle volunteers run further copies of their team's open tasks, those with the fewest
    and then the oldest, up to `max_copies`."""
    test: Annotated[float | None, or_off(positive(parse_work))] = 60e9
    """The work of a test task."""
    test_gap: Time = 0.0
    """The least time from one test to the next."""
    reliability: Annotated[float | None, or_off(_target(0.8))] = None
    """The target of replication; `true` is 0.8. See docs/grouping.md#replication-and-voting."""
    copies: _Copies | None = None
    """Instead, a fixed number of copies."""
    max_copies: _Copies = 5
    """The most copies of a task."""
    correctness: Annotated[float | None, or_off(_target(0.99))] = None
    """The target of voting; `true` is 0.99."""
    votes: Annotated[int, Read(_odd)] | None = None
    """Instead, a fixed odd number of votes."""
    max_votes: _Copies = 15
    """The most votes on a task."""
    beat: Period = 1.0
    """The heartbeat, which is also the period of resending."""
    dead: Period = 8.0
    """The silence that means failure. Default: 8 beats."""
    lease: Period = 7.0
    """How long a deputy may act on one renewal. Default: 7/8 of `dead`."""

    @property
    def eager(self) -> bool:
        return self.scheduler == "eager"

    @property
    def voting(self) -> bool:
        return self.votes is not None or self.correctness is not None


def read_settings(table: Mapping[str, Any], submission: Submission | None) -> GroupingSettings:
    if submission is not None:
        leave_to_workload(_JOB_KEYS, table)
        defaults = _from_workload(submission)
        beat_s = read_table(GroupingSettings, with_defaults(defaults, table)).beat
        table = with_defaults(defaults | {"regroup": max(defaults["regroup"], beat_s)}, table)
    settings = read_timed(GroupingSettings, table, _following)
    for fixed, target in (("copies", "reliability"), ("votes", "correctness")):
        if (getattr(settings, fixed) or 0) > getattr(settings, f"max_{fixed}"):
            raise InputError(f"it is above max_{fixed}", f"Raise max_{fixed} too.", place=fixed)
        if getattr(settings, fixed) is not None and getattr(settings, target) is not None:
            raise InputError(f"{fixed} and {target} both set the number of {fixed}", "Keep one.", place=fixed)
    if settings.regroup < settings.beat:
        problem = f"at {settings.regroup:g} s it is shorter than the beat of {settings.beat:g} s"
        raise InputError(problem, "Set a longer one.", place="regroup")
    return settings


def _following(given: GroupingSettings) -> dict[str, Any]:
    """A volunteer that leaves with its copy may never come back."""
    return {"pause_limit": DAY} if given.checkpoints and not given.migration else {}


def _from_workload(submission: Submission) -> dict[str, Any]:
    """Both schedulers get the same rights. The shares of a task are those of the published set-up."""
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
