"""Charges an agent for every message that it sends, whichever way it sends it."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from gridloom.agents.discovery.messages import Records
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message

HEADER_BYTES = 24
RECORD_BYTES = 12


class Meter:
    """What one peer has sent, and whether it is learning. Only the observer reads it, and a crash does not reset it."""

    __slots__ = ("learning", "messages", "model_bytes")

    def __init__(self) -> None:
        self.messages = 0
        self.model_bytes = 0.0
        self.learning = False
        """For the first time. Learning again after a crash is part of the steady state."""


class Metered(Agent):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for kind, (name, once) in cls.__handlers__.items():
            setattr(cls, f"_charging_{name}", _charging(name))
            cls.__handlers__[kind] = f"_charging_{name}", once

    def model_bytes(self, message: Message) -> float:
        """What the cost model charges: a header, and a fixed size for each record in the message's fields."""
        return HEADER_BYTES + RECORD_BYTES * _records_in(message)

    def send(self, address: str, message: Message) -> None:
        super().send(address, self._charged(message))

    async def request(
        self, address: str, message: Message, timeout: float | None = None, resend: float | None = None
    ) -> Any:
        if resend is not None:
            raise ValueError("a peer's request takes no resend, whose copies would go uncounted: ask again in a loop")
        return await super().request(address, self._charged(message), timeout)

    def _meter(self) -> Meter:
        raise NotImplementedError

    def _charged(self, message: Any) -> Any:
        if isinstance(message, Message):  # The runtime complains of anything else.
            size, meter = self.model_bytes(message), self._meter()
            meter.messages += 1
            meter.model_bytes += size
            self.record("model_bytes", size, message=type(message).__name__)
            self.record("encoded_bytes", message.wire_size())
        return message

    async def _charged_later(self, reply: Awaitable[Any]) -> Any:
        return self._charged(await reply)


def _records_in(field: object) -> int:
    if isinstance(field, Records):
        return field.count
    if isinstance(field, Message):
        field = msgspec.structs.astuple(field)
    return sum(map(_records_in, field)) if isinstance(field, tuple) else 0


def _charging(name: str) -> Callable[[Metered, Message, str], object]:
    """A handler that charges for the reply of another."""

    def handler(self: Metered, message: Message, sender: str) -> object:
        reply = getattr(self, name)(message, sender)
        if reply is None or isinstance(reply, Message) or not inspect.isawaitable(reply):
            return self._charged(reply)
        return self._charged_later(reply)

    return handler
