"""The large messages that one node is sending to one peer with `shaping = false`. It does no I/O.

A message's bytes go first and the message last, so the peer only has to discard padding. As padding belongs to no
message, all get exactly equal shares of it. Large fields travel in fragments, in the padding's place.
"""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

from gridloom.deploy.node.channel import Fragment
from gridloom.deploy.node.window import Window
from gridloom.kernel.messaging.envelope import FRAGMENTED, ORDERED, STREAMED
from gridloom.kernel.messaging.forwarding import RemoteMessage

SMALL_BYTES = 1400
"""A message that fits into one packet is sent at once."""
_MEMORY_BYTES = 500
"""Roughly what a waiting message takes beside its fields."""


@dataclass(order=True)
class _Flow:
    ends_at: float
    """The value of `Flows._served` at which it ends."""
    number: int
    message: RemoteMessage = field(compare=False)
    slot: int = field(default=-1, compare=False)
    """The peer's buffer for its fragments, if it has any."""
    offset: int = field(default=0, compare=False)


class Flows:
    def __init__(self) -> None:
        self.window = Window()
        self.owed = 0.0
        """The bytes by which its flows are behind those to other peers."""
        self.memory_bytes = 0
        self._served = 0.0
        """The bytes that each flow has had, summed over time."""
        self._flows: list[_Flow] = []
        self._with_fields: list[_Flow] = []
        """Those with fragments to send. The earliest to end goes first, so none is held up by its fields."""
        self._waiting: dict[tuple[int, int, int], deque[tuple[RemoteMessage, float]]] = {}
        """The `ORDERED` messages behind a flow."""
        self._numbers = count()
        self._slots, self._free_slots = count(), list[int]()

    def __len__(self) -> int:
        return len(self._flows)

    def must_wait(self, message: RemoteMessage) -> bool:
        return bool(message[6] & ORDERED) and _order_key(message) in self._waiting

    def add(self, message: RemoteMessage, size: float) -> None:
        """`size` is at least that of its fields."""
        self.memory_bytes += _MEMORY_BYTES + len(message[9])
        if self.must_wait(message):
            self._waiting[_order_key(message)].append((message, size))
            return
        if message[6] & ORDERED:
            self._waiting[_order_key(message)] = deque()
        self._start(message, size)

    def next_bytes(self) -> float:
        """The least that is worth sending: a chunk, or less if that ends a flow."""
        return min(self.window.chunk, len(self._flows) * (self._flows[0].ends_at - self._served))

    def take(self, budget: float) -> tuple[list[Fragment], int, list[RemoteMessage]]:
        """Shares up to `budget` bytes among the flows. Returns fragments, padding, and the messages to follow those."""
        left, ended = budget, []
        while self._flows and (needed := len(self._flows) * (self._flows[0].ends_at - self._served)) <= left:
            flow = heapq.heappop(self._flows)
            left, self._served = left - needed, max(self._served, flow.ends_at)
            ended.append(flow)
            self._start_next(flow.message)
        if self._flows:
            left, self._served = 0.0, self._served + left / len(self._flows)
        size, fragments = math.ceil(budget - left), []
        while self._with_fields and (size > 0 or self._with_fields[0].ends_at <= self._served):
            flow = self._with_fields[0]
            data = flow.message[9][flow.offset : None if flow.ends_at <= self._served else flow.offset + size]
            fragments.append((flow.slot, flow.offset, data))
            flow.offset, size = flow.offset + len(data), size - len(data)
            if flow.offset == len(flow.message[9]):
                heapq.heappop(self._with_fields)
        if not self._flows:
            self._served = 0.0
        return fragments, max(0, size), [self._end(flow) for flow in ended]

    def cancel(self, chosen: Callable[[RemoteMessage], bool]) -> Iterator[RemoteMessage]:
        """Removes and yields the messages that are chosen. The choice must be by sender."""
        cancelled = [flow for flow in self._flows if chosen(flow.message)]
        for heap in (self._flows, self._with_fields) if cancelled else ():
            heap[:] = sorted(flow for flow in heap if not chosen(flow.message))
        for flow in cancelled:
            behind = self._waiting.pop(_order_key(flow.message)) if flow.message[6] & ORDERED else ()
            self._free_slots += [flow.slot] * (flow.slot >= 0)
            for message in (flow.message, *(message for message, _ in behind)):
                self.memory_bytes -= _MEMORY_BYTES + len(message[9])
                yield message

    def _start(self, message: RemoteMessage, size: float) -> None:
        fields = len(message[9])
        flow = _Flow(self._served + size - (0 if fields > SMALL_BYTES else fields), next(self._numbers), message)
        heapq.heappush(self._flows, flow)
        if fields > SMALL_BYTES:
            flow.slot = self._free_slots.pop() if self._free_slots else next(self._slots)
            heapq.heappush(self._with_fields, flow)

    def _start_next(self, message: RemoteMessage) -> None:
        if message[6] & ORDERED:
            if behind := self._waiting[_order_key(message)]:
                self._start(*behind.popleft())
            else:
                del self._waiting[_order_key(message)]

    def _end(self, flow: _Flow) -> RemoteMessage:
        """If its fields went in fragments, the number of their buffer takes their place."""
        message = flow.message
        flags, body = message[6] | STREAMED, message[9]
        self.memory_bytes -= _MEMORY_BYTES + len(body)
        if flow.slot >= 0:
            self._free_slots.append(flow.slot)
            flags, body = flags | FRAGMENTED, flow.slot.to_bytes(4)
        return (*message[:6], flags, message[7], message[8], body)


def _order_key(message: RemoteMessage) -> tuple[int, int, int]:
    return message[2], message[3], message[5]
