# Compiled with mypyc.
"""Message faults: decides whether a message is dropped, duplicated or delayed. `Router` then carries that out."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from random import Random

from gridloom.kernel.events.in_force import InForce
from gridloom.model.faults import MessageFault
from gridloom.model.network.routes import Network
from gridloom.model.random_streams import stream


class FaultInjector:
    def __init__(self, faults: Sequence[MessageFault], seed: int, lossy: Network | None = None) -> None:
        """`lossy` is the network, if its own links lose messages."""
        self._lossy = lossy
        self._faults: list[MessageFault] = []
        self._partitions: list[MessageFault] = []
        self._partition_starts: list[float] = []
        self._seed = seed
        self._in_force = InForce()
        self._streams: dict[str, Random] = {}
        self.replace_all(faults)

    def replace_all(self, faults: Sequence[MessageFault]) -> None:
        """The senders' random streams go on where they are."""
        self._faults, self._partitions, self._partition_starts, self._in_force = [], [], [], InForce()
        for fault in faults:
            self.add(fault)

    def add(self, fault: MessageFault) -> None:
        self._in_force.add(fault.start_s, fault.end_s)
        self._faults.append(fault)
        if fault.partition:
            place = bisect_right(self._partition_starts, fault.start_s)
            self._partition_starts.insert(place, fault.start_s)
            self._partitions.insert(place, fault)

    def shorten(self, k: int, end_s: float) -> None:
        """Gives the fault that was added as number `k` an earlier end, which must still be to come."""
        self._in_force.shorten(k, end_s)

    def delays(self, now: float, sender: str, source: int, target: int) -> list[float]:
        """The extra delay of each copy of a message that gets through: none if it is dropped, two if duplicated."""
        delays = [0.0]
        acting = [self._faults[k] for k in self._in_force.at(now) if self._faults[k].acts_on(source, target)]
        loss = 0.0 if self._lossy is None else self._lossy.loss(source, target)
        if not acting and not loss:
            return delays
        random = self._streams.get(sender)
        if random is None:
            random = self._streams[sender] = stream(self._seed, "faults", sender)
        if loss and random.random() < loss:
            return []
        for fault in acting:
            if fault.partition or (fault.loss > 0 and random.random() < fault.loss):
                return []
            if fault.duplicate > 0 and random.random() < fault.duplicate:
                delays.append(0.0)
        for fault in acting:
            if fault.delay is not None:
                delays = [delay + fault.delay.draw(random) for delay in delays]
        return delays

    def cut_off(self, sent: float, now: float, source: int, target: int) -> bool:
        """Whether a partition came between the two hosts while the message was on its way."""
        starts = self._partition_starts
        if not starts or starts[-1] <= sent or starts[0] > now:
            return False
        begun = self._partitions[bisect_right(starts, sent) : bisect_right(starts, now)]
        return any(fault.acts_on(source, target) for fault in begun)
