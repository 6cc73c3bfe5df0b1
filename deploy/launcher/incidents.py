"""A fleet's node outages and partitions, for the summary and the warnings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from gridloom.deploy.control import Partition
from gridloom.model.units import format_time

MAX_LISTED = 1000
MAX_WARNINGS = 10


class Outage(msgspec.Struct):
    """A period in which a node was down."""

    machine: str
    node: int
    cause: str
    from_s: float
    until_s: float | None = None
    store: Literal["intact", "doubtful", "lost", "unreached"] = "unreached"
    """Unless it is intact, the last things that the node's agents recorded may be missing too."""
    replaced_by: str | None = None
    """The machine on which it returned, if that is another."""

    def describe(self) -> str:
        span = "to the end" if self.until_s is None else f"to {format_time(self.until_s)}"
        store = {
            "intact": "Their stores and records are intact",
            "doubtful": "The machine has restarted or is another, so their last stores and records may be missing",
            "lost": "Their stores were missing or out of date when it returned, and their last records may be missing",
            "unreached": "It did not return, so their last records may be missing",
        }
        moved = f" It returned on {self.replaced_by}." if self.replaced_by else ""
        return (
            f"node {self.node} on {self.machine} was down from {format_time(self.from_s)} {span} ({self.cause}), "
            f"which counts as a crash of its hosts.{moved} {store[self.store]}."
        )


class Incidents:
    def __init__(self) -> None:
        self.outages: list[Outage] = []
        self._partitions: dict[tuple[int, int, int, float], tuple[list[str], Partition]] = {}

    def add_partition(self, node: int, generation: int, machines: Sequence[str], partition: Partition) -> None:
        self._partitions[node, generation, partition.peer, partition.from_s] = sorted(machines), partition

    def drop_open_partitions(self, node: int) -> None:
        """The node is down, so a silence that still lasts was no partition."""
        self._partitions = {
            key: (machines, partition)
            for key, (machines, partition) in self._partitions.items()
            if partition.until_s is not None or node not in (key[0], partition.peer)
        }

    @property
    def missing_records(self) -> str:
        machines = sorted({outage.machine for outage in self.outages if outage.store != "intact"})
        return f"records or stores of {', '.join(machines)} may be missing" if machines else ""

    @property
    def happened(self) -> bool:
        return bool(self.outages or self._partitions)

    def down_at_the_end(self) -> str:
        """Empty unless a node was down at the end."""
        outage = next((outage for outage in self.outages if outage.until_s is None), None)
        if outage is None:
            return ""
        return (
            f"node {outage.node} on {outage.machine} was down from {format_time(outage.from_s)} to the end "
            f"({outage.cause}), so the figures lack its hosts. Repair the machine, or take it out of the fleet file."
        )

    def summary(self) -> dict[str, Any]:
        partitions = self._merged_partitions()
        return {
            "node_crashes": len(self.outages),
            "records_complete": not self.missing_records,
            "outages": msgspec.to_builtins(self.outages[:MAX_LISTED]),
            "partitions": partitions[:MAX_LISTED],
        }

    def warnings(self) -> list[str]:
        texts = [outage.describe() for outage in self.outages]
        for partition in self._merged_partitions():
            span = "the end" if partition["until_s"] is None else format_time(partition["until_s"])
            texts.append(
                f"nodes on {' and '.join(dict.fromkeys(partition['machines']))} could not reach each other from "
                f"{format_time(partition['from_s'])} to {span}, and the messages between them were lost."
            )
        more = len(texts) - MAX_WARNINGS
        return texts[:MAX_WARNINGS] + ([f"{more:,} more outages and partitions are in summary.json."] * (more > 0))

    def _merged_partitions(self) -> list[dict[str, Any]]:
        """Partitions between the same two machines that overlap in time count as one."""
        merged: list[dict[str, Any]] = []
        for machines, partition in sorted(self._partitions.values(), key=lambda item: (item[0], item[1].from_s)):
            last = merged[-1] if merged and merged[-1]["machines"] == machines else None
            if last is None or (last["until_s"] is not None and last["until_s"] < partition.from_s):
                merged.append({"machines": machines, "from_s": partition.from_s, "until_s": partition.until_s})
            elif last["until_s"] is not None:
                last["until_s"] = None if partition.until_s is None else max(last["until_s"], partition.until_s)
        return sorted(merged, key=lambda partition: partition["from_s"])
