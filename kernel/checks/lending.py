# Compiled with mypyc.
"""Gives checks the agents of a virtual run, in such a way that they cannot change the run."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from copy import copy
from random import Random
from typing import Any

from gridloom.kernel.checks.world import RunState
from gridloom.kernel.hosts.context import AgentSlot, KernelContext
from gridloom.kernel.hosts.placement import AgentTable


class _Loan:
    """While it is lent, an agent counts as dead: what it sends, records, stores or starts has no effect."""

    def __init__(self, context: KernelContext, thorough: bool) -> None:
        self._context = context
        self._dead = context.dead
        self._unawaited = context.unawaited
        state = context.state()
        self._streams: dict[str, Random] = state.streams
        self._attributes: dict[str, Any] = context.agent.__dict__.copy()
        self._contents: dict[str, Any] | None = None
        if thorough:
            self._contents = {name: copy(value) for name, value in self._attributes.items() if _is_container(value)}
        context.dead = True
        state.streams = {}

    def end(self) -> str:
        """Returns the attribute that has changed, if any."""
        context = self._context
        context.dead = self._dead
        context.unawaited = self._unawaited
        context.state().streams = self._streams
        attributes: dict[str, Any] = context.agent.__dict__
        changed = len(attributes) != len(self._attributes)
        for name, value in self._attributes.items():
            if attributes.get(name, self) is not value:
                return f"{name} of {context.address}"
        if changed:
            return f"{min(attributes.keys() - self._attributes.keys())} of {context.address}"
        if self._contents is not None:
            for name, value in self._contents.items():
                if attributes[name] != value:
                    return f"{name} of {context.address}"
        return ""


class VirtualRunState(RunState):
    def __init__(
        self, agent_names: Iterable[str], healed_at: float, agents: AgentTable, ended: dict[int, KernelContext]
    ) -> None:
        super().__init__(agent_names, healed_at)
        self._agents = agents
        self._slots: dict[str, list[AgentSlot]] = {}
        self._ended = ended
        """By the number of their slots, the agents of systems that have finished."""
        self._loans: list[_Loan] = []
        self._lent: dict[str, list[Any]] = {}
        self._calls = 0

    def lend_agents(self, name: str) -> list[Any]:
        if name not in self._lent:
            if name not in self._slots:
                self._slots[name] = self._agents.slots(name)
            # Copying the agents' containers for every call would take time in the square of the run's length.
            thorough = self._calls & (self._calls - 1) == 0
            agents = self._lent[name] = []
            for slot in self._slots[name]:
                context = slot.context or self._ended.get(slot.number)
                if context is not None and context.agent is not None:
                    self._loans.append(_Loan(context, thorough))
                    agents.append(context.agent)
        return self._lent[name].copy()

    def absent_agent(self) -> str:
        for name in self._lent:
            for slot in self._slots[name]:
                if slot.context is None and slot.number not in self._ended:
                    return slot.address
        return ""

    def take_back_agents(self) -> str:
        changed = ""
        if self._lent:
            self._calls += 1
            for loan in self._loans:
                changed = loan.end() or changed
            self._loans = []
            self._lent = {}
        return changed


def _is_container(value: object) -> bool:
    return isinstance(value, list | dict | set | deque | bytearray)
