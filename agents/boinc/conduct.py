"""How a volunteer's results go wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

RIGHT = "right"
"""The answer of a task that was computed in full and without error."""
LOST = ""
AGREED = "agreed"
"""The wrong answer that all colluding hosts give."""

CHEATS_EFFORT = 0.1
"""The part of a task that a cheat computes. With none at all, it would take endless tasks at one instant."""


@dataclass(frozen=True)
class Conduct:
    error_rate: float = 0.0
    cheat_rate: float = 0.0
    loss_rate: float = 0.0
    collude: bool = False

    def fate(self, client: int, draw: Callable[[], float]) -> tuple[str, float]:
        """The answer that a new task will give, and the part of its work that will be done."""
        cheats = self.cheat_rate > 0 and draw() < self.cheat_rate
        errs = self.error_rate > 0 and draw() < self.error_rate
        loses = self.loss_rate > 0 and draw() < self.loss_rate
        wrong = AGREED if self.collude else f"wrong-{client}"
        return LOST if loses else wrong if cheats or errs else RIGHT, CHEATS_EFFORT if cheats else 1.0
