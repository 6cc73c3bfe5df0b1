"""A node's side of `gridloom ctl`. `deploy/launcher/steering.py` says how a change comes to take effect."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.deploy import control
from gridloom.deploy.node.inspection import Follower, answer
from gridloom.deploy.node.pacer import Pacer
from gridloom.deploy.node.sync import Synchroniser, lookahead
from gridloom.kernel.hosts.injection import Injector
from gridloom.model.errors import InputError
from gridloom.protocol.plan import Plan


class NodeSteering:
    def __init__(
        self,
        setup: control.Prepare,
        injector: Injector,
        pacer: Pacer,
        sync: Synchroniser | None,
        plan_of: Callable[[str], Plan],
    ) -> None:
        self._node_of_host = setup.node_of_host
        self._injector, self._pacer, self._sync, self._plan_of = injector, pacer, sync, plan_of
        self._follower = Follower(injector, setup.options.trace)
        self._followed: list[int] = []
        self._serial, self._answer = 0, b""

    def obey(self, command: control.Steer | control.Revise | control.Query) -> None:
        self._serial = command.serial
        if isinstance(command, control.Query):
            self._answer = answer(self._injector, command.address)
        elif isinstance(command, control.Revise):
            self._revise(command)
        else:
            self._pacer.steer(command.origin, command.speedup, command.hold_s)
            if command.followed != self._followed:
                self._followed = command.followed
                self._follower.follow(self._followed)

    def fill_in(self, status: control.Status) -> control.Status:
        status.serial, status.answer, status.followed = self._serial, self._answer, self._follower.take_lines()
        self._answer = b""
        return status

    def _revise(self, revise: control.Revise) -> None:
        plan = self._plan_of(revise.scenario)
        check_placements(plan, revise.placements_hash)
        added = revise.node_of_host[len(self._node_of_host) :]
        self._node_of_host += added  # The engine has the same list.
        self._injector.revise(plan)
        if added:
            self._follower.follow(self._followed)
        self._pacer.end_at(plan.horizon_s)
        self._pacer.woken_at(revise.at_s)
        if self._sync is not None:
            self._sync.revise(revise.serial, revise.at_s, lookahead(plan))
        self._pacer.wake()


def check_placements(plan: Plan, launchers_hash: str) -> None:
    if control.placements_hash(plan) != launchers_hash:
        remedy = "In a system's placements(), draw only from random.Random(self.context.seed), and sort sets."
        raise InputError("it placed the agents on other hosts than the launcher did", remedy)
