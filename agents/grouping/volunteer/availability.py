# Compiled with mypyc.
"""Measures a volunteer's own times up, times down and windows."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any, Literal

from gridloom.agents.grouping.parts import AvailabilityLog


class AvailabilityTracker:
    """Keeps the log in the agent's store. It dates a crash to the last `mark_alive` before it."""

    def __init__(self, store: MutableMapping[str, Any], now: float) -> None:
        self._store = store
        log, phase, since_s, opened_s = store.get("diary", (AvailabilityLog(), "gap", now, now))
        self.log: AvailabilityLog = log
        self._phase: str = phase
        self._since_s: float = since_s
        self._opened_s: float = opened_s
        if self._phase == "up":
            self.enter("down", max(self._since_s, store.get("alive_s", 0.0)), crash=True)
        self.enter("up", now)

    def mark_alive(self, now: float) -> None:
        self._store["alive_s"] = now

    def enter(self, phase: Literal["up", "down", "gap"], now: float, crash: bool = False) -> None:
        """A volunteer is "up" or "down" within a window, or in the "gap" between two."""
        before, log = self._phase, self.log
        self._opened_s = now if before == "gap" else self._opened_s
        window_ends = phase == "gap" and before != "gap"
        self.log = AvailabilityLog(
            up_s=log.up_s + (now - self._since_s) * (before == "up"),
            down_s=log.down_s + (now - self._since_s) * (before == "down"),
            window_s=log.window_s + (now - self._opened_s) * window_ends,
            interruptions=log.interruptions + (phase == "down" and before != "down"),
            recoveries=log.recoveries + (phase == "up" and before == "down"),
            crashes=log.crashes + crash,
            windows=log.windows + window_ends,
        )
        self._phase, self._since_s = phase, now
        self._store["diary"] = self.log, phase, now, self._opened_s
