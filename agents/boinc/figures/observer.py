"""The time series of a BOINC run."""

from collections.abc import Sequence
from typing import Any

from gridloom.agents.boinc.settings import SECTION
from gridloom.protocol.figures.prometheus import chart_step
from gridloom.protocol.plan import Observer

SERVER_PREFIX = "boinc:server:"
"""A server agent's name is this followed by its project's."""

_LEVELS = "units_open", "tasks_live"


class BacklogObserver(Observer):
    """Samples each project's open units and live tasks."""

    system = SECTION

    def __init__(self, agents: Sequence[str]) -> None:
        self.agents = agents

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> list[tuple[str, str, float]]:
        return [(name, _labels(address), snapshot[name]) for address, snapshot in snapshots for name in _LEVELS]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        return [(name, labels, value) for part in parts for name, labels, value in part]


class MeanBacklogObserver(Observer):
    """The same as means over the time since the last sample. Instants would always meet a daily batch at one hour."""

    system = SECTION

    def __init__(self, agents: Sequence[str], duration_s: float, endless: bool) -> None:
        self.agents = agents
        self.period_s = chart_step(duration_s if endless else duration_s / 16)
        self._last: dict[str, Sequence[float]] = {}

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> Any:
        return [(_labels(address), snapshot["integrals"]) for address, snapshot in snapshots]

    def combine(self, parts: Sequence[Any]) -> list[tuple[str, str, float]]:
        figures = []
        for labels, integrals in (server for part in parts for server in part):
            last, self._last[labels] = self._last.get(labels), integrals
            if last is None or last[0] != integrals[0]:  # The server has started anew.
                last = 0.0, 0.0, 0.0, 0.0
            _, seconds, *areas = (now - before for now, before in zip(integrals, last, strict=True))
            if seconds > 0:
                figures += [(f"{name}_mean", labels, area / seconds) for name, area in zip(_LEVELS, areas, strict=True)]
        return figures


def _labels(address: str) -> str:
    return "project=" + address.partition("@")[0].removeprefix(SERVER_PREFIX)
