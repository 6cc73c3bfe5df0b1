"""The launcher's view of one node, through all its lives."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from gridloom.deploy import control
from gridloom.deploy.launcher.incidents import Outage
from gridloom.deploy.launcher.node_totals import SKIPPED_STARTS, Account
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Link
from gridloom.deploy.machines.pool import Crew
from gridloom.protocol.output import NodeHealth, NodeReport
from gridloom.protocol.plan import Plan

_STEADY_S = 30.0
_LONGEST_PAUSE_S = 30.0
_VITALS_S = 1.0


class Member:
    def __init__(self, node: int, crew: Crew, link: Link, plan: Plan) -> None:
        self.node = node
        self.link = link
        self.account = Account(node, plan)
        self.state: Literal["down", "starting", "connected", "up", "done"] = "down"
        self.life = -1
        self.port: int | None = None
        self.status: control.Status | None = None
        self.report: NodeReport | None = None
        self.outage: Outage | None = None
        self.asked_round: int | None = None
        """The poll that it has yet to answer."""
        self.answered_round = -1
        self.spoke = self.fell = self._born = time.monotonic()
        self.due = 0.0
        """When to start its next process."""
        self._crew = crew
        self._records = control.Records(control.Notice)
        self._pause_s = 0.0
        self._measured = (-math.inf, 0.0)
        self._lag_s = 0.0

    def spawn(self, stores: Path) -> None:
        self.life += 1
        self.state = "starting"
        self.spoke = self._born = time.monotonic()
        self._records = control.Records(control.Notice)
        self._crew.send(self.link, messages.Spawn(self.node, self.life, str(stores.absolute())))

    def order(self, order: control.Order) -> None:
        data = control.framed(order)
        for first in range(0, len(data), messages.PIECE_BYTES):
            self._crew.send(self.link, messages.Relay(self.node, self.life, data[first : first + messages.PIECE_BYTES]))

    def notices(self, data: bytes) -> Iterator[Any]:
        self.spoke = time.monotonic()
        return self._records.feed(data)

    def origin(self, own: float) -> float:
        """The launcher's origin of model time, on this node's clock."""
        return own + self.link.reading.counter_offset_s

    def fall(self, cause: str) -> Outage | None:
        """Ends its process. Returns the outage, if this begins one. A node that keeps dying is started less often."""
        self._crew.send(self.link, messages.Kill(self.node, self.life))
        now = time.monotonic()
        steady = self.state == "up" and now - self._born > _STEADY_S
        self.due = now + (0.0 if steady else self._pause_s)
        self._pause_s = 0.5 if steady else min(2 * self._pause_s + 0.5, _LONGEST_PAUSE_S)
        self.state, self.port, self.status, self.asked_round = "down", None, None, None
        self._measured = (-math.inf, 0.0)
        self.account.usages.append(control.Usage())
        if self.outage is not None:
            return None
        self.fell = now
        self.outage = Outage(self.link.name, self.node, cause, self.account.died_s)
        return self.outage

    def judge_store(self, listening: control.Listening) -> None:
        """A machine that lost its power may also have lost its last commits, unnoticed."""
        outage, account = self.outage, self.account
        if outage is not None and outage.store in ("unreached", "intact"):
            restarted = listening.uptime_s < time.monotonic() - self.fell + 2 * messages.LEASE_S
            outage.store = "lost" if listening.found < account.heard else "doubtful" if restarted else "intact"
            outage.from_s = account.died_s
            account.skipped_starts += 0 if outage.store == "intact" else SKIPPED_STARTS

    def vitals(self, status: control.Status, speedup: float) -> NodeHealth | None:
        """About once a second."""
        self._lag_s = max(self._lag_s, status.lag_s)
        now, (then, cpu_s) = time.monotonic(), self._measured
        if now - then < _VITALS_S:
            return None
        usage, lag_s = status.usage, self._lag_s / speedup
        self._measured, self._lag_s = (now, usage.cpu_s), 0.0
        figures = (usage.cpu_s - cpu_s) / (now - then), usage.memory_bytes, lag_s, status.unsent_bytes
        return NodeHealth(self.node, self.link.name, True, *figures, sum(cut.until_s is None for cut in status.cuts))

    def keep_store(self, folder: Path, data: bytes) -> None:
        folder.mkdir(exist_ok=True)
        with (folder / f"node-{self.node}.sqlite").open("ab") as file:
            file.write(data)
