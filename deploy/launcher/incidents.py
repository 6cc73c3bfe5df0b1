"""What went wrong with a fleet's nodes and links, as the summary and the warnings tell it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from gridloom.deploy.control import Cut
from gridloom.model.units import format_time

MAX_LISTED = 1000
MAX_WARNINGS = 10


class Outage(msgspec.Struct):
    machine: str
    node: int
    cause: str
    from_s: float
    until_s: float | None = None
    store: Literal["intact", "doubtful", "lost", "unreached"] = "unreached"
    """Unless it is intact, the last things that the node's agents recorded may be missing too."""

    def told(self) -> str:
        span = "to the end" if self.until_s is None else f"to {format_time(self.until_s)}"
        store = {
            "intact": "Their stores and records are intact",
            "doubtful": "The machine has restarted, so their last stores and records may be missing",
            "lost": "Their stores were missing or out of date when it returned",
            "unreached": "It did not return, so their last records may be missing",
        }
        return (
            f"node {self.node} on {self.machine} was down from {format_time(self.from_s)} {span} ({self.cause}), "
            f"which counts as a crash of its hosts. {store[self.store]}."
        )


class Incidents:
    def __init__(self) -> None:
        self.outages: list[Outage] = []
        self._cuts: dict[tuple[int, int, int, float], tuple[list[str], Cut]] = {}

    def note_cut(self, node: int, life: int, machines: Sequence[str], cut: Cut) -> None:
        self._cuts[node, life, cut.peer, cut.from_s] = sorted(machines), cut

    def forget_cuts(self, node: int) -> None:
        """The node is down, which explains any silence that still lasts."""
        self._cuts = {
            key: (machines, cut)
            for key, (machines, cut) in self._cuts.items()
            if cut.until_s is not None or node not in (key[0], cut.peer)
        }

    @property
    def doubt(self) -> str:
        machines = sorted({outage.machine for outage in self.outages if outage.store != "intact"})
        return f"records or stores of {', '.join(machines)} may be missing" if machines else ""

    @property
    def happened(self) -> bool:
        return bool(self.outages or self._cuts)

    def lost_for_good(self) -> str:
        """Empty unless a node was down at the end."""
        outage = next((outage for outage in self.outages if outage.until_s is None), None)
        if outage is None:
            return ""
        return (
            f"node {outage.node} on {outage.machine} was down from {format_time(outage.from_s)} to the end "
            f"({outage.cause}), so the figures lack its hosts. Mend the machine, or take it out of the fleet file."
        )

    def summary(self) -> dict[str, Any]:
        partitions = self._partitions()
        return {
            "node_crashes": len(self.outages),
            "records_complete": not self.doubt,
            "outages": msgspec.to_builtins(self.outages[:MAX_LISTED]),
            "partitions": partitions[:MAX_LISTED],
        }

    def warnings(self) -> list[str]:
        texts = [outage.told() for outage in self.outages]
        for cut in self._partitions():
            span = "the end" if cut["until_s"] is None else format_time(cut["until_s"])
            texts.append(
                f"nodes on {' and '.join(dict.fromkeys(cut['machines']))} could not hear each other from "
                f"{format_time(cut['from_s'])} to {span}, and the messages between them were lost."
            )
        more = len(texts) - MAX_WARNINGS
        return texts[:MAX_WARNINGS] + ([f"{more:,} more outages and partitions are in summary.json."] * (more > 0))

    def _partitions(self) -> list[dict[str, Any]]:
        """The cuts between two machines that overlap in time are one."""
        merged: list[dict[str, Any]] = []
        for machines, cut in sorted(self._cuts.values(), key=lambda item: (item[0], item[1].from_s)):
            last = merged[-1] if merged and merged[-1]["machines"] == machines else None
            if last is None or (last["until_s"] is not None and last["until_s"] < cut.from_s):
                merged.append({"machines": machines, "from_s": cut.from_s, "until_s": cut.until_s})
            elif last["until_s"] is not None:
                last["until_s"] = None if cut.until_s is None else max(last["until_s"], cut.until_s)
        return sorted(merged, key=lambda partition: partition["from_s"])
