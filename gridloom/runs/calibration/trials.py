"""Which pairs of machines are measured. Their number grows with the machines, not with the pairs."""

from __future__ import annotations

from gridloom.protocol.message import Message

MAX_PARTNERS = 8
ALL_PAIRS_UP_TO = 4


class Burst(Message):
    """Asks a machine to time transfers to all its partners at once, or from them."""

    machine: int
    partners: tuple[int, ...]
    outward: bool = True


Trial = tuple[Burst, ...]
"""Bursts that run at the same time, while nothing else does."""


def offsets(machines: int) -> list[int]:
    """A machine's partners are so many places after it: all others, or its two neighbours and some further on."""
    if machines <= MAX_PARTNERS + 1:
        return list(range(1, machines))
    further = MAX_PARTNERS - 2
    return [1, 2, *(2 + (machines - 3) * k // further for k in range(1, further + 1))]


def link_trial(machines: int, machine: int, outward: bool) -> Trial:
    """With several partners at once, the machine's own link is the bottleneck."""
    return (Burst(machine, tuple((machine + offset) % machines for offset in offsets(machines)), outward),)


def check_trials(machines: int) -> list[Trial]:
    """Trials that test the fit: single pairs, and all machines at once, each with a partner of its own."""
    if machines == 1:
        return []

    def shifted(offset: int) -> Trial:
        return tuple(Burst(machine, ((machine + offset) % machines,)) for machine in range(machines))

    alone = offsets(machines) if machines <= ALL_PAIRS_UP_TO else [machines // 2]
    pairs = [(burst,) for offset in alone for burst in shifted(offset)]
    return [*pairs, *(shifted(offset) for offset in sorted({1, machines // 2}))]


def all_trials(machines: int) -> list[Trial]:
    links = [link_trial(machines, k, outward) for k in range(machines) for outward in (True, False) if machines > 1]
    return list(dict.fromkeys(links + check_trials(machines)))
