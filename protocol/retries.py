# Compiled with mypyc.
"""Reliable messaging without `await`: the sender resends from an outbox, and the receiver caches its decisions."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, Final, Generic, Protocol, TypeVar

from gridloom.protocol.context import Callback, Timer
from gridloom.protocol.message import Message

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

CACHE_SIZE: Final = 16_384
_FOR_EVER: Final = math.inf


class Sender(Protocol):
    """An `Agent` or, for less cost, its `AgentContext`."""

    def send(self, address: str, message: Message, /) -> None: ...

    def every(self, period: float, action: Callable[[], object], phase: float, /) -> Timer: ...


class _Pending(Callback):
    """A message in an outbox, and the action of the timer that repeats it."""

    def __init__(
        self,
        outbox: Outbox[Any],
        key: object,
        address: str,
        message: Message,
        sends: float,
        give_up: Callable[[], None] | None,
    ) -> None:
        self._outbox = outbox
        self._key = key
        self._address = address
        self._message = message
        self._sends = sends
        self._give_up = give_up
        self._timer: Timer | None = None
        self.sent = 0

    def __call__(self) -> object:
        outbox = self._outbox
        if self.sent < self._sends:
            self.sent += 1
            if outbox.allowed is None or outbox.allowed():
                outbox.sender.send(self._address, self._message)
        else:
            outbox.cancel(self._key)
            if self._give_up is not None:
                self._give_up()
        return None

    def repeat_after(self, delay_s: float) -> None:
        self.stop()
        self._timer = self._outbox.sender.every(self._outbox.period_s, self, delay_s)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None  # The timer refers to this object, so only the cycle collector could free the two.


class Outbox(Generic[K]):
    """Sends each message now and once a period, until it is cancelled. Nothing is sent while `allowed()` is false."""

    def __init__(self, sender: Sender, period_s: float, allowed: Callable[[], bool] | None = None) -> None:
        self.sender = sender
        self.period_s = period_s
        self.allowed = allowed
        self._pending: dict[K, _Pending] = {}

    def __contains__(self, key: K) -> bool:
        return key in self._pending

    def put(
        self,
        key: K,
        address: str,
        message: Message,
        sends: float = _FOR_EVER,
        give_up: Callable[[], None] | None = None,
    ) -> None:
        """Replaces any message under that key. `give_up` is called one period after the last of `sends`."""
        self.cancel(key)
        pending = self._pending[key] = _Pending(self, key, address, message, sends, give_up)
        pending.repeat_after(self.period_s)
        pending()

    def reset_sends(self, key: K) -> None:
        """Resets its count of sends, since its receiver is known to be working on it."""
        pending = self._pending.get(key)
        if pending is not None:
            pending.sent = 0

    def postpone(self, key: K, delay_s: float) -> None:
        """Sends it next after this delay, and from then on once a period again."""
        pending = self._pending.get(key)
        if pending is not None:
            pending.repeat_after(delay_s)

    def cancel(self, key: K) -> bool:
        """Stops resending. Returns whether the message was still pending, so that only its first answer counts."""
        pending = self._pending.get(key) if self._pending else None
        if pending is None:
            return False
        del self._pending[key]
        pending.stop()
        return True

    def clear(self) -> None:
        for key in list(self._pending):
            self.cancel(key)


class DecisionCache(Generic[K, V]):
    """What was decided for each of the latest `size` requests, so that a duplicate request gets the same answer."""

    def __init__(self, size: int = CACHE_SIZE) -> None:
        self._size = size
        self._decisions: dict[K, V] = {}
        self._keys: list[K] = []
        """Once it is full, a ring that starts at `_oldest`."""
        self._oldest = 0

    def __contains__(self, key: K) -> bool:
        return key in self._decisions

    def get(self, key: K) -> V | None:
        return self._decisions.get(key)

    def put(self, key: K, decision: V) -> None:
        self._decisions[key] = decision
        if len(self._decisions) > self._size:
            del self._decisions[self._keys[self._oldest]]
            self._keys[self._oldest] = key
            self._oldest = (self._oldest + 1) % self._size
        elif len(self._decisions) > len(self._keys):
            self._keys.append(key)
