# Compiled with mypyc.
"""How wrong a host's clock is."""

from __future__ import annotations

from gridloom.kernel.events.in_force import InForce


class Skew:
    def __init__(self) -> None:
        self._spans = InForce()
        self._offsets: list[float] = []

    def add(self, start_s: float, end_s: float, offset: float) -> None:
        self._spans.add(start_s, end_s)
        self._offsets.append(offset)

    def at(self, now: float) -> float:
        """By how much the clock is ahead."""
        skew = 0.0
        for k in self._spans.at(now):
            skew += self._offsets[k]
        return skew
