"""Counts every message that a peer sends and its bytes, whether by `send`, by `request` or as a handler's reply."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import msgspec

from gridloom.agents.discovery.messages import Records
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message

HEADER_BYTES = 24
RECORD_BYTES = 12


@dataclass(slots=True)
class Meter:
    """What one peer has sent, and whether it is learning. Only the observer reads it, and a crash does not reset it."""

    messages: int = 0
    model_bytes: float = 0.0
    learning: bool = False
    """True only in the first learning stage. Learning again after a crash is part of the steady state."""


class MeteredAgent(Agent):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for kind, (name, once) in cls.__handlers__.items():
            setattr(cls, f"_metered_{name}", _metered(name))
            cls.__handlers__[kind] = f"_metered_{name}", once

    def model_bytes(self, message: Message) -> float:
        """The message's size in the cost model: a header, and a fixed size for each record in its fields."""
        return HEADER_BYTES + RECORD_BYTES * _records_in(message)

    def send(self, address: str, message: Message) -> None:
        super().send(address, self._count_sent(message))

    async def request(
        self, address: str, message: Message, timeout: float | None = None, resend: float | None = None
    ) -> Any:
        if resend is not None:
            raise ValueError("a peer's request takes no resend, as the copies would not be counted: retry in a loop")
        return await super().request(address, self._count_sent(message), timeout)

    def context(self) -> NoReturn:
        raise ValueError("a peer has no context(), as messages sent through it would not be counted: use its methods")

    @cached_property
    def _meter(self) -> Meter:
        meter: Meter = super().params["meter"]
        return meter

    def _count_sent(self, message: Any) -> Any:
        if isinstance(message, Message):  # The runtime rejects anything else.
            size, meter = self.model_bytes(message), self._meter
            meter.messages += 1
            meter.model_bytes += size
            self.record("model_bytes", size, message=type(message).__name__)
            self.record("encoded_bytes", message.wire_size())
        return message

    async def _count_later(self, reply: Awaitable[Any]) -> Any:
        return self._count_sent(await reply)


def _records_in(field: object) -> int:
    if isinstance(field, Records):
        return field.count
    if isinstance(field, Message):
        field = msgspec.structs.astuple(field)
    return sum(map(_records_in, field)) if isinstance(field, tuple) else 0


def _metered(name: str) -> Callable[[MeteredAgent, Message, str], object]:
    """Wraps the handler of this name, so that its reply is counted."""

    def handler(self: MeteredAgent, message: Message, sender: str) -> object:
        reply = getattr(self, name)(message, sender)
        if reply is None or isinstance(reply, Message) or not inspect.isawaitable(reply):
            return self._count_sent(reply)
        return self._count_later(reply)

    return handler
