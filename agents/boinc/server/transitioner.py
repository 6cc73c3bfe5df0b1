# Compiled with mypyc.
"""The transitioner: updates a unit when one of its tasks is sent, is reported or times out. It does no I/O."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from typing import Final

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.messages import CANCELLED
from gridloom.agents.boinc.numbered import Numbered
from gridloom.agents.boinc.project_settings import Rules
from gridloom.agents.boinc.server.backlog import Backlog
from gridloom.agents.boinc.server.hosts import Hosts
from gridloom.agents.boinc.server.units import ANY_PLATFORM, Answer, LiveTask, Unit
from gridloom.agents.boinc.server.validator import Validator
from gridloom.agents.boinc.timing import TOLERANCE_S

TIMED_OUT: Final = "timed_out"

_NO_TASKS: Final[list[LiveTask]] = []


@mypyc_attr(acyclic=True)
class _Deadline:
    """It takes less than half the memory of a tuple and its two numbers."""

    def __init__(self, time: float, task: int) -> None:
        self.time = time
        self.task = task

    def __lt__(self, other: _Deadline) -> bool:
        return self.time < other.time or (self.time == other.time and self.task < other.task)


class Transitioner:
    def __init__(self, backlog: Backlog, validator: Validator, hosts: Hosts, rules: Rules) -> None:
        self.backlog = backlog
        self.validator = validator
        self.hosts = hosts
        self.live: Numbered[LiveTask] = Numbered()
        self.newest_task = 0
        self.new_clients: list[tuple[str, str]] = []
        """Each with its platform."""
        self.reported: dict[int, int] = {}
        """A bit for each task that a request has reported, in words of 32, so that a repeat is known."""
        self.changed_words: list[int] = []
        self._one_per_user: bool = rules.one_per_user
        self._untie_on_time_out: bool = rules.untie_on_time_out
        self._retries_apart: bool = rules.reliable is not None
        self._by_platform: dict[str, list[str]] = {}
        """The clients that have asked and have the memory for a task."""
        self._by_client: dict[str, LiveTask | list[LiveTask]] = {}
        """Their live tasks. Most have none or one, and for those no list of their own."""
        self._deadlines: list[_Deadline] = []
        self._next_deadline = math.inf

    def next_time_out(self) -> float:
        return self._next_deadline + 2 * TOLERANCE_S

    def pop_overdue(self, now: float) -> LiveTask | None:
        """The next live task that is past its deadline. One exactly at its deadline is not."""
        while self._next_deadline + TOLERANCE_S < now:
            task = self.live.get(heapq.heappop(self._deadlines).task)
            self._next_deadline = self._deadlines[0].time if self._deadlines else math.inf
            if task is not None and task.deadline < now:
                return task
        return None

    def note_client(self, client: str, platform: str) -> None:
        if client not in self._by_client:
            self._by_client[client] = _NO_TASKS
            self._by_platform.setdefault(platform, []).append(client)
            self.new_clients.append((client, platform))

    def tasks_of(self, client: str) -> list[LiveTask]:
        tasks = self._by_client.get(client, _NO_TASKS)
        return [tasks] if isinstance(tasks, LiveTask) else tasks

    def lost_tasks(self, client: str, newest_task: int) -> list[LiveTask]:
        """The client's live tasks that never reached it."""
        tasks = self.tasks_of(client)
        if not tasks or tasks[-1].number <= newest_task:
            return []
        return [task for task in tasks if task.number > newest_task]

    def is_first_report(self, task: int) -> bool:
        word, bit = task >> 5, 1 << (task & 31)
        bits = self.reported.get(word, 0)
        if bits & bit:
            return False
        self.reported[word] = bits | bit
        self.changed_words.append(word)
        return True

    def create_task(self, unit: Unit, client: str, platform: str, user: str, now: float, deadline: float) -> LiveTask:
        self.newest_task += 1
        task = LiveTask(self.newest_task, unit, client, now, deadline)
        if not unit.tasks_sent():
            unit.first_sent = now
        if unit.app.homogeneous:
            unit.own_details().platform = platform
        self.validator.task_sent(unit, client)
        unit.clients += (client,)
        if user:
            unit.own_details().users += (user,)
        if unit.details.returned:
            unit.own_details().returned = tuple([one for one in unit.details.returned if one != (user or client)])
        if unit.details.retries:
            unit.own_details().retries -= 1
        self.track(task)
        self._update(unit, unit.lacks(), False)
        return task

    def add_answer(self, unit: Unit, answer: Answer) -> tuple[Answer, ...]:
        """Returns the answers that get their verdict."""
        lacked, was_open = unit.lacks(), not unit.done
        self._remove(unit, answer.task)
        judged: tuple[Answer, ...] = () if unit.details.failed else self.validator.add_answer(unit, answer)
        app, answers = unit.app, len(unit.answers)
        if (
            not unit.done
            and answers >= app.quorum
            and unit.is_over(answers, app.max_success_tasks, app.successes_per_replica)
        ):
            unit.own_details().failed = "successes"
        self._update(unit, lacked, was_open)
        return judged

    def abandon(self, task: LiveTask, outcome: str) -> None:
        """Gives up a task that has timed out, or has been reported without an answer, perhaps after timing out."""
        unit = task.unit
        lacked, was_open = unit.lacks(), not unit.done
        self._remove(unit, task.number)
        self.validator.task_lost(unit, task.client, outcome != CANCELLED)
        if outcome == TIMED_OUT:
            if self.hosts.kept:
                unit.own_details().overdue += (task,)
        elif outcome != CANCELLED:
            unit.own_details().errors += 1
            if was_open and unit.is_over(unit.details.errors, unit.app.max_error_tasks, unit.app.errors_per_replica):
                unit.own_details().failed = "errors"
        tied = unit.details.platform != ANY_PLATFORM
        if tied and not (unit.live or unit.answers) and (self._untie_on_time_out or not unit.details.overdue):
            unit.own_details().platform = ANY_PLATFORM
        self._update(unit, lacked, was_open)

    def stranded(self) -> list[Unit]:
        """The open units that no known host can get: each one that suits the unit has had it, or its user has."""
        idle = [unit for unit in self.backlog.units.values() if not (unit.done or unit.tasks_live())]
        takers = self._takers() if idle else {}
        stranded = [
            unit
            for unit in idle
            if unit.clients
            and not unit.details.returned
            and takers[unit.app.index, unit.details.platform]
            <= {*unit.clients, *[f"user {user}" for user in unit.details.users]}
        ]
        return sorted(stranded, key=lambda unit: unit.added_order)

    def track(self, task: LiveTask) -> None:
        """Makes a task live. Tasks must come in the order of their numbers."""
        task.unit.live += (task,)
        self.live.put(task.number, task)
        tasks = self.tasks_of(task.client)
        if tasks:
            tasks.append(task)
        self._by_client[task.client] = tasks if tasks else task
        if len(self._deadlines) > 2 * len(self.live) + 64:  # Mostly reported tasks, whose deadlines are far off.
            self._deadlines = sorted([_Deadline(live.deadline, live.number) for live in self.live.values()])
        else:
            heapq.heappush(self._deadlines, _Deadline(task.deadline, task.number))
        self._next_deadline = self._deadlines[0].time

    def hold(self, task: LiveTask) -> None:
        """For a task whose answer is on its way to the validator: its unit still counts it, but its host does not."""
        self._remove(task.unit, task.number)
        task.client, task.deadline = "", math.inf
        self.track(task)

    def _takers(self) -> dict[tuple[int, str], set[str]]:
        """The known clients, or their users, by application and platform."""
        takers: dict[tuple[int, str], set[str]] = defaultdict(set)
        for platform, clients in self._by_platform.items():
            for client in clients:
                host = self.hosts.by_name.get(client)
                taker = f"user {host.user}" if host is not None and host.user and self._one_per_user else client
                for app in [0] if host is None else list(host.apps):
                    takers[app, platform].add(taker)
                    takers[app, ANY_PLATFORM].add(taker)
        return takers

    def _update(self, unit: Unit, lacked: int, was_open: bool) -> None:
        """After a change, before which it lacked so many tasks: ends the unit, or queues it for those that it lacks."""
        if was_open:
            if not unit.done and unit.tasks_live() < int(unit.need) and not unit.may_have_task():
                unit.own_details().failed = unit.details.failed or "tasks"
            if unit.details.failed:
                unit.done = True
            if unit.done:
                self.backlog.complete(unit)
        if self._retries_apart:
            lacks = unit.lacks()
            retries = max(0, min(lacks, unit.details.retries + max(0, lacks - lacked)))
            if retries != unit.details.retries:
                unit.own_details().retries = retries
        self.backlog.requeue(unit)

    def _remove(self, unit: Unit, number: int) -> None:
        task = self.live.pop(number)
        if task is None:
            if unit.details.overdue:
                unit.own_details().overdue = tuple([late for late in unit.details.overdue if late.number != number])
            return
        unit.live = tuple([other for other in unit.live if other is not task])
        if task.cancelled:
            unit.own_details().cancelled -= 1
        tasks = self.tasks_of(task.client)
        tasks.remove(task)
        if len(tasks) < 2:
            self._by_client[task.client] = tasks[0] if tasks else _NO_TASKS
