"""Starts the nodes of a live run, gives them a common start, brings back those that are lost, and finds the end."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.deploy import control
from gridloom.deploy.incidents import Incidents
from gridloom.deploy.journal import News
from gridloom.deploy.machines import orders
from gridloom.deploy.machines.check import Verdict
from gridloom.deploy.machines.crew import Crew
from gridloom.deploy.machines.link import Link, Lost, Ready
from gridloom.deploy.member import Member
from gridloom.deploy.skew import LAG_WARNING_WALL_S, pooled, skew_warnings, wire_warnings
from gridloom.model.units import format_time
from gridloom.protocol.plan import Options, Plan
from gridloom.protocol.results import Absence, Ending, Failure, Vitals, Watcher

HUNG_S = 60.0
"""In a fleet, a node that says nothing for so long while the run is on is killed, and started again."""

_POLL_S = 0.05
_POLLS_A_SECOND = 1000
_ROUND_S = 0.5
_HEAD_START_S = 0.05
_GRACE_S = 10.0


@dataclass(frozen=True)
class Launch:
    crew: Crew
    verdicts: Sequence[Verdict]
    homes: list[int]
    """The node of each host."""
    seats: Sequence[int]
    """The machine of each node."""
    conditions: control.Conditions
    scenario: Callable[[Link], str]
    options: Options
    stores: Path


def launch(job: Launch, plan: Plan, watcher: Watcher) -> Ending:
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
    def __init__(self, job: Launch, plan: Plan, watcher: Watcher) -> None:
        self.ending = Ending([])
        self._job = job
        self._plan = plan
        self._watcher = watcher
        self._speedup = job.conditions.speedup
        links = job.crew.links
        self._members = [Member(node, job.crew, links[seat], plan) for node, seat in enumerate(job.seats)]
        self._addresses = {verdict.link: verdict.facts.address for verdict in job.verdicts if verdict.facts}
        """Of the machines that are there."""
        self._incidents = Incidents()
        self._origin = math.inf
        self._now_s = self._busy_until_s = 0.0
        self._finished: set[str] = set()
        self._stopping = False

    def play(self) -> None:
        self._job.crew.keep_stores_in(self._job.stores.absolute())
        for member in self._members:
            self._spawn(member)
        while any(member.state != "connected" for member in self._members):
            self._attend(_POLL_S)
        slowest_s = max(member.link.reading.round_trip_s for member in self._members)
        self._origin = time.perf_counter() + _HEAD_START_S + slowest_s + len(self._members) / _POLLS_A_SECOND
        for member in self._members:
            member.link.persistent = self._job.conditions.fleet
            member.state = "up"
            member.order(control.Start(member.origin(self._origin)))
        self.stop(self._await_end())

    def stop(self, end_s: float | None) -> None:
        """A run that is cut short gives its nodes only so long to report."""
        self._stopping = True
        for member in self._members:
            if member.state == "up" or member.outage is None:
                member.order(control.Stop(end_s, member.link.machine.way != "local"))
            else:
                member.state = "down"
        deadline = time.monotonic() + _GRACE_S
        while any(member.state not in ("down", "done") for member in self._members):
            if end_s is None and time.monotonic() > deadline:
                break
            self._next_event(_POLL_S)
            if end_s is not None:
                self._kill_the_hung()
                if not self._watcher.carry_on(self._now_s):
                    self.ending.interrupted = True
                    end_s = None

    def conclude(self) -> Ending:
        ending, job, members = self.ending, self._job, self._members
        end_s = max((member.report.end_s for member in members if member.report), default=self._now_s)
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
        agents = sum(len(placement.hosts) for placement in self._plan.placements)
        ending.warnings += self._incidents.warnings() + skew_warnings(skew, self._speedup, agents * end_s)
        ending.warnings += wire_warnings(skew, job.conditions.shaping)
        if job.conditions.fleet:
            ending.fleet, ending.doubt = self._incidents.summary() | {"refused": skew.refused}, self._incidents.doubt
        return ending

    def _await_end(self) -> float:
        """The run is over when two polls in a row find every node settled, and none has had a message in between."""
        previous = None
        warned = False
        for number in range(2**62):
            began = time.monotonic()
            statuses = self._poll(number)
            up = [member for member in self._members if member.state == "up"]
            known = [member.status for member in up if member.status]
            self._now_s = min((status.reached_s for status in known), default=self._wall_s())
            counts = [(member.life, member.status and member.status.received) for member in self._members]
            quiet = len(statuses) == len(up) and all(status.settled for status in statuses) and not self._awaited()
            if quiet and counts == previous:
                if not up and not self._over():
                    self.ending.failure = Failure("every node is down, and none has returned.", self._now_s)
                    raise _Abort
                ran_out = self._plan.duration_s is not None and not all(status.idle for status in statuses)
                return self._plan.horizon_s if ran_out else max((s.now_s for s in statuses), default=self._now_s)
            previous = counts if quiet else None
            if not warned and any(status.lag_s > LAG_WARNING_WALL_S * self._speedup for status in statuses):
                warned = True
                self._watcher.warn([f"a node is behind the clock at model time {format_time(self._now_s)}."])
            self._kill_the_hung()
            for member in self._members:
                if member.state == "down" and member.link in self._addresses and began >= member.due:
                    self._spawn(member)
            pause_s = 0.0 if quiet else max(_POLL_S, len(up) / _POLLS_A_SECOND)
            while (left := began + pause_s - time.monotonic()) > 0:
                self._attend(left)
        raise AssertionError

    def _poll(self, number: int) -> list[control.Status]:
        """The answers to this poll. A node that is slow to give one holds up no other."""
        asked = [member for member in self._members if member.state == "up" and member.asked_round is None]
        for member in asked:
            member.asked_round = number
            times = member.origin(self._origin), self._busy_until_s
            member.order(control.Poll(*times, sorted(self._finished), member.account.heard))
        deadline = time.monotonic() + _ROUND_S
        while any(member.asked_round is not None for member in asked) and time.monotonic() < deadline:
            self._attend(_POLL_S)
        return [member.status for member in asked if member.status and member.answered_round == number]

    def _awaited(self) -> bool:
        since = time.monotonic() - self._job.crew.fleet.patience_s
        return any(member.state != "up" and member.fell > since for member in self._members)

    def _over(self) -> bool:
        systems = {placement.system for placement in self._plan.placements}
        return systems <= self._finished or self._wall_s() >= self._plan.horizon_s

    def _wall_s(self) -> float:
        return min(max(0.0, time.perf_counter() - self._origin) * self._speedup, self._plan.horizon_s)

    def _attend(self, timeout: float) -> None:
        self._next_event(timeout)
        self.ending.interrupted = not self._watcher.carry_on(self._now_s)
        if self.ending.interrupted or self.ending.failure or any(member.report for member in self._members):
            raise _Abort

    def _next_event(self, timeout: float) -> None:
        link, event = self._job.crew.next_event(timeout) or (None, None)
        if isinstance(event, Ready) and link is not None:
            self._addresses[link] = event.facts.address
        elif isinstance(event, Lost) and link is not None:
            self._addresses.pop(link, None)
            for member in self._members:
                if member.link is link:
                    self._lose(member, f"its machine dropped out: {event.error.problem}")
                    member.due = 0.0
        elif isinstance(event, orders.Relay | orders.Exited) and 0 <= event.node < len(self._members):
            member = self._members[event.node]
            if (member.link, member.life) != (link, event.life) or member.state in ("down", "done"):
                return
            if isinstance(event, orders.Exited):
                self._lose(member, _exit_text(event.status))
                return
            try:
                notices = list(member.notices(event.data))
            except ValueError as error:
                self._lose(member, f"it sent what is not a record: {error}")
                return
            for notice in notices:
                self._hear(member, notice)

    def _hear(self, member: Member, notice: Any) -> None:
        if isinstance(notice, News):
            self._finished.update(notice.finished)
            for output in member.account.hear(notice):
                self._watcher.take(output)
        elif isinstance(notice, control.Status):
            self._hear_status(member, notice)
        elif isinstance(notice, control.Listening):
            member.port = notice.port
            member.judge_store(notice)
            if self._origin < math.inf or all(other.port is not None for other in self._members):
                self._send_roster()
        elif isinstance(notice, control.Connected) and member.outage is not None:
            self._restart(member)
        elif isinstance(notice, control.Connected):
            member.state = "connected"
            for peer in notice.missing[:1]:
                other = self._members[peer]
                self._fail(member, f"cannot reach node {peer} on {other.link.name}, port {other.port}. Check `ports`")
        elif isinstance(notice, control.StorePart):
            member.keep_store(self._job.stores, notice.data)
        elif isinstance(notice, control.Farewell):
            member.state, member.report, member.account.usages[-1] = "done", notice.report, notice.usage
        elif self._origin < math.inf:
            self._lose(member, notice.text.rstrip("."))
        else:
            member.state = "down"
            self._fail(member, f"could not start: {notice.text.rstrip('.')}")

    def _hear_status(self, member: Member, status: control.Status) -> None:
        member.answered_round = -1 if member.asked_round is None else member.asked_round
        member.status, member.asked_round, member.account.usages[-1] = status, None, status.usage
        self._busy_until_s = max(self._busy_until_s, status.now_s if status.idle else status.reached_s)
        for cut in status.cuts:
            other = self._members[cut.peer]
            if other.life == cut.life and other.state == "up":
                self._incidents.note_cut(member.node, member.life, [member.link.name, other.link.name], cut)
        if vitals := member.vitals(status, self._speedup):
            self._watcher.take(vitals)

    def _spawn(self, member: Member) -> None:
        job = self._job
        member.spawn()
        setup = job.homes, job.conditions, job.scenario(member.link), job.options, member.account.heard
        member.order(control.Prepare(member.node, member.life, *setup))

    def _restart(self, member: Member) -> None:
        account, outage = member.account, member.outage
        assert outage is not None
        back_s = math.inf if self._over() else self._wall_s() + _HEAD_START_S * self._speedup
        account.close_life(back_s)
        outage.until_s = back_s if back_s <= self._plan.horizon_s else None
        member.state, member.outage = "up", None
        past = sorted(self._finished), account.absences, account.skipped_starts
        member.order(control.Start(member.origin(self._origin), *past))
        self._watcher.take(Absence(member.node, back_s))
        self._watcher.warn([f"node {member.node} on {member.link.name} is back at {format_time(self._wall_s())}."])

    def _send_roster(self) -> None:
        peers = [
            None
            if m.port is None or m.link not in self._addresses
            else control.Peer(self._addresses[m.link], m.port, m.life)
            for m in self._members
        ]
        for member in self._members:
            if member.port is not None:
                member.order(control.Roster(peers))

    def _kill_the_hung(self) -> None:
        for member in self._members if self._job.conditions.fleet else ():
            limit_s = HUNG_S if member.state == "up" else 10 * HUNG_S
            if time.monotonic() - member.spoke > limit_s:
                self._lose(member, f"it said nothing for {limit_s:g} s")

    def _lose(self, member: Member, cause: str) -> None:
        if member.state in ("down", "done"):
            return
        if not self._job.conditions.fleet or self._origin == math.inf:
            member.state = "down"
            self._fail(member, f"ended unexpectedly: {cause}")
            return
        if outage := member.fall(cause):
            self._incidents.outages.append(outage)
            self._watcher.warn([f"node {member.node} on {member.link.name} is down: {cause}."])
        self._incidents.forget_cuts(member.node)
        self._watcher.take(Absence(member.node, math.inf))
        self._watcher.take(Vitals(member.node, member.link.name, up=False))
        if not self._stopping:
            self._send_roster()

    def _fail(self, member: Member, text: str) -> None:
        where = f" on {member.link.name}" if self._job.conditions.fleet else ""
        self.ending.failure = self.ending.failure or Failure(f"node {member.node}{where} {text}.", self._now_s)


def _exit_text(status: int) -> str:
    if -status in set(signal.Signals):
        return f"its process was ended by {signal.Signals(-status).name}"
    return f"its process ended with status {status}"
