# Compiled with mypyc.
"""Advances the virtual clock step by step, and calls the checks between the steps."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.kernel.checks.checker import Checker
from gridloom.kernel.checks.errors import CheckFailed
from gridloom.kernel.checks.lending import VirtualRunState
from gridloom.kernel.checks.triggers import TriggerCaller
from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.hosts.placement import AgentTable
from gridloom.kernel.hosts.services import NodeServices
from gridloom.model.faults import Fault, healed_at
from gridloom.protocol.plan import Plan


class CheckingStepper:
    """A step is one timed event and all that it makes ready. The first check comes once all hosts have started."""

    def __init__(
        self,
        plan: Plan,
        services: NodeServices,
        agents: AgentTable,
        ended: dict[int, KernelContext],
        inject: Callable[[Fault], None],
    ) -> None:
        self._plan = plan
        self._inject = inject
        self._clock = services.clock
        self._router = services.router
        self._agents = agents
        self._run = VirtualRunState(services.groups, healed_at(plan.faults(), plan.horizon_s), agents, ended)
        self._checker = Checker(plan, self._run)
        self._triggers = [TriggerCaller(trigger, self._run) for trigger in plan.triggers]
        self._written = services.recorder.keep_rows()
        self._worlds = [caller.world for caller in self._checker.invariants]
        self._worlds += [trigger.caller.world for trigger in self._triggers]
        self._rows_only = False
        """Whether all the checks have so far read nothing but rows, so that a step without a row needs none."""

    def advance(self, until: float, budget: int) -> bool:
        """Like `Clock.advance`."""
        clock, router, steps = self._clock, self._router, self._run.steps
        while budget > 0 and clock.failure is None:
            budget -= 1
            ended = router.transfers.ended
            if clock.advance(until, 1):
                return True
            current = clock.current
            if isinstance(current, KernelContext) and router.transfers.ended - ended < 2:
                steps[current.slot.group.name] += 1
            else:  # An outage, or several deliveries in one event.
                self._touch_all()
            if clock.mid_step() or (self._rows_only and not self._written):
                continue
            if self._agents.ticket < 0 and clock.failure is None:
                self._check(False)
                clock.current = current
        return False

    def on_fault(self, fault: Fault) -> None:
        self._run.healed_at = max(self._run.healed_at, healed_at([fault], self._plan.horizon_s))

    def on_fault_shortened(self) -> None:
        self._run.healed_at = healed_at(self._plan.faults(), self._plan.horizon_s)

    def finish(self, complete: bool) -> list[str]:
        """Runs the end checks, if the run has reached its end. Returns warnings."""
        if complete and self._clock.failure is None:
            self._check(True)
        if self._clock.failure is not None:
            return []
        return self._checker.warnings() + [text for trigger in self._triggers for text in trigger.warnings()]

    def _touch_all(self) -> None:
        steps = self._run.steps
        for name in steps:
            steps[name] += 1

    def _check(self, at_end: bool) -> None:
        run = self._run
        run.now = self._clock.now
        self._clock.current = None
        if self._written:
            for buffer, cells in self._written:
                run.tables[buffer.table].add(buffer.all_columns, cells)
            self._written.clear()
        try:
            if at_end:
                self._checker.check_end()
            else:
                self._checker.check_invariants()
                for trigger in self._triggers:
                    occurrence = trigger.poll()
                    if occurrence is not None:
                        self._plan.occurrences.append(occurrence)
                        self._inject(occurrence.fault())
        except CheckFailed as failed:
            self._clock.fail(failed.failure)
        self._rows_only = all(world._reads_only_rows() for world in self._worlds)
