"""Starts the nodes of a live run, gives them a common start, and finds the run's end."""

from __future__ import annotations

import itertools
import time

from gridloom.deploy import control
from gridloom.deploy.launcher.cluster import HEAD_START_S, Company, Launch
from gridloom.deploy.launcher.lag import LAG_LIMIT_WALL_S, Skew, came_late, fell_behind, pooled, wire_warnings
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd, RunListener
from gridloom.protocol.plan import Plan

_POLL_S = 0.05
_POLLS_A_SECOND = 1000
_ROUND_S = 0.5
_GRACE_S = 10.0
STANDSTILL_S = 900.0
"""The wall seconds for which the clock of a run may stand still. A hung node is found sooner."""


def launch(job: Launch, plan: Plan, watcher: RunListener) -> RunEnd:
    launcher = _Launcher(job, plan, watcher)
    try:
        try:
            launcher.play()
        except _Abort:
            launcher.stop(None)
    except KeyboardInterrupt:
        launcher.ending.interrupted = True
    return launcher.conclude()


class _Abort(Exception):
    """The run cannot go on: the user said so, or a node failed."""


class _Launcher:
    def __init__(self, job: Launch, plan: Plan, watcher: RunListener) -> None:
        self.ending = RunEnd([])
        self._job = job
        self._plan = plan
        self._watcher = watcher
        self._speedup = job.conditions.speedup
        self._company = Company(job, plan, watcher)
        self._members = self._company.members
        self._wall_s: float | None = None
        """From model time 0 until the run was found to be over."""

    def play(self) -> None:
        self._company.spawn_those_due()
        while any(member.state != "connected" for member in self._members):
            self._attend(_POLL_S)
            self._company.kill_the_hung()
        slowest_s = max(member.link.reading.round_trip_s for member in self._members)
        self._company.origin = time.perf_counter() + HEAD_START_S + slowest_s + len(self._members) / _POLLS_A_SECOND
        for member in self._members:
            member.link.persistent = self._job.conditions.fleet
            member.state, member.spoke = "up", time.monotonic()
            member.order(control.Start(member.origin(self._company.origin)))
        end_s = self._await_end()
        self._wall_s = time.perf_counter() - self._company.origin
        self.stop(end_s)

    def stop(self, end_s: float | None) -> None:
        """A run that is cut short gives its nodes only so long to report."""
        self._company.stopping = True
        for member in self._members:
            if member.state == "up" or member.outage is None:
                member.order(control.Stop(end_s, member.link.machine.way != "local"))
            else:
                member.state = "down"
        deadline = time.monotonic() + _GRACE_S
        while any(member.state not in ("down", "done") for member in self._members):
            if end_s is None and time.monotonic() > deadline:
                break
            self._company.next_event(_POLL_S)
            if end_s is not None:
                self._company.kill_the_hung()
                if not self._watcher.carry_on(self._company.now_s):
                    self.ending.interrupted = True
                    end_s = None

    def conclude(self) -> RunEnd:
        ending, job, members, incidents = self.ending, self._job, self._members, self._company.incidents
        ending.failure = self._company.failure
        end_s = max((member.report.end_s for member in members if member.report), default=self._company.now_s)
        for member in members:
            if member.report is not None:
                ending.reports.append(member.account.whole(member.report))
            elif member.outage is not None:
                ending.reports.append(member.account.stand_in(job.homes, end_s))
        usages = [usage for member in members for usage in member.account.usages]
        skew = pooled([usage.skew for usage in usages])
        ending.timing = {
            "max_lag_s": skew.max_lag_s,
            "late_s": skew.late_s,
            "cpu_s": sum(usage.cpu_s for usage in usages),
            "peak_mb": sum(max(usage.peak_mb for usage in member.account.usages) for member in members),
        }
        wall_s = self._wall_s or time.perf_counter() - self._company.origin
        if end_s > 0 and wall_s > 0:
            ending.speedup = min(self._speedup, end_s / wall_s)
        ending.warnings += incidents.warnings() + wire_warnings(skew, job.conditions.shaping)
        if ending.failure is None and (text := self._spoilt(skew, end_s)):
            ending.failure = Failure(text, end_s)
        if job.conditions.fleet:
            ending.fleet, ending.doubt = incidents.summary() | {"refused": skew.refused}, incidents.doubt
        return ending

    def _spoilt(self, skew: Skew, end_s: float) -> str:
        """Why the figures are not those of the scenario, if they are not."""
        incidents = self._company.incidents
        if not self.ending.interrupted and (text := incidents.lost_for_good()):
            return text
        if self._job.conditions.real_time and (text := fell_behind(skew, self._speedup, end_s)):
            return text
        agents = sum(len(placement.hosts) for placement in self._plan.placements)
        return "" if incidents.happened else came_late(skew, agents * end_s)

    def _await_end(self) -> float:
        """The run is over when two polls in a row find every node settled, and none has had a message in between."""
        company = self._company
        previous = None
        moved = time.monotonic()
        warned = not self._job.conditions.real_time
        rounds = itertools.count()
        while True:
            began = time.monotonic()
            statuses = self._poll(next(rounds))
            up = [member for member in self._members if member.state == "up"]
            known = [member.status for member in up if member.status]
            now_s = min((status.reached_s for status in known), default=company.wall_s())
            if now_s != company.now_s:
                company.now_s, moved = now_s, began
            elif began - moved > STANDSTILL_S:
                company.failure = Failure(f"its clock has stood still for {format_time(STANDSTILL_S)}.", now_s)
                raise _Abort
            counts = [(member.life, member.status and member.status.received) for member in self._members]
            quiet = len(statuses) == len(up) and all(status.settled for status in statuses) and not self._awaited()
            if quiet and counts == previous:
                if not up and not company.over():
                    company.failure = Failure("every node is down, and none has returned.", company.now_s)
                    raise _Abort
                ran_out = self._plan.duration_s is not None and not all(status.idle for status in statuses)
                return self._plan.horizon_s if ran_out else max((s.now_s for s in statuses), default=company.now_s)
            previous = counts if quiet else None
            if not warned and any(status.lag_s > LAG_LIMIT_WALL_S[0] * self._speedup for status in statuses):
                warned = True
                self._watcher.warn([f"a node is behind the clock at model time {format_time(company.now_s)}."])
            company.kill_the_hung()
            company.spawn_those_due()
            pause_s = 0.0 if quiet else max(_POLL_S, len(up) / _POLLS_A_SECOND)
            while (left := began + pause_s - time.monotonic()) > 0:
                self._attend(left)

    def _poll(self, number: int) -> list[control.Status]:
        """The answers to this poll. A node that is slow to give one holds up no other that has work."""
        company = self._company
        asked = [member for member in self._members if member.state == "up" and member.asked_round is None]
        slow = company.slow_nodes()
        for member in asked:
            member.asked_round = number
            times = member.origin(company.origin), company.delay_s, company.busy_until_s
            member.order(control.Poll(*times, company.finished, member.account.heard, slow))
        settled = all(member.status and member.status.settled for member in asked)
        deadline = time.monotonic() + (_GRACE_S if settled else _ROUND_S)
        while any(member.asked_round is not None for member in asked) and time.monotonic() < deadline:
            self._attend(_POLL_S)
        return [member.status for member in asked if member.status and member.answered_round == number]

    def _awaited(self) -> bool:
        since = time.monotonic() - self._job.crew.fleet.patience_s
        return any(member.state != "up" and member.fell > since for member in self._members)

    def _attend(self, timeout: float) -> None:
        self._company.next_event(timeout)
        self.ending.interrupted = not self._watcher.carry_on(self._company.now_s)
        if self.ending.interrupted or self._company.failure or any(member.report for member in self._members):
            raise _Abort
