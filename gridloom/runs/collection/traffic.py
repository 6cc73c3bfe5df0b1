# Compiled with mypyc.
"""Adds up the message counts and bytes that the nodes report, by type and by host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from mypy_extensions import mypyc_attr

from gridloom.protocol.output import HostUse, Traffic

TYPE_COLUMNS: Final = ("system", "type", "count", "bytes")


@mypyc_attr(acyclic=True)
class _HostTraffic:
    def __init__(self) -> None:
        self.sent = self.received = 0
        self.sent_bytes = self.received_bytes = 0.0


class TrafficTotals:
    def __init__(self) -> None:
        self._types: dict[tuple[str, str], tuple[int, float]] = {}
        self._local: dict[int, tuple[int, float]] = {}
        self._hosts: list[_HostTraffic] = []
        """For each host up to the last that has any."""

    def add(self, traffic: Traffic) -> None:
        for system, name, count, size in traffic.types:
            earlier = self._types.get((system, name), (0, 0.0))
            self._types[system, name] = earlier[0] + count, earlier[1] + size
        for host, count, size in traffic.local:
            earlier = self._local.get(host, (0, 0.0))
            self._local[host] = earlier[0] + count, earlier[1] + size
        for host, sent, sent_bytes, received, received_bytes in traffic.hosts:
            while len(self._hosts) <= host:
                self._hosts.append(_HostTraffic())
            own = self._hosts[host]
            own.sent += sent
            own.sent_bytes += sent_bytes
            own.received += received
            own.received_bytes += received_bytes

    def by_type(self) -> list[tuple[str, str, int, int]]:
        return [(system, name, count, round(size)) for (system, name), (count, size) in sorted(self._types.items())]

    def fill_in(self, uses: Mapping[int, HostUse]) -> None:
        for host, (count, size) in self._local.items():
            uses[host].local_messages, uses[host].local_bytes = count, round(size)
        for host, own in enumerate(self._hosts):
            if own.sent or own.received:
                use = uses[host]
                use.messages, use.bytes = own.sent, round(own.sent_bytes)
                use.received_messages, use.received_bytes = own.received, round(own.received_bytes)
