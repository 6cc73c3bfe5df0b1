"""Plain max-min sharing of links among the transfers that cross them.

Every transfer starts as a free flow, at the bandwidth of its route's slowest link. If all its links have room for
that, as they have for most messages, it costs one event and a sum on each link. Only a link without room calls for
`link_solver`, which works on the books described in `link_state`.
"""

from __future__ import annotations

import math
from typing import Final

from gridloom.model.network import Link, Route
from gridloom.protocol.hosting.carrier import Carrier, Transfer
from gridloom.protocol.hosting.clock import Clock
from gridloom.simclock.link_solver import Solver
from gridloom.simclock.link_state import FreeFlow, Pipe

PIPES_KEPT: Final = 50_000
"""Beyond so many links, the state of the idle ones is dropped."""


class LinkSharing(Carrier):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._solver = Solver(clock)
        self._pipes: dict[Link, Pipe] = {}
        self._pipes_allowed = PIPES_KEPT
        self._started = 0

    def carry(self, transfer: Transfer, route: Route, size: float) -> None:
        if len(self._pipes) > self._pipes_allowed:
            self._drop_idle_pipes()
        now = self._clock.now
        self._started += 1
        flow = FreeFlow(transfer, self._started, now, size, route.bandwidth)
        for link in route.links:
            if link.shared and link.bandwidth < math.inf:
                pipe = self._pipes.get(link)
                if pipe is None:
                    pipe = self._pipes[link] = Pipe(link.bandwidth)
                flow.cross(pipe)
                if not pipe.has_room():
                    self._solver.crowded(pipe)
        self._clock.schedule(flow, now + size / route.bandwidth)

    def _drop_idle_pipes(self) -> None:
        self._pipes = {link: pipe for link, pipe in self._pipes.items() if pipe.guests or pipe.group is not None}
        self._pipes_allowed = max(PIPES_KEPT, 2 * len(self._pipes))
