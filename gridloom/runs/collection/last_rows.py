"""Lowers a large virtual run's peak memory: the systems get its last rows only once the agents are gone."""

from __future__ import annotations

import marshal
import math
import zlib
from collections import deque

from msgspec.structs import replace

from gridloom.protocol.output import Rows
from gridloom.scenario.build import Scenario

MANY_HOSTS = 20_000


class LastRows:
    """At the end, agents write a row for each task that they hold. A system keeps far more for each than this does."""

    def __init__(self, scenario: Scenario, virtual: bool) -> None:
        self._scenario = scenario
        self._from_s = scenario.plan.horizon_s if virtual and len(scenario.plan.hosts) > MANY_HOSTS else math.inf
        self._held: deque[tuple[Rows, bytes]] = deque()

    def give_or_hold(self, rows: Rows) -> None:
        if self._held or rows.rows[-1][0] >= self._from_s:
            self._held.append((replace(rows, rows=[]), zlib.compress(marshal.dumps(rows.rows), 1)))
        else:
            self._scenario.give_rows(rows)

    def give_held(self) -> None:
        while self._held:
            empty, cells = self._held.popleft()
            self._scenario.give_rows(replace(empty, rows=marshal.loads(zlib.decompress(cells))))
