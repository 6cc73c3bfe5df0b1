"""A volunteer's availability, service time, class and credibility."""

from __future__ import annotations

import math
from collections.abc import MutableMapping
from itertools import takewhile
from typing import Any

import msgspec

from gridloom.agents.grouping.messages import Log, Standing
from gridloom.model.hosts.availability import Alternating, Stay
from gridloom.model.hosts.host import Host
from gridloom.model.hosts.windows import WindowMeans, Windows

OBSERVATIONS = 5
"""So many interruptions, or windows, outweigh what a volunteer declares."""


def classify(habit: WindowMeans, task_s: float, alpha_high: float) -> Standing:
    availability = 1.0 if habit.up_s == math.inf else habit.up_s / (habit.up_s + habit.recovery_s or 1)
    service_s = availability * habit.window_s if availability else 0.0
    return Standing("ABCD"[2 * (availability < alpha_high) + (service_s < task_s)], availability, service_s)


def believed(declared: WindowMeans, log: Log) -> WindowMeans:
    habit = declared
    if log.recoveries >= OBSERVATIONS:
        habit = habit._replace(up_s=log.up_s / log.interruptions, recovery_s=log.down_s / log.recoveries)
        if log.crashes:
            habit = habit._replace(crash_up_s=log.up_s / log.crashes)
    return habit._replace(window_s=log.window_s / log.windows) if log.windows >= OBSERVATIONS else habit


def credibility(correct: int, wrong: int, unfinished: int) -> float | None:
    """As published. It is only reported: votes are sized by `trust`."""
    return correct / (correct + wrong + unfinished) if correct + wrong + unfinished else None


def trust(correct: int, wrong: int) -> float:
    return (correct + 1) / (correct + wrong + 2)


def true_habit(host: Host, seed: int, horizon_s: float) -> WindowMeans:
    """Where a host has one kind of outage, a pause ends a window, and a suspend or a crash interrupts one."""
    availability = host.availability.habit if isinstance(host.availability, Stay) else host.availability
    if isinstance(availability, Windows):
        return availability.habit(seed, host.name)
    on_s, off_s = math.inf, 0.0
    if isinstance(availability, Alternating):
        on_s, off_s = availability.on.mean(), availability.off.mean()
    elif availability is not None:
        outages = list(takewhile(lambda span: span[0] < horizon_s, availability.outages(seed, host.name)))
        if stops := sum(start > 0 for start, _ in outages):
            total_s = math.fsum(min(end, horizon_s) - start for start, end in outages)
            periods = stops + (outages[-1][1] < horizon_s)
            on_s, off_s = (horizon_s - total_s) / periods, total_s / len(outages)
    if host.outage == "pause":
        return WindowMeans(math.inf, 0.0, on_s, math.inf)
    return WindowMeans(on_s, off_s, math.inf, on_s if host.outage == "crash" else math.inf)


class Diary:
    """Keeps a volunteer's `Log` in its store. After a crash it knows only when it was last alive."""

    def __init__(self, store: MutableMapping[str, Any], now: float) -> None:
        self._store = store
        self.log, self._phase, self._since_s, self._opened_s = store.get("diary", (Log(), "gap", now, now))
        if self._phase == "up":
            self.turn("down", max(self._since_s, store.get("alive_s", 0.0)), crash=True)
        self.turn("up", now)

    def tick(self, now: float) -> None:
        self._store["alive_s"] = now

    def turn(self, phase: str, now: float, crash: bool = False) -> None:
        """A phase is "up", "down" within a window, or the "gap" between two."""
        before, log = self._phase, self.log
        self._opened_s = now if before == "gap" else self._opened_s
        closes = phase == "gap" != before
        self.log = msgspec.structs.replace(
            log,
            up_s=log.up_s + (now - self._since_s) * (before == "up"),
            down_s=log.down_s + (now - self._since_s) * (before == "down"),
            window_s=log.window_s + (now - self._opened_s) * closes,
            interruptions=log.interruptions + (phase == "down" != before),
            recoveries=log.recoveries + ((before, phase) == ("down", "up")),
            crashes=log.crashes + crash,
            windows=log.windows + closes,
        )
        self._phase, self._since_s = phase, now
        self._store["diary"] = self.log, phase, now, self._opened_s
