"""Passes the trace lines of followed hosts to the callers of `logs -f`."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from gridloom.deploy.launcher.steering import Steering
from gridloom.runs.control.server import Call


@dataclass
class _Reader:
    call: Call
    hosts: dict[str, int]
    skipped: int = 0


class Followers:
    def __init__(self) -> None:
        self._readers: list[_Reader] = []

    def add(self, call: Call, hosts: dict[str, int]) -> None:
        """`hosts` has the number of each by its name."""
        self._readers.append(_Reader(call, hosts))

    def serve(self, steering: Steering) -> None:
        """A reader that is behind loses lines, and is told how many. It never holds up the run."""
        cluster = steering.cluster
        if not (self._readers or cluster.followed or cluster.followed_lines):
            return
        batches, cluster.followed_lines = cluster.followed_lines, []
        lines = [line for text, _ in batches for line in msgspec.json.Decoder().decode_lines(text)]
        lines.sort(key=lambda line: line["time_s"])
        self._readers = [reader for reader in self._readers if reader.call.open]
        for reader in self._readers:
            own = [line for line in lines if concerns(line, reader.hosts)]
            reader.skipped += sum(skipped for _, skipped in batches) + len(own) * reader.call.behind
            if (own or reader.skipped) and not reader.call.behind:
                gap = {"time_s": cluster.now_s, "host": "", "event": "skipped", "lines": reader.skipped}
                reader.call.reply(msgspec.json.encode([gap] * bool(reader.skipped) + own))
                reader.skipped = 0
        hosts = sorted({host for reader in self._readers for host in reader.hosts.values()})
        if hosts != cluster.followed:
            steering.follow(hosts)


def concerns(line: Mapping[str, Any], hosts: Container[str]) -> bool:
    """A lost message has one line for both its ends."""
    ends = (line[end].partition("@")[2] for end in ("from", "to") if line["event"] == "lost")
    return any(host in hosts for host in (line["host"], *ends))
