"""Merges the nodes' parts of each sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from gridloom.protocol.output import NodeDown, Observation, Totals


class SampleMerger:
    """Holds the parts of a sample until every node that is up has sent its own."""

    def __init__(self, nodes: int) -> None:
        self.latest_s = 0.0
        self._nodes = nodes
        self._waiting: dict[tuple[float, int], dict[int, Any]] = {}
        """By time and sampler."""
        self._done_s: dict[int, float] = {}
        self._absent_until_s: dict[int, float] = {}

    def completed_by(self, output: Totals | Observation | NodeDown) -> Iterator[list[Any]]:
        """Adds an output, and yields the parts of each sample that is now complete, in order of time."""
        if isinstance(output, NodeDown):
            self._absent_until_s[output.node] = output.until_s
            keys = sorted(self._waiting)
        else:
            keys = [(output.time_s, -1 if isinstance(output, Totals) else output.observer)]
            if output.time_s <= self._done_s.get(keys[0][1], -math.inf):
                return  # A restarted node repeats a sample from before it died.
            self._waiting.setdefault(keys[0], {})[output.node] = output
        for time_s, sampler in keys:
            parts = self._waiting[time_s, sampler]
            absent = sum(time_s < until_s for node, until_s in self._absent_until_s.items() if node not in parts)
            if len(parts) + absent == self._nodes:
                del self._waiting[time_s, sampler]
                self.latest_s = self._done_s[sampler] = time_s
                yield [parts[node] for node in sorted(parts)]
