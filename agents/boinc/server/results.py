# Compiled with mypyc.
"""Takes results and time-outs, and passes each on: to its unit, its host's record, the output and a server policy."""

from __future__ import annotations

from typing import Any

from gridloom.agents.boinc.messages import ABORTED, CANCELLED, SUCCESS, Result
from gridloom.agents.boinc.project_settings import Rules
from gridloom.agents.boinc.server.records import Records
from gridloom.agents.boinc.server.transitioner import TIMED_OUT, Transitioner
from gridloom.agents.boinc.server.units import ANY_PLATFORM, Answer, LiveTask, Unit
from gridloom.agents.boinc.settings import NO_LIMIT


class Results:
    def __init__(self, transitioner: Transitioner, records: Records, rules: Rules, repeats: bool) -> None:
        """With `repeats`, a host may have had several tasks of a unit."""
        self.listener: Any = None
        """The `PolicyRunner`, if the project has a server policy."""
        self._transitioner = transitioner
        self._hosts = transitioner.hosts
        self._records = records
        self._cancel_needless: bool = rules.cancel_needless
        self._cancel_started: bool = rules.cancel_started
        self._repeat_aborted: bool = rules.repeat_aborted
        self._late_credit: bool = rules.late_credit
        self._one_per_user: bool = rules.one_per_user
        self._repeats = repeats

    def take(self, now: float, client: str, result: Result) -> None:
        number: int = result.task
        status: str = result.status
        self._records.count(now, "reports", 1)
        task = self._transitioner.live.get(number)
        on_time = task is not None
        unit = self._transitioner.backlog.units.get(result.unit) if task is None else task.unit
        if task is None and unit is not None:
            task = next((late for late in unit.details.overdue if late.number == number), None)
        if self._hosts.kept:
            host = self._hosts.edit(client)
            host.cancels.pop(number, None)
            if status == SUCCESS:
                self._hosts.task_succeeded(host, task)
        if unit is None:
            return
        was_open = not unit.done
        sender = self._user_of(client) if self._repeats else ""
        if status == SUCCESS and self._repeats and sender in unit.details.answered:
            status = CANCELLED
        if status == ABORTED and self._repeat_aborted and task is not None and not on_time:
            unit.own_details().returned += (self._user_of(client),)
            status = CANCELLED
        if status != SUCCESS:
            if task is not None:
                self._lose(now, task, status, on_time)
        elif on_time or self._counts_late(unit, number, task):
            if self._repeats:
                unit.own_details().answered += (sender,)
            self._answer(now, unit, task, Answer(number, client, result.answer, on_time), result)
        if was_open and unit.done:
            self._unit_ended(now, unit)
        if self.listener is not None and task is not None:
            self.listener.reported(task, status, on_time, result.elapsed_s, was_open and unit.done)

    def time_out(self, now: float, task: LiveTask) -> None:
        unit = task.unit
        was_open = not unit.done
        self._lose(now, task, TIMED_OUT, True)
        if was_open and unit.done:
            self._unit_ended(now, unit)
        if self.listener is not None:
            self.listener.timed_out(task, was_open and unit.done)

    def cancel(self, now: float, task: LiveTask, started: bool) -> None:
        """The replies to its host will name it. With `started`, the host gives it up even if it has started."""
        cancels = self._hosts.edit(task.client).cancels
        if task.number not in cancels:
            self._records.count(now, "cancels_asked", 1)
        cancels[task.number] = started or cancels.get(task.number, False)
        if self._records.traced:
            self._records.trace("cancel", task, {"started": cancels[task.number]})

    def _user_of(self, client: str) -> str:
        """Of whom only one answer to a unit counts."""
        host = self._hosts.by_name.get(client) if self._one_per_user else None
        return host.user if host is not None and host.user else client

    def _counts_late(self, unit: Unit, number: int, task: LiveTask | None) -> bool:
        """A late answer counts once if its unit is open. For credit, it is also judged after that."""
        if unit.done:
            return self._late_credit and task is not None and not unit.details.failed
        return not any(answer.task == number for answer in unit.answers)

    def _answer(self, now: float, unit: Unit, task: LiveTask | None, answer: Answer, result: Result) -> None:
        was_open, kept = not unit.done, self._hosts.kept
        if task is not None and kept:
            elapsed_s: float = result.elapsed_s
            answer.version, answer.turnaround_s = task.version, max(0.0, now - task.sent)
            answer.scale = task.scale * elapsed_s / task.run_s if task.run_s > 0 else 0.0
            self._hosts.answer_reported(unit.app, answer)
        judged = self._transitioner.add_answer(unit, answer)
        self._records.answer(now, unit, task if answer.on_time else None, answer, was_open)
        self._records.verdicts(unit, answer, judged, was_open)
        if kept:
            for one in judged:
                self._hosts.answer_judged(unit.app, one, one.value == unit.canonical)

    def _lose(self, now: float, task: LiveTask, outcome: str, live: bool) -> None:
        unit, records = task.unit, self._records
        if live:
            records.lost(task, outcome, task.deadline if outcome == TIMED_OUT else now)
        tied = unit.details.platform != ANY_PLATFORM
        self._transitioner.abandon(task, outcome)
        if tied and unit.details.platform == ANY_PLATFORM and not unit.done and records.traced:
            records.trace("untie", task, {})
        if self._hosts.kept and outcome != CANCELLED:
            quota = self._hosts.task_lost(task, outcome == TIMED_OUT)
            if quota != NO_LIMIT and records.traced:
                records.trace("cut_quota", task, {"quota": quota})

    def _unit_ended(self, now: float, unit: Unit) -> None:
        if unit.details.failed:
            self._records.unit_failed(unit)
        if self._cancel_needless:
            for task in unit.live:
                if task.client:
                    self.cancel(now, task, self._cancel_started)
            for task in unit.details.overdue:
                self.cancel(now, task, self._cancel_started)
