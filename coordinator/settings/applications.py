"""Reads the `[raap.applications.NAME]` tables, and numbers their applications in the order of arrival."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import Annotated

from gridloom.coordinator.allocation.prices import MICRO, to_micro
from gridloom.coordinator.messages.common import Terms
from gridloom.coordinator.settings.keys import RaapSettings
from gridloom.model.errors import InputError, located
from gridloom.model.random_streams import stream
from gridloom.model.settings import Period, Read, Settings, Time, choice, positive, read_named, read_table, whole
from gridloom.model.units import format_time, parse_number
from gridloom.model.workload import (
    MAX_BAG_TASKS,
    PRIORITIES,
    Bag,
    IdenticalTasks,
    MarketOrder,
    Task,
    generate_bag,
    parse_credits,
)
from gridloom.protocol.packing import SERIAL, Shape, shape_of
from gridloom.protocol.sections import FileSize, SystemContext, TaskWork
from gridloom.protocol.submission import ScenarioWorkload

MAX_APPLICATIONS = 200_000
MAX_TASKS = 100_000_000
MAX_FUNDS = 1e12
OPENING_BEATS = 5
"""By default the first applications arrive after this many beats, so that the workers have joined."""
WORKLOAD = "workload"
"""The account that pays for a workload's tasks."""
_UNKNOWN_TASKS = IdenticalTasks(Task(math.nan))


class ApplicationSettings(Settings):
    tasks: Annotated[int, Read(whole(1, MAX_BAG_TASKS))] | None = None
    """The number of tasks in one application. N in the dissertation. Default: required without `file`."""
    bid: Annotated[float, Read(positive(parse_credits))] | None = None
    """The most credits that it pays for one task. B in the dissertation. Default: required without `file`."""
    priority: Annotated[str, Read(choice(*PRIORITIES))] = "time"
    """`"time"` tries the most expensive affordable workers first, and `"economy"` the cheapest."""
    file: str | None = None
    """Instead of `tasks` and `bid`, a file that lists applications. See docs/raap.md#workload-files."""
    task: TaskWork | None = None
    """The work of a task. A list is taken in turn. Default: required without `task_time`."""
    input: FileSize = (0.0,)
    """The size of a task's input file, which its worker fetches from the gateway."""
    output: FileSize = (0.0,)
    """The size of a task's output file, which its worker delivers to the gateway."""
    copies: Annotated[int, Read(whole(1, MAX_APPLICATIONS))] = 1
    """How many such applications arrive together."""
    at: Time | None = None
    """When they arrive. The default lets the workers join first. Default: 5 beats."""
    every: Period | None = None
    """The period at which they arrive again. Default: once."""
    until: Period | None = None
    """With `every`, they arrive only before this time. Default: the end."""
    deadline: Period = math.inf
    """The time from its placement within which a task earns the `on_time` reward. Default: none."""
    funds: Annotated[float, Read(parse_number)] | None = None
    """The credits in the account that pays for this table's applications. Default: enough for all."""


@dataclass(frozen=True, slots=True)
class Application:
    name: str
    """The name of its table, which is also that of the account that pays for it."""
    order: MarketOrder
    bag: Bag
    deadline_s: float
    repeats_until_s: float = 0.0
    """Until when its table's applications keep arriving, or 0 if they arrive once."""
    shape: Shape = SERIAL
    """The threads and memory of each of its tasks."""
    first_task: int | None = None
    """The number of its first task in the `[workload]`, if it is a job of that."""

    @property
    def task_bid(self) -> int:
        return to_micro(self.order.bid) * self.shape.threads

    @property
    def escrow(self) -> int:
        return self.order.tasks * self.task_bid

    def terms(self, number: int) -> Terms:
        return Terms(
            number, self.order.bid, self.order.priority, self.deadline_s if self.shape == SERIAL else self.shape
        )


@dataclass(frozen=True)
class Batching:
    """A workload whose tasks the gateway makes into applications during the run."""

    workload: ScenarioWorkload
    bid: float
    priority: str
    fewest_cores: int


def needs_batches(workload: ScenarioWorkload) -> bool:
    """A job can be an application only if all its tasks are ready on its arrival, and have one shape."""
    has_shapes = workload.most_threads > 1 or workload.most_memory_bytes > 0
    mixed = (len({shape_of(task) for task in bag.distinct_tasks()}) > 1 for bag in workload.bags)
    return not workload.is_plain or (has_shapes and any(mixed))


def batch_application(batching: Batching, tasks: int, shape: Shape, arrival_s: float) -> Application:
    """Only the gateway knows the work and files of its tasks."""
    order = MarketOrder(tasks, batching.bid, batching.priority)
    return Application(WORKLOAD, order, Bag(arrival_s, tasks, _UNKNOWN_TASKS), math.inf, shape=shape)


def read_applications(settings: RaapSettings, context: SystemContext) -> tuple[list[Application], dict[str, int]]:
    """The applications, and the funds of each table's account."""
    tables = read_named(settings.applications, lambda _, table: read_table(ApplicationSettings, table))
    if not tables:
        raise InputError("there are no applications", "Add one under [raap.applications.NAME].")
    applications: list[Application] = []
    funds = {}
    for name, table in tables.items():
        with located(place=name):
            own = list(_expand(name, table, settings, context, MAX_APPLICATIONS - len(applications)))
            funds[name] = _funds(table, own)
        applications += own
    if (tasks := sum(application.order.tasks for application in applications)) > MAX_TASKS:
        raise InputError(f"there are {tasks:,} tasks", f"The limit is {MAX_TASKS:,}.")
    return sorted(applications, key=lambda application: application.bag.arrival_s), funds


def from_workload(workload: ScenarioWorkload, bid: float, priority: str) -> tuple[list[Application], dict[str, int]]:
    """Each `[workload.later.NAME]` has an account of its own, so that the ledger is the same until its jobs arrive."""
    applications: list[Application] = []
    funds: dict[str, int] = {}
    for job, bag in enumerate(workload.bags):
        name = f"later_{workload.merged[job]}" if job in workload.merged else WORKLOAD
        order, first = MarketOrder(bag.count or 0, bid, priority), workload.tasks_before[job]
        applications.append(Application(name, order, bag, math.inf, 0.0, shape_of(bag.task(0)), first))
        funds[name] = funds.get(name, 0) + applications[-1].escrow
    if (total := sum(funds.values())) > MAX_FUNDS * MICRO:
        remedy = f"The limit is {MAX_FUNDS:,.0f}. Lower it, or the workers' prices, whose highest is its default."
        raise InputError(f"the workload's tasks would take {total / MICRO:.3g} credits", remedy, place="bid")
    return applications, funds


def _expand(
    name: str, table: ApplicationSettings, settings: RaapSettings, context: SystemContext, room: int
) -> Iterator[Application]:
    assert context.duration_s is not None
    if table.task is None and settings.task_time is None:
        remedy = 'Give its work, such as task = "30s", or set raap.task_time.'
        raise InputError("a task has no size", remedy, place="task")
    if table.task is not None and settings.task_time is not None:
        context.warn(f"raap.task_time fixes how long every task takes, so raap.applications.{name}.task has no effect.")
    orders = _orders(table, context)
    first_s = OPENING_BEATS * settings.beat if table.at is None else table.at
    end_s = min(context.duration_s, table.until or math.inf)
    if first_s >= end_s:
        problem = f"it would first arrive at {format_time(first_s)}, which is not before {format_time(end_s)}"
        raise InputError(problem, "Give an earlier time, or a longer run.", place="at")
    if table.until is not None and table.every is None:
        raise InputError(
            "it applies only to applications that arrive repeatedly", "Add every, or remove it.", place="until"
        )
    waves = 1 if table.every is None else math.ceil(min((end_s - first_s) / table.every, room + 1))
    if waves * table.copies * len(orders) > room:
        raise InputError(f"that makes over {MAX_APPLICATIONS:,} applications", "Use fewer and larger ones.")
    times = takewhile(lambda time: time < end_s, (first_s + k * (table.every or 0) for k in range(waves)))
    sizes = table.task or (0.0,), table.input, table.output
    for number, (time_s, order) in enumerate(product(times, orders * table.copies)):
        label = f"raap {name} {number}"
        bag = generate_bag(context.seed, label, sizes, time_s + _delay(label, settings, context.seed), order.tasks)
        yield Application(name, order, bag, table.deadline, (table.until or math.inf) if table.every else 0.0)


def _orders(table: ApplicationSettings, context: SystemContext) -> list[MarketOrder]:
    if table.file is None:
        if table.tasks is None or table.bid is None:
            key = "tasks" if table.tasks is None else "bid"
            raise InputError("this key is required", "Add it, or name a file of applications.", place=key)
        return [MarketOrder(table.tasks, table.bid, table.priority)]
    if table.tasks is not None or table.bid is not None:
        key = "bid" if table.tasks is None else "tasks"
        raise InputError("the file gives this", "Remove the key, or the file.", place=key)
    with located(place="file"):
        orders: Sequence[MarketOrder] = context.read_file("applications", table.file).orders
    return [order._replace(priority=order.priority or table.priority) for order in orders]


def _delay(label: str, settings: RaapSettings, seed: int) -> float:
    """The delay under `start = "random"`. As a multiple of any `attempt_time`, it falls between two attempts."""
    if settings.start != "random":
        return 0.0
    delay = stream(seed, "arrival", label).random() * settings.spread
    return delay // settings.attempt_time * settings.attempt_time if settings.attempt_time else delay


def _funds(table: ApplicationSettings, applications: Sequence[Application]) -> int:
    needed = sum(application.escrow for application in applications)
    funds = needed / MICRO if table.funds is None else table.funds
    if funds > MAX_FUNDS:
        remedy = f"The limit is {MAX_FUNDS:,.0f}. Lower the bids, or set funds."
        raise InputError(f"the account would hold {funds:.3g} credits", remedy, place="funds")
    return needed if table.funds is None else to_micro(funds)
