"""Conservative synchronisation of the nodes' clocks: no node fires an event that a message could still precede.

Each node tells all others the time of its next event, in a null message. Any future message descends from such an
event or from a message in transit, and takes at least the lookahead. So a node may fire whatever is due before the
earliest of those, plus the lookahead. A null message also lists the messages sent with it, and the null messages
received so far, from which every node knows what is in transit between any two others.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Annotated

import msgspec

from gridloom.protocol.plan import Plan

MAX_LOOKAHEAD_S = 0.1
"""`Agent.finish` takes no time, so it reaches other nodes up to the lookahead late."""

_SERIALS_PER_GENERATION = 1 << 40
_ALL_SERIALS = 2**63 - 1

Time = Annotated[float, msgspec.Meta(ge=0)]
Moment = tuple[Time, int]
"""A time, and a rank among the events of that instant. With no lookahead, nodes go through the ranks together."""
NEVER: Moment = math.inf, 0


class NullMessage(msgspec.Struct, array_like=True):
    serial: int
    next_event: Moment
    busy: bool
    """Whether the sender's agents have anything pending, so that the run goes on."""
    received: list[int]
    """For each node, the serial up to which none of its messages is still to reach the sender."""
    first_due: Moment
    """The earliest of the messages that were sent with this one."""
    targets: list[int]
    """The nodes that those went to."""
    finished: dict[str, Time]
    """When each system that has declared its end did so."""
    revision: int = 0
    """That of the sender's scenario."""


def lookahead(plan: Plan) -> float:
    """A little under the least latency between two hosts, so that rounding cannot make a message earlier."""
    hosts = {host for placement in plan.placements for host in placement.hosts}
    return min(plan.network.least_latency(sorted(hosts)), MAX_LOOKAHEAD_S) * (1 - 1e-9)


class Synchroniser:
    """Works out from null messages how far one node may advance. It does no I/O."""

    def __init__(self, node: int, generation: int, nodes: int, lookahead_s: float, revision: int = 0) -> None:
        self.lookahead_s = lookahead_s if nodes > 1 else math.inf
        self._revision, self._revised = revision, (0.0, 0)
        self._node = node
        self._serial = generation * _SERIALS_PER_GENERATION
        self._received = [0] * nodes
        self._initial_null = NullMessage(0, (0.0, 0), False, [0] * nodes, NEVER, [], {})
        self._peers = {peer: self._initial_null for peer in range(nodes) if peer != node}
        """The latest null message of each peer that is up and not cut off."""
        self._in_transit: list[tuple[int, int, Moment, list[int]]] = []
        """The sender, its serial, the due time, and the nodes that are not known to have received it."""
        self._announced = (-1.0, 0), False
        """This node's next event and whether it is busy, as the others can tell."""
        self._finished = 0

    def set_peers(self, peers: Collection[int]) -> None:
        """Only these are waited for. A new one holds the clock until its first null message."""
        self._peers = {peer: self._peers.get(peer, self._initial_null) for peer in peers}

    def revise(self, revision: int, at_s: float, lookahead_s: float) -> None:
        """A revised scenario gives any node new events from `at_s` on, of which its earlier null messages know none."""
        self.lookahead_s = lookahead_s if len(self._received) > 1 else math.inf
        self._revision, self._revised = revision, (math.nextafter(at_s, 0), 0)
        self._announced = (-1.0, 0), False

    def receive(self, peer: int, null: NullMessage) -> None:
        """Call it once the messages that came with it are queued."""
        self._peers[peer] = null
        self._received[peer] = null.serial
        if self._node in null.targets:
            self._announced = min(self._announced[0], null.first_due), self._announced[1]
        if others := [target for target in null.targets if target != self._node]:
            self._in_transit.append((peer, null.serial, null.first_due, others))

    def others(self) -> tuple[Moment, bool]:
        """The earliest moment at which another node can fire an event, and whether any has something pending."""
        peers = self._peers
        earliest, busy = NEVER, False
        for null in peers.values():
            earliest, busy = min(earliest, null.next_event), busy or null.busy
            if null.revision < self._revision:
                earliest = min(earliest, self._revised)
        in_transit = []
        for sender, serial, due, targets in self._in_transit:
            if targets := [peer for peer in targets if peer in peers and peers[peer].received[sender] < serial]:
                in_transit.append((sender, serial, due, targets))
                earliest, busy = min(earliest, due), True
        self._in_transit = in_transit
        return earliest, busy

    def null_message(
        self, next_event: Moment, busy: bool, due: Moment, targets: list[int], finished: dict[str, float], repeat: bool
    ) -> NullMessage | None:
        """What to send to all peers, after any messages. None if they know it all, unless `repeat`."""
        if len(finished) > self._finished:
            self._finished = len(finished)
            due, targets = min(due, (next(reversed(finished.values())), 0)), list(self._peers)
        if not (targets or repeat) and self._announced == (next_event, busy):
            return None
        self._announced = next_event, busy
        self._serial += 1
        if targets:
            self._in_transit.append((self._node, self._serial, due, targets))
        received = [serial if peer in self._peers else _ALL_SERIALS for peer, serial in enumerate(self._received)]
        return NullMessage(self._serial, next_event, busy, received, due, targets, dict(finished), self._revision)
