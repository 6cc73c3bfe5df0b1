"""The nodes of a run together: it hears what they say, and in a fleet brings back those that are lost."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.deploy import control
from gridloom.deploy.launcher.incidents import Incidents
from gridloom.deploy.launcher.node_handle import Member
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.check import Verdict
from gridloom.deploy.machines.connection import Link, Lost, Ready
from gridloom.deploy.machines.pool import Crew
from gridloom.deploy.node.journal import News
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, NodeDown, NodeHealth, RunListener
from gridloom.protocol.plan import Options, Plan

HUNG_S = 60.0
"""In a fleet, a node that says nothing for so long while the run is on is killed, and started again. Any other node
has ten times as long, as its loss fails the run."""
SLOW_S = 2.0
HEAD_START_S = 0.05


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


class Company:
    def __init__(self, job: Launch, plan: Plan, watcher: RunListener) -> None:
        self.failure: Failure | None = None
        self._job = job
        self._plan = plan
        self._watcher = watcher
        self._speedup = job.conditions.speedup
        links = job.crew.links
        self.members = [Member(node, job.crew, links[seat], plan) for node, seat in enumerate(job.seats)]
        self._addresses = {verdict.link: verdict.facts.address for verdict in job.verdicts if verdict.facts}
        """Of the machines that are there."""
        self.incidents = Incidents()
        self.origin = math.inf
        self.now_s = self.busy_until_s = self.delay_s = 0.0
        self.finished: dict[str, float] = {}
        self.stopping = False

    def spawn_those_due(self) -> None:
        for member in self.members:
            if member.state == "down" and member.link in self._addresses and time.monotonic() >= member.due:
                self._spawn(member)

    def over(self) -> bool:
        systems = {placement.system for placement in self._plan.placements}
        return systems <= self.finished.keys() or self.wall_s() >= self._plan.horizon_s

    def wall_s(self) -> float:
        return min(max(0.0, time.perf_counter() - self.origin - self.delay_s) * self._speedup, self._plan.horizon_s)

    def next_event(self, timeout: float) -> None:
        link, event = self._job.crew.next_event(timeout) or (None, None)
        if isinstance(event, Ready) and link is not None:
            self._addresses[link] = event.facts.address
        elif isinstance(event, Lost) and link is not None:
            self._addresses.pop(link, None)
            for member in self.members:
                if member.link is link:
                    self._lose(member, f"its machine dropped out: {event.error.problem}")
                    member.due = 0.0
        elif isinstance(event, messages.Relay | messages.Exited) and 0 <= event.node < len(self.members):
            member = self.members[event.node]
            if (member.link, member.life) != (link, event.life) or member.state in ("down", "done"):
                return
            if isinstance(event, messages.Exited):
                self._lose(member, _exit_text(event.status))
                return
            try:
                notices = list(member.notices(event.data))
            except ValueError as error:
                self._lose(member, f"it sent what is not a record: {error}")
                return
            for notice in notices:
                self._hear(member, notice)

    def slow_nodes(self) -> list[int]:
        """Those that are busy, hung or out of reach. The run waits for them, until they answer or are lost."""
        since = time.monotonic() - SLOW_S
        return [member.node for member in self.members if member.state == "up" and member.spoke < since]

    def kill_the_hung(self) -> None:
        for member in self.members:
            limit_s = HUNG_S if member.state == "up" and self._job.conditions.fleet else 10 * HUNG_S
            if member.state != "connected" and time.monotonic() - member.spoke > limit_s:
                self._lose(member, f"it said nothing for {limit_s:g} s")

    def _hear(self, member: Member, notice: Any) -> None:
        if isinstance(notice, News):
            self.finished = notice.finished | self.finished
            for output in member.account.hear(notice):
                self._watcher.take(output)
        elif isinstance(notice, control.Status):
            self._hear_status(member, notice)
        elif isinstance(notice, control.Listening):
            member.port = notice.port
            member.judge_store(notice)
            if self.origin < math.inf or all(other.port is not None for other in self.members):
                self._send_roster()
        elif isinstance(notice, control.Connected) and member.outage is not None:
            self._restart(member)
        elif isinstance(notice, control.Connected):
            member.state = "connected"
            for peer in notice.missing[:1]:
                other = self.members[peer]
                self._fail(member, f"cannot reach node {peer} on {other.link.name}, port {other.port}. Check `ports`")
        elif isinstance(notice, control.StorePart):
            member.keep_store(self._job.stores, notice.data)
        elif isinstance(notice, control.Farewell):
            member.state, member.report, member.account.usages[-1] = "done", notice.report, notice.usage
        elif self.origin < math.inf:
            self._lose(member, notice.text.rstrip("."))
        else:
            member.state = "down"
            self._fail(member, f"could not start: {notice.text.rstrip('.')}")

    def _hear_status(self, member: Member, status: control.Status) -> None:
        member.answered_round = -1 if member.asked_round is None else member.asked_round
        member.status, member.asked_round, member.account.usages[-1] = status, None, status.usage
        self.busy_until_s = max(self.busy_until_s, status.now_s if status.idle else status.reached_s)
        self.delay_s = max(self.delay_s, status.delay_s)
        for cut in status.cuts:
            other = self.members[cut.peer]
            if other.life == cut.life and other.state == "up":
                self.incidents.note_cut(member.node, member.life, [member.link.name, other.link.name], cut)
        if vitals := member.vitals(status, self._speedup):
            self._watcher.take(vitals)

    def _spawn(self, member: Member) -> None:
        job = self._job
        member.spawn(job.stores)
        setup = job.homes, job.conditions, job.scenario(member.link), job.options, member.account.heard
        member.order(control.Prepare(member.node, member.life, len(self.members), *setup))

    def _restart(self, member: Member) -> None:
        account, outage = member.account, member.outage
        assert outage is not None
        back_s = math.inf if self.over() else self.wall_s() + HEAD_START_S * self._speedup
        account.close_life(back_s)
        outage.until_s = back_s if back_s <= self._plan.horizon_s else None
        member.state, member.outage = "up", None
        past = self.delay_s, self.finished, account.absences, account.skipped_starts
        member.order(control.Start(member.origin(self.origin), *past))
        self._watcher.take(NodeDown(member.node, back_s))
        self._watcher.warn([f"node {member.node} on {member.link.name} is back at {format_time(self.wall_s())}."])

    def _send_roster(self) -> None:
        peers = [
            None
            if m.port is None or m.link not in self._addresses
            else control.Peer(self._addresses[m.link], m.port, m.life)
            for m in self.members
        ]
        for member in self.members:
            if member.port is not None:
                member.order(control.Roster(peers))

    def _lose(self, member: Member, cause: str) -> None:
        if member.state in ("down", "done"):
            return
        if not self._job.conditions.fleet or self.origin == math.inf:
            member.state = "down"
            self._fail(member, f"ended unexpectedly: {cause}")
            return
        if outage := member.fall(cause):
            self.incidents.outages.append(outage)
            self._watcher.warn([f"node {member.node} on {member.link.name} is down: {cause}."])
        self.incidents.forget_cuts(member.node)
        self._watcher.take(NodeDown(member.node, math.inf))
        self._watcher.take(NodeHealth(member.node, member.link.name, up=False))
        if not self.stopping:
            self._send_roster()

    def _fail(self, member: Member, text: str) -> None:
        where = f" on {member.link.name}" if self._job.conditions.fleet else ""
        self.failure = self.failure or Failure(f"node {member.node}{where} {text}.", self.now_s)


def _exit_text(status: int) -> str:
    if -status in set(signal.Signals):
        return f"its process was ended by {signal.Signals(-status).name}"
    return f"its process ended with status {status}"
