"""The keys of `[raap]`."""

from __future__ import annotations

import math
from typing import Annotated, Any

from gridloom.model.errors import InputError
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
from gridloom.model.units import parse_fraction, parse_number
from gridloom.model.values import Varying, read_varying
from gridloom.model.workload import PRIORITIES, parse_credits

SECTION = "raap"
MAX_GROUPS = 4096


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


class RewardSettings(Settings):
    availability: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each second that the gateway counts a worker as a member."""
    task: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each paid task."""
    on_time: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each paid task that met its deadline."""


_THRESHOLDS = Read(_listed(2, parse_credits, "[20, 5]"))
_LIMITS = Read(_listed(3, or_off(whole(0, 1_000_000)).parse, '[2, 4, "off"]'))
_SHARES = Read(_listed(3, positive(parse_number), "[70, 20, 10]"))


class QosSettings(Settings):
    thresholds: Annotated[tuple[float, ...], _THRESHOLDS]
    """The least prices of the first and the second class, as in `[20, 5]`."""
    limits: Annotated[tuple[int | None, ...], _LIMITS] = (None, None, None)
    """The most tasks of each class on a worker, as in `[2, 4, "off"]`."""
    shares: Annotated[tuple[float, ...], _SHARES] = (70.0, 20.0, 10.0)
    """The three classes' weights on the processor."""


def _rewards(table: object) -> RewardSettings:
    return read_table(RewardSettings, table)


def _qos(table: object) -> QosSettings | None:
    if table is False or fold(str(table)) == "off":
        return None
    classes = read_table(QosSettings, table)
    if classes.thresholds[0] < classes.thresholds[1]:
        raise InputError("the first class must pay the most", "Put the higher price first.", place="thresholds")
    return classes


_Count = Annotated[int, Read(whole(1, 1_000_000))]
_Size = Annotated[int | None, or_off(whole(1, 10_000_000))]


class WorkerSettings(Settings):
    """The keys that `[hosts.NAME.raap]` can override."""

    prices: Annotated[str | Varying | None, Read(_prices)] = None
    """The workers' initial prices: `"model"`, `"benchmark"`, a number, a list dealt in blocks, or a distribution. See
    docs/raap.md#prices. Default: `"model"`."""
    scores: Annotated[tuple[tuple[float, ...], ...] | None, Read(_scores)] = None
    """Instead, four benchmark scores, or a list of such fours."""


class RaapSettings(WorkerSettings, kw_only=True):
    """The defaults are the `live` profile's, and the times those of a beat of one second."""

    gateway: Names
    """A host group of one host."""
    workers: Names
    """Host groups."""
    applications: Table
    """Each is a `[raap.applications.NAME]`."""
    bid: Annotated[float, Read(positive(parse_credits))] | None = None
    """B for the jobs of a `[workload]`. Default: the highest initial price."""
    priority: Annotated[str, Read(choice(*PRIORITIES))] = "time"
    """That of the jobs of a `[workload]`."""
    client: Names | None = None
    """Where applications are submitted from. Default: the gateway's host."""
    profile: Annotated[str, Read(choice("live", "thesis"))] = "live"
    """`"thesis"` replays the published experiments, with other defaults."""
    speed: Annotated[str, Read(choice("host", "price"))] = "host"
    """`"price"` runs a worker at 1 Gf times its mean processor score, or times its price if only that is given."""
    groups: Annotated[int, Read(whole(1, MAX_GROUPS))] = 1
    """How many there are at the start."""
    group_max: _Size = 64
    """A group splits above so many workers."""
    group_min: _Size = 8
    """It dissolves below so many. That is at most half of `group_max`, and by default shrinks with it."""
    join: Annotated[str, Read(choice("least_power", "round_robin"))] = "least_power"
    """Where a newcomer goes: to the group with the lowest sum of prices, or to each in turn."""
    allocator: Any = "raap"
    """`"raap"`, a baseline, or a class of yours. See docs/raap.md#other-allocators."""
    market_step: Annotated[float, Read(_step)] = 0.1
    """F: how far a price moves, above 0 and below 1."""
    streak: _Count = 3
    """The wins or losses in a row that move it."""
    streak_down: _Count | None = None
    """The losses alone. Default: `streak`."""
    streak_up: _Count | None = None
    """The wins alone. Default: `streak`."""
    performance_factor: Annotated[float, Read(positive(parse_fraction))] = 0.2
    """PF. See docs/raap.md#an-attempt."""
    max_rounds: Annotated[int, Read(whole(1, 100_000))] = 100
    """T: the rounds for one request. One that is made anew after a failure counts afresh."""
    host_cap: Flag = True
    """Whether a worker's tasks are kept to its initial price."""
    trim: Flag = True
    """Whether a request that is too large for its group shrinks, where it would fail."""
    k_min: Annotated[int | None, or_off(whole(-10_000, 0))] = -13
    """The lowest market exponent. The default keeps M below about 4 L."""
    k_max: Annotated[int | None, or_off(whole(0, 10_000))] = 65
    """The highest. The default keeps M above about 0.001 L."""
    attempt_time: Time = 0.0
    """A coordinator makes one attempt in this time, at 0.5, 1.5, 2.5, ... times it."""
    retry_gap: Time = 1.0
    """The pause between two rounds. Default: a beat."""
    beat: Period = 1.0
    """The heartbeat. It costs most of a run's time, so raise it for long tasks."""
    resend: Period = 1.0
    """How often a message is repeated. Default: a beat."""
    dead: Period = 8.0
    """The silence that means failure. Default: 8 beats."""
    lease: Period = 7.0
    """How long a coordinator may act on one renewal. Default: 7/8 of `dead`."""
    probe: Period = 5.0
    """How often a mother checks on her placed tasks. Default: 5 beats."""
    forward_sends: _Count = 6
    """How often a silent buddy is asked."""
    mother: Annotated[str, Read(choice("inside", "outside"))] = "inside"
    """Whether she lives on a worker, or on the client."""
    on_partial: Annotated[str, Read(choice("retry", "keep", "abort"))] = "retry"
    """After T rounds, the mother asks again for the rest, keeps what she has, or gives up."""
    on_rejected: Annotated[str, Read(choice("retry", "drop"))] = "retry"
    """Whether the client repeats an application that is rejected for overload or funds. An account has 256 submissions
    open at most."""
    start: Annotated[str, Read(choice("simultaneous", "random", "sequential"))] = "simultaneous"
    """`"random"` delays each application by up to `spread`. `"sequential"` submits each once the one before has had its
    first reply."""
    spread: Period = 60.0
    """See `start`."""
    task_time: Period | None = None
    """A fixed duration for every task, whatever the worker."""
    rewards: Annotated[RewardSettings, Read(_rewards)] = RewardSettings()
    """What the treasury pays. See docs/raap.md#money. Default: none."""
    qos: Annotated[QosSettings | None, Read(_qos)] = None
    """Classes of tasks by their prices. See docs/raap.md#execution."""

    @property
    def sends_until_dead(self) -> int:
        """How many times a message is sent before its receiver has been silent for `dead`."""
        return math.ceil(self.dead / self.resend)


def check_pricing(settings: WorkerSettings) -> None:
    if settings.prices is not None and settings.scores is not None:
        raise InputError("prices and scores both set the workers' prices", "Keep one.")
