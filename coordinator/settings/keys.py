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
from gridloom.model.units import parse_fraction, parse_number, parse_time
from gridloom.model.values import Varying, read_varying
from gridloom.model.workload import PRIORITIES, parse_credits

SECTION = "raap"
MAX_GROUPS = 4096


def _market_step(value: object) -> float:
    step = parse_fraction(value)
    if not 0 < step < 1:
        remedy = 'Give a fraction above 0 and below 1. For prices that never move, set allocator = "fixed-prices".'
        raise InputError(f"{value!r} is not allowed", remedy)
    return step


def _list_of(count: int, parse: Parse, example: str) -> Parse:
    def parse_list(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple) or len(value) != count:
            raise InputError(f"{value!r:.80} is not a list of {count} values", f"Write it like {example}.")
        return tuple(map(parse, value))

    return parse_list


def _scores(value: object) -> tuple[tuple[float, ...], ...]:
    nested = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
    machines: Any = value if nested else [value]
    return tuple(map(_list_of(4, positive(parse_credits), "[3.3, 3.0, 3.6, 30.1]"), machines))


def _prices(value: object) -> str | Varying:
    if isinstance(value, str) and value.strip()[:1].isalpha():
        return str(choice("model", "benchmark")(value))
    return read_varying(value, positive(parse_credits))


class RewardSettings(Settings):
    availability: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each second that a worker is in the gateway's directory."""
    task: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each paid task."""
    on_time: Annotated[float, Read(parse_credits)] = 0.0
    """Credits for each paid task that met its deadline."""


_THRESHOLDS = Read(_list_of(2, parse_credits, "[20, 5]"))
_LIMITS = Read(_list_of(3, or_off(whole(0, 1_000_000)).parse, '[2, 4, "off"]'))
_SHARES = Read(_list_of(3, positive(parse_number), "[70, 20, 10]"))


class QosSettings(Settings):
    thresholds: Annotated[tuple[float, ...], _THRESHOLDS]
    """The lowest price that buys the first class, and the lowest that buys the second, as in `[20, 5]`."""
    limits: Annotated[tuple[int | None, ...], _LIMITS] = (None, None, None)
    """The most tasks of each class on a worker, as in `[2, 4, "off"]`."""
    shares: Annotated[tuple[float, ...], _SHARES] = (70.0, 20.0, 10.0)
    """The weights by which the three classes share the processor."""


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
    """The price of a worker's core: `"model"`, `"benchmark"`, a number, a distribution, or a list whose values go to
    equal blocks of workers. See docs/raap.md#prices. Default: `"model"`."""
    scores: Annotated[tuple[tuple[float, ...], ...] | None, Read(_scores)] = None
    """Instead of `prices`: three processor scores and a link score, or a list of such lists."""


class RaapSettings(WorkerSettings, kw_only=True):
    """The defaults are those of the `live` profile with a `beat` of one second. defaults.py derives the others."""

    gateway: Names
    """The host group that runs the gateway. It must have one host."""
    workers: Names
    """The host groups that run workers."""
    applications: Table
    """The applications, each as a `[raap.applications.NAME]` table."""
    parties: Table | None = None
    """Who owns which applications and workers, each as a `[raap.parties.NAME]` table. See docs/raap-strategies.md."""
    bid: Annotated[float, Read(positive(parse_credits))] | None = None
    """What a `[workload]`'s task bids for each core that it takes. Default: the highest initial price."""
    priority: Annotated[str, Read(choice(*PRIORITIES))] = "time"
    """The priority of the jobs of a `[workload]`."""
    client: Names | None = None
    """The host group, of one host, that submits the applications. Default: the gateway's host."""
    profile: Annotated[str, Read(choice("live", "thesis"))] = "live"
    """`"thesis"` changes the defaults to those of the published experiments."""
    speed: Annotated[str, Read(choice("host", "price"))] = "host"
    """With `"price"`, a worker's speed is 1 Gf times its mean processor score, or times its price if it has no
    scores."""
    groups: Annotated[int, Read(whole(1, MAX_GROUPS))] = 1
    """The number of groups at the start."""
    group_max: _Size = 64
    """A group with more workers than this splits in two."""
    group_min: _Size = 8
    """A group with fewer workers than this dissolves. At most half of `group_max`, and the default shrinks to fit."""
    join: Annotated[str, Read(choice("least_power", "round_robin"))] = "least_power"
    """Which group a new worker joins: the one whose cores have the lowest sum of prices, or each in turn."""
    allocator: Any = "raap"
    """`"raap"`, `"auction"`, a baseline, or a class of yours. See docs/raap.md#other-allocators."""
    market_step: Annotated[float, Read(_market_step)] = 0.1
    """The fraction by which a market price falls in one step, above 0 and below 1. F in the dissertation."""
    streak: _Count = 3
    """How many wins or losses in a row move a worker's market price by one step."""
    streak_down: _Count | None = None
    """How many losses in a row lower the price. Default: `streak`."""
    streak_up: _Count | None = None
    """How many wins in a row raise the price. Default: `streak`."""
    performance_factor: Annotated[float, Read(positive(parse_fraction))] = 0.2
    """The chosen workers must offer this share of `tasks` times `bid`. PF in the dissertation. See
    docs/raap-model.md#an-attempt."""
    max_rounds: Annotated[int, Read(whole(1, 100_000))] = 100
    """The most rounds for one request. A new request after a failure counts from zero. T in the dissertation."""
    max_waiting: _Size = 8
    """The most applications of one kind that wait at one group, and a quarter of the most of one family. The gateway
    holds later ones, at no cost in messages. See docs/raap-model.md#the-backlog."""
    host_cap: Flag = True
    """Whether a worker holds no more tasks for each core than its initial price, rounded down."""
    trim: Flag = True
    """Whether a group places part of a request that is too large for it, instead of nothing."""
    k_min: Annotated[int | None, or_off(whole(-10_000, 0))] = -13
    """The lowest market exponent. The default keeps the market price below about 4 times the load price."""
    k_max: Annotated[int | None, or_off(whole(0, 10_000))] = 65
    """The highest market exponent. The default keeps the market price above about 0.001 times the load price."""
    regulator: Annotated[float | None, or_off(positive(parse_time))] = None
    """The period at which a coordinator moves each market exponent one step towards 0. See
    docs/raap-strategies.md#price-limits-and-the-regulator."""
    reserve_price: Annotated[float, Read(parse_credits)] = 0.0
    """The least that a task pays for a core under `allocator = "auction"`."""
    attempt_time: Time = 0.0
    """If above 0, a coordinator makes one attempt in each such period, in its middle."""
    retry_gap: Time = 1.0
    """The pause between two rounds. Default: a beat."""
    beat: Period = 1.0
    """The time between heartbeats. They take most of a run's CPU time, so raise it for long tasks."""
    keepalive: Period = 3.0
    """The time between the heartbeats of a worker or mother task that has no news, and whose last one was answered. It
    is rounded down to whole beats, and may be up to half of `dead`. Default: 3 beats, or 3/8 of a shorter `dead`."""
    resend: Period = 1.0
    """How often an unanswered message is sent again. Default: a beat."""
    dead: Period = 8.0
    """A worker, coordinator or mother task that is silent for this long is taken to have failed. Default: 8 beats."""
    lease: Period = 7.0
    """How long a coordinator may act after it sent its last renewal that was granted. Default: 7/8 of `dead`."""
    probe: Period = 5.0
    """How often a mother task checks that its placed tasks still exist. Default: 5 beats."""
    forward_sends: _Count = 6
    """How many times a request is sent to a silent buddy before the next buddy is asked."""
    mother: Annotated[str, Read(choice("inside", "outside"))] = "inside"
    """Where mother tasks run: `"inside"` on a worker, or `"outside"` on the client."""
    on_partial: Annotated[str, Read(choice("retry", "keep", "abort"))] = "retry"
    """What a mother task does if tasks are unplaced after `max_rounds`: request them again, go on without them, or
    cancel the application."""
    on_rejected: Annotated[str, Read(choice("retry", "drop"))] = "retry"
    """Whether an application waits or is dropped if all groups are overloaded or its account lacks funds. The client
    repeats at most 256 submissions of one account at once."""
    start: Annotated[str, Read(choice("simultaneous", "random", "sequential"))] = "simultaneous"
    """`"random"` delays each application by up to `spread`. `"sequential"` submits each one when the previous one's
    first request has been answered."""
    spread: Period = 60.0
    """The longest delay under `start = "random"`."""
    task_time: Period | None = None
    """A fixed duration for every task, whatever the worker."""
    rewards: RewardSettings = RewardSettings()
    """What the treasury pays to workers. See docs/raap-model.md#money. Default: none."""
    qos: Annotated[QosSettings | None, Read(_qos)] = None
    """Service classes, which favour tasks that paid more. See docs/raap-model.md#execution."""

    @property
    def sends_until_dead(self) -> int:
        """How many times a message is sent before its receiver has been silent for `dead`."""
        return math.ceil(self.dead / self.resend)


def check_one_price_source(settings: WorkerSettings) -> None:
    if settings.prices is not None and settings.scores is not None:
        raise InputError("prices and scores both set the workers' prices", "Keep one.")
