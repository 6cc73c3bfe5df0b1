"""Congestion control for the transfers of `shaping = false`: how many bytes may be on their way to one peer.

TCP alone would fill the socket's buffer and the bottleneck's queue, and small messages and heartbeats would wait behind
both. So the window keeps only a short queue, found from the one-way delay as in LEDBAT (RFC 6817). As in CoDel (RFC
8289), a queue counts only if it never empties, so a busy process at either end does not shrink the window.
"""

from __future__ import annotations

import math

MIN_WINDOW_BYTES = 1 << 13
MAX_WINDOW_BYTES = 1 << 24
MAX_CHUNK_BYTES = 1 << 18

_MIN_CHUNK_BYTES = MIN_WINDOW_BYTES // 2
_INTERVAL_S = 0.1
_MIN_TARGET_S, _MAX_TARGET_S = 0.005, 0.1
_TARGET_BYTES = 100.0
"""A flow of r bytes a second adds the root of this over r to the target: 10 ms at 1 MB/s."""
_DRIFT = 1e-4
"""How fast two machines' clocks may drift apart."""


class Window:
    """Times are real seconds."""

    def __init__(self) -> None:
        self.size = 2.0 * MIN_WINDOW_BYTES
        self.sent = self.acknowledged = 0
        self.receipts = 0
        self.round_trip_s = self._mean_round_trip_s = 0.0
        self._least_round_trip_s = self._least_return_s = math.inf
        self._last_receipt_at = 0.0
        self._acknowledged_at = -math.inf
        self._target_s = _MIN_TARGET_S
        self._began, self._bytes, self._byte_seconds, self._standing_s = 0.0, 0, 0.0, math.inf
        """Of the current interval: its start, the bytes that have arrived, those times their round trips, and the
        shortest queue."""

    @property
    def in_flight(self) -> int:
        return self.sent - self.acknowledged

    @property
    def limit(self) -> float:
        """What may be in flight for the sake of equal shares, beyond the `size` that fills the path."""
        return min(3 * self.size, MAX_WINDOW_BYTES)

    @property
    def chunk(self) -> int:
        """A quarter of the bytes that are meant to be queued."""
        queued = self.size * self._target_s / max(self._target_s, self._mean_round_trip_s)
        return int(min(max(queued / 4, _MIN_CHUNK_BYTES), MAX_CHUNK_BYTES))

    def on_send(self, size: int, now: float) -> None:
        if now > self._acknowledged_at + _INTERVAL_S and not self.in_flight:
            self._start_interval(now)  # A pause is not a low rate.
        self.sent += size

    def on_receipt(self, total: int, sent_at: float, arrived_at: float, now: float, flows: int) -> None:
        """The first `total` bytes have arrived. `arrived_at` is by the peer's clock, whose offset does not matter."""
        round_trip_s, return_s = now - sent_at, now - arrived_at
        self._least_round_trip_s = min(self._least_round_trip_s, round_trip_s)
        self._least_return_s = min(self._least_return_s + _DRIFT * (now - self._last_receipt_at), return_s)
        self.round_trip_s, self._last_receipt_at = round_trip_s, now
        self.receipts += 1
        if (new := total - self.acknowledged) <= 0:
            return
        queue_s = round_trip_s - self._least_round_trip_s - (return_s - self._least_return_s)
        if queue_s < self._target_s / 2 and self.in_flight >= self.size / 2:
            self.size = min(self.size + new, MAX_WINDOW_BYTES)
        self.acknowledged, self._acknowledged_at = total, now
        self._bytes += new
        self._byte_seconds += new * round_trip_s
        self._standing_s = min(self._standing_s, queue_s)
        if sent_at > self._began + _INTERVAL_S:
            self._adjust(self._bytes / (now - self._began), max(1, flows))
            self._start_interval(now)

    def _adjust(self, rate: float, flows: int) -> None:
        """Slower flows aim at a longer queue. So senders that meet at one queue tend to equal rates for each flow."""
        target_s = min(_MIN_TARGET_S + math.sqrt(_TARGET_BYTES * flows / rate), _MAX_TARGET_S)
        self._target_s = max(target_s, 1.5 * _MIN_CHUNK_BYTES / rate)  # The time to send a chunk looks like a queue.
        self._mean_round_trip_s = self._byte_seconds / self._bytes
        change, in_flight = rate * (self._target_s - self._standing_s), rate * self._mean_round_trip_s
        if change < 0:  # Whole chunks are in flight, so a window within two chunks of that was the one in force.
            used = min(max(self.size, in_flight - 2 * self.chunk), in_flight + 2 * self.chunk)
            size = max(used + change, self.size / 2, MIN_WINDOW_BYTES)
        else:
            size = max(self.size, min(self.size, in_flight + self.chunk) + change)
        self.size = min(size, MAX_WINDOW_BYTES)

    def _start_interval(self, now: float) -> None:
        self._began, self._bytes, self._byte_seconds, self._standing_s = now, 0, 0.0, math.inf
