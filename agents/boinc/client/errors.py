"""Draws which tasks give a wrong answer or none: `error_rate`, `cheat_rate`, `loss_rate` and `collude`."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.agents.boinc.messages import COLLUDING_ANSWER, NO_ANSWER, RIGHT_ANSWER
from gridloom.agents.boinc.settings import ClientSettings

CHEAT_EFFORT = 0.1
"""The part of a task that a cheat computes. With none at all, it would take endless tasks at one instant."""


def draw_answer(settings: ClientSettings, client: int, draw: Callable[[], float]) -> tuple[str, float]:
    """The answer that a new task will give, and the part of its work that will be done."""
    cheats = settings.cheat_rate > 0 and draw() < settings.cheat_rate
    errs = settings.error_rate > 0 and draw() < settings.error_rate
    loses = settings.loss_rate > 0 and draw() < settings.loss_rate
    wrong = COLLUDING_ANSWER if settings.collude else f"wrong-{client}"
    return NO_ANSWER if loses else wrong if cheats or errs else RIGHT_ANSWER, CHEAT_EFFORT if cheats else 1.0
