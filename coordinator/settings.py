"""The `[raap]` section of a scenario."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Any

from gridloom.model.errors import InputError, located
from gridloom.model.settings import (
    Flag,
    Names,
    Parse,
    Period,
    Read,
    Settings,
    Table,
    Time,
    choice,
    fold,
    or_off,
    positive,
    read_table,
    whole,
)
from gridloom.model.units import parse_fraction, parse_number, parse_size, parse_work
from gridloom.model.values import Varying, read_varying, varying
from gridloom.model.workload import MAX_BAG_TASKS, PRIORITIES, parse_credits
from gridloom.protocol.liveness import check_timing, timing_defaults
from gridloom.protocol.posting import Posting, with_defaults

MAX_GROUPS = 4096
MAX_APPLICATIONS = 200_000

_THESIS = {
    "host_cap": False,
    "trim": False,
    "k_min": "off",
    "k_max": "off",
    "attempt_time": 1,
    "retry_gap": 0,
    "group_max": "off",
    "group_min": "off",
    "on_partial": "keep",
    "mother": "outside",
}


def _step(value: object) -> float:
    step = parse_fraction(value)
    if not 0 < step < 1:
        remedy = 'Give a fraction above 0 and below 1. For prices that never move, set allocator = "fixed-prices".'
        raise InputError(f"{value!r} is not allowed", remedy)
    return step


def _listed(count: int, parse: Parse, example: str) -> Parse:
    def parse_list(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple) or len(value) != count:
            raise InputError(f"{value!r:.80} is not a list of {count} values", f"Write it like {example}.")
        return tuple(map(parse, value))

    return parse_list


def _scores(value: object) -> tuple[tuple[float, ...], ...]:
    nested = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
    machines: Any = value if nested else [value]
    return tuple(map(_listed(4, positive(parse_credits), "[3.3, 3.0, 3.6, 30.1]"), machines))


def _prices(value: object) -> str | Varying:
    if isinstance(value, str) and value.strip()[:1].isalpha():
        return str(choice("model", "benchmark")(value))
    return read_varying(value, positive(parse_credits))


class Rewards(Settings):
    availability: Annotated[float, Read(parse_credits)] = 0.0
    task: Annotated[float, Read(parse_credits)] = 0.0
    on_time: Annotated[float, Read(parse_credits)] = 0.0


_THRESHOLDS = Read(_listed(2, parse_credits, "[20, 5]"))
_LIMITS = Read(_listed(3, or_off(whole(0, 1_000_000)).parse, '[2, 4, "off"]'))
_SHARES = Read(_listed(3, positive(parse_number), "[70, 20, 10]"))


class Classes(Settings):
    thresholds: Annotated[tuple[float, ...], _THRESHOLDS]
    limits: Annotated[tuple[int | None, ...], _LIMITS] = (None, None, None)
    shares: Annotated[tuple[float, ...], _SHARES] = (70.0, 20.0, 10.0)


def _rewards(table: object) -> Rewards:
    return read_table(Rewards, table)


def _classes(table: object) -> Classes | None:
    if table is False or fold(str(table)) == "off":
        return None
    classes = read_table(Classes, table)
    if classes.thresholds[0] < classes.thresholds[1]:
        raise InputError("the first class must pay the most", "Put the higher price first.", place="thresholds")
    return classes


_Count = Annotated[int, Read(whole(1, 1_000_000))]
_Size = Annotated[int | None, or_off(whole(1, 10_000_000))]
_Sizes = Annotated[Varying, varying(parse_size)]


class WorkerSettings(Settings):
    """The keys that `[hosts.NAME.raap]` can override."""

    prices: Annotated[str | Varying | None, Read(_prices)] = None
    scores: Annotated[tuple[tuple[float, ...], ...] | None, Read(_scores)] = None


class RaapSettings(WorkerSettings, kw_only=True):
    """The defaults are the `live` profile's, and the times those of a beat of one second."""

    gateway: Names
    workers: Names
    applications: Table
    bid: Annotated[float, Read(positive(parse_credits))] | None = None
    priority: Annotated[str, Read(choice(*PRIORITIES))] = "time"
    """Both are for the jobs of a `[workload]`."""
    client: Names | None = None
    profile: Annotated[str, Read(choice("live", "thesis"))] = "live"
    speed: Annotated[str, Read(choice("host", "price"))] = "host"
    groups: Annotated[int, Read(whole(1, MAX_GROUPS))] = 1
    group_max: _Size = 64
    group_min: _Size = 8
    join: Annotated[str, Read(choice("least_power", "round_robin"))] = "least_power"
    allocator: Any = "raap"
    market_step: Annotated[float, Read(_step)] = 0.1
    streak: _Count = 3
    streak_down: _Count | None = None
    streak_up: _Count | None = None
    performance_factor: Annotated[float, Read(positive(parse_fraction))] = 0.2
    max_rounds: Annotated[int, Read(whole(1, 100_000))] = 100
    host_cap: Flag = True
    trim: Flag = True
    k_min: Annotated[int | None, or_off(whole(-10_000, 0))] = -13
    k_max: Annotated[int | None, or_off(whole(0, 10_000))] = 65
    attempt_time: Time = 0.0
    retry_gap: Time = 1.0
    beat: Period = 1.0
    resend: Period = 1.0
    dead: Period = 8.0
    lease: Period = 7.0
    probe: Period = 5.0
    forward_sends: _Count = 6
    mother: Annotated[str, Read(choice("inside", "outside"))] = "inside"
    on_partial: Annotated[str, Read(choice("retry", "keep", "abort"))] = "retry"
    on_rejected: Annotated[str, Read(choice("retry", "drop"))] = "retry"
    start: Annotated[str, Read(choice("simultaneous", "random", "sequential"))] = "simultaneous"
    spread: Period = 60.0
    task_time: Period | None = None
    rewards: Annotated[Rewards, Read(_rewards)] = Rewards()
    qos: Annotated[Classes | None, Read(_classes)] = None


class ApplicationSettings(Settings):
    tasks: Annotated[int, Read(whole(1, MAX_BAG_TASKS))] | None = None
    bid: Annotated[float, Read(positive(parse_credits))] | None = None
    priority: Annotated[str, Read(choice(*PRIORITIES))] = "time"
    file: str | None = None
    task: Annotated[Varying, varying(positive(parse_work))] | None = None
    input: _Sizes = (0.0,)
    output: _Sizes = (0.0,)
    copies: Annotated[int, Read(whole(1, MAX_APPLICATIONS))] = 1
    at: Time | None = None
    every: Period | None = None
    until: Period | None = None
    deadline: Period = math.inf
    funds: Annotated[float, Read(parse_number)] | None = None


def read_settings(table: Mapping[str, Any], posting: Posting | None, workers: int) -> RaapSettings:
    """Fills in the profile's defaults, the workload's, and those that follow from other keys."""
    if posting is not None:
        for key in table:
            if fold(key) in ("task_time", "speed", "start", "spread", "applications"):
                raise InputError("[workload] decides this", "Remove the key.", place=key)
        table = with_defaults(_from_workload(posting, workers), table)
    else:
        for key in table:
            if fold(key) in ("bid", "priority"):
                raise InputError("it applies only to a [workload]", "Move it to an application.", place=key)
    given = read_table(RaapSettings, table)
    keys = {fold(key): value for key, value in table.items()}
    defaults: dict[str, Any] = timing_defaults(given.beat, given.dead if "dead" in keys else None)
    defaults |= {"probe": 5 * given.beat, "resend": given.beat, "retry_gap": given.beat}
    if "group_max" in keys and given.group_max is not None:
        defaults["group_min"] = max(1, min(8, given.group_max // 2))
    settings = read_table(RaapSettings, defaults | (_THESIS if given.profile == "thesis" else {}) | keys)
    _check(settings)
    return settings


def _from_workload(posting: Posting, workers: int) -> dict[str, Any]:
    """A mother that lived on a volunteer would ask for all her tasks again whenever it went off."""
    hosts = {"gateway": posting.server, "workers": posting.workers, "applications": {}}
    return hosts | {"groups": min(MAX_GROUPS, max(1, workers // 32)), "beat": posting.beat_s, "mother": "outside"}


def _check(settings: RaapSettings) -> None:
    check_timing(settings.beat, settings.lease, settings.dead)
    if settings.resend >= settings.dead:
        problem = "a mother would give a request up before she repeats it"
        raise InputError(problem, "Make resend shorter than dead.", place="resend")
    if settings.probe < settings.beat:
        raise InputError("tasks would be missed between two beats", "Make probe a beat or longer.", place="probe")
    if settings.group_max and settings.group_min and 2 * settings.group_min > settings.group_max + 1:
        problem = "the halves of a group that has split would be dissolved again"
        raise InputError(problem, "Keep group_min to half of group_max.", place="group_min")
    if settings.qos is not None and settings.task_time is not None:
        raise InputError("classes share the processor, which a fixed task_time ignores", "Keep one.", place="qos")
    with located(place="scores"):
        check_pricing(settings)


def check_pricing(settings: WorkerSettings) -> None:
    if settings.prices is not None and settings.scores is not None:
        raise InputError("prices and scores both set the workers' prices", "Keep one.")
