# Compiled with mypyc.
"""The validator: decides when a unit is done, which answers are valid, which hosts are trusted, and the credit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from gridloom.agents.boinc.server.units import Answer, Unit

CREDIT_PER_FLOP: Final = 200 / (86400 * 1e9)
"""BOINC's cobblestone: 200 for a day at 1 Gf."""

TRUSTED_FROM: Final = 10
"""Adaptive replication may trust a host from this many valid results in a row."""


class Validator:
    """It compares answers with one another, and never knows which is right."""

    def __init__(self, counts_valid: bool, draw: Callable[[], float]) -> None:
        self.consecutive_valid: dict[str, int] = {}
        """Each client's valid results in a row, without those accepted on trust. Kept only if `counts_valid`."""
        self.changed_clients: list[str] = []
        self._counts_valid = counts_valid
        self._draw = draw

    def task_sent(self, unit: Unit, client: str) -> None:
        if unit.app.adaptive and not unit.tasks_sent():
            streak = self.consecutive_valid.get(client, 0)
            if streak >= TRUSTED_FROM and self._draw() >= 1 / streak:
                unit.own_details().trusted = client
                unit.need = 1

    def task_lost(self, unit: Unit, client: str, blamed: bool) -> None:
        """For a task that has ended without an answer."""
        if blamed:
            self._set_consecutive_valid(client, 0)
        if unit.details.trusted == client and not unit.done:
            unit.own_details().trusted = ""
            unit.need = _need(unit)

    def add_answer(self, unit: Unit, answer: Answer) -> tuple[Answer, ...]:
        """Returns the answers that now get a verdict. Those that equal the unit's canonical answer are valid."""
        unit.answers += (answer,)
        if not unit.done:
            need = _need(unit)
            if need > 0 and answer.client != unit.details.trusted:
                unit.need = 1 if unit.details.trusted else need
                return ()
            unit.done = True
            unit.canonical = _largest_group(unit)[1] if unit.app.majority and need <= 0 else answer.value
            if need <= 0 and unit.details.trusted:
                unit.own_details().trusted = ""
        judged = unit.answers
        unit.answers = ()
        for one in judged:
            if one.value != unit.canonical:
                self._set_consecutive_valid(one.client, 0)
            elif not unit.details.trusted:
                self._set_consecutive_valid(one.client, self.consecutive_valid.get(one.client, 0) + 1)
        return judged

    def _set_consecutive_valid(self, client: str, streak: int) -> None:
        if self._counts_valid and streak != self.consecutive_valid.get(client, 0):
            self.consecutive_valid[client] = streak
            self.changed_clients.append(client)


def credit(unit: Unit, answer: Answer, late_credit: bool) -> float:
    earns = (answer.on_time or late_credit) and answer.value == unit.canonical
    return unit.spec.flop * CREDIT_PER_FLOP if earns else 0.0


def _need(unit: Unit) -> int:
    """Under the majority rule, a unit with enough answers and no majority gets one more task at a time."""
    quorum, equal = unit.app.quorum, _largest_group(unit)[0]
    if unit.app.majority:
        return max(quorum - len(unit.answers), 0 if equal > quorum // 2 else 1)
    return quorum - equal


def _largest_group(unit: Unit) -> tuple[int, str]:
    if len(unit.answers) == 1:
        return 1, unit.answers[0].value
    sizes: dict[str, int] = {}
    largest, value = 0, ""
    for answer in unit.answers:
        size = sizes[answer.value] = sizes.get(answer.value, 0) + 1
        if size > largest:
            largest, value = size, answer.value
    return largest, value
