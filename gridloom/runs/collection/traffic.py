"""Adds up the message counts and bytes that the nodes report, by type and by host."""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from itertools import repeat

from gridloom.protocol.output import HostUse, Traffic

TYPE_COLUMNS = ("system", "type", "count", "bytes")


class TrafficTotals:
    def __init__(self) -> None:
        self._types: dict[tuple[str, str], tuple[int, float]] = {}
        self._local: dict[int, tuple[int, float]] = {}
        self._hosts = array("d")
        """Messages and bytes sent, then received, for each host up to the last that has any."""

    def add(self, traffic: Traffic) -> None:
        for system, name, count, size in traffic.types:
            earlier = self._types.get((system, name), (0, 0.0))
            self._types[system, name] = earlier[0] + count, earlier[1] + size
        for host, count, size in traffic.local:
            earlier = self._local.get(host, (0, 0.0))
            self._local[host] = earlier[0] + count, earlier[1] + size
        counts = self._hosts
        counts.extend(repeat(0.0, 4 * (max(traffic.hosts, default=(-1,))[0] + 1) - len(counts)))
        for host, sent, sent_bytes, received, received_bytes in traffic.hosts:
            counts[4 * host] += sent
            counts[4 * host + 1] += sent_bytes
            counts[4 * host + 2] += received
            counts[4 * host + 3] += received_bytes

    def by_type(self) -> list[tuple[str, str, int, int]]:
        return [(*key, count, round(size)) for key, (count, size) in sorted(self._types.items())]

    def fill_in(self, uses: Mapping[int, HostUse]) -> None:
        for host, (count, size) in self._local.items():
            uses[host].local_messages, uses[host].local_bytes = count, round(size)
        figures = iter(self._hosts)
        for host, own in enumerate(zip(figures, figures, figures, figures, strict=True)):
            if own[0] or own[2]:
                use = uses[host]
                use.messages, use.bytes, use.received_messages, use.received_bytes = map(round, own)
