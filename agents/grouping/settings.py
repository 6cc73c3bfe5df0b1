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
    fold,
    or_off,
    positive,
    read_table,
    whole,
)
from gridloom.model.units import DAY, parse_fraction, parse_size, parse_time, parse_work
from gridloom.model.values import Varying, varying
from gridloom.protocol.liveness import check_timing, timing_defaults
from gridloom.protocol.posting import Posting, with_defaults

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
    recovery: Time | None = None
    window: Period | None = None


def _declared(table: object) -> Declared:
    return read_table(Declared, table)


class VolunteerSettings(Settings):
    """The keys that `[hosts.NAME.grouping]` can override."""

    site: str = ""
    errors: Fraction = 0.0
    collude: Flag = True
    declare: Annotated[Declared, Read(_declared)] = Declared()


_Sizes = Annotated[Varying, varying(parse_size)]
_Copies = Annotated[int, Read(whole(1, 99))]


class GroupingSettings(VolunteerSettings, kw_only=True):
    server: Names
    volunteers: Names
    scheduler: Annotated[str, Read(choice("group", "eager"))] = "group"
    task: Annotated[Varying, varying(positive(parse_work))] = (16 * 60e9,)
    tasks: Annotated[int, Read(whole(1, MAX_TASKS))] | None = None
    input: _Sizes = (0.0,)
    output: _Sizes = (0.0,)
    alpha_high: Fraction = 0.875
    oracle: Flag = False
    pairing: Annotated[str, Read(choice(*PAIRINGS))] = "AD-CB"
    group_max: Annotated[int, Read(whole(1, 10_000_000))] = 200
    regroup: Period = 1800.0
    migration: Flag = True
    migration_cost: Annotated[float, Read(parse_work)] = 30e9
    checkpoints: Flag = False
    pause_limit: Annotated[float | None, or_off(positive(parse_time))] = None
    duplicate_last: Flag = False
    test: Annotated[float | None, or_off(positive(parse_work))] = 60e9
    test_gap: Time = 0.0
    reliability: Annotated[float | None, or_off(_target(0.8))] = None
    copies: _Copies | None = None
    max_copies: _Copies = 5
    correctness: Annotated[float | None, or_off(_target(0.99))] = None
    votes: Annotated[int, Read(_odd)] | None = None
    max_votes: _Copies = 15
    beat: Period = 1.0
    dead: Period = 8.0
    lease: Period = 7.0

    @property
    def eager(self) -> bool:
        return self.scheduler == "eager"

    @property
    def voting(self) -> bool:
        return self.votes is not None or self.correctness is not None


def read_settings(table: Mapping[str, Any], posting: Posting | None) -> GroupingSettings:
    if posting is not None:
        for key in table:
            if fold(key) in _JOB_KEYS:
                raise InputError("[workload] decides this", "Remove the key.", place=key)
        table = with_defaults(_from_workload(posting), table)
    given = read_table(GroupingSettings, table)
    keys = {fold(key) for key in table}
    defaults: dict[str, Any] = timing_defaults(given.beat, given.dead if "dead" in keys else None)
    if given.checkpoints and not given.migration:
        defaults["pause_limit"] = DAY  # A volunteer that leaves with its copy may never come back.
    settings = read_table(GroupingSettings, with_defaults(defaults, table))
    check_timing(settings.beat, settings.lease, settings.dead)
    for fixed, target in (("copies", "reliability"), ("votes", "correctness")):
        if getattr(settings, fixed) is not None and getattr(settings, target) is not None:
            raise InputError(f"{fixed} and {target} both set the number of {fixed}", "Keep one.", place=fixed)
    if (settings.votes or 0) > settings.max_votes:
        raise InputError("it is above max_votes", "Raise max_votes too.", place="votes")
    if settings.regroup < settings.beat:
        problem = f"at {settings.regroup:g} s it is shorter than the beat of {settings.beat:g} s"
        raise InputError(problem, "Set a longer one.", place="regroup")
    return settings


def _from_workload(posting: Posting) -> dict[str, Any]:
    """Both schedulers get the same rights. The shares of a task are those of the published set-up."""
    regroup_s = max(2 * posting.task_s, 100 * posting.beat_s)
    return {
        "server": posting.server,
        "volunteers": posting.workers,
        "scheduler": "eager" if posting.scheduler == "eager" else "group",
        "task": f"{posting.task_flop} flop",
        "migration_cost": f"{min(30e9, posting.task_flop / 32)} flop",
        "test": f"{posting.task_flop / 16} flop",
        "test_gap": regroup_s,
        "regroup": regroup_s,
        "beat": posting.beat_s,
    }
