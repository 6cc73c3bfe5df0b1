"""Counts every message that a peer sends and its bytes, whether by `send`, by `request` or as a handler's reply."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, NoReturn, SupportsFloat

from gridloom.agents.discovery.peer.meter import Meter, model_bytes
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message


class MeteredAgent(Agent):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for kind, (name, once) in cls.__handlers__.items():
            setattr(cls, f"_metered_{name}", _metered(name))
            cls.__handlers__[kind] = f"_metered_{name}", once

    def model_bytes(self, message: Message) -> float:
        """The message's size in the cost model: a header, and a fixed size for each record in its fields."""
        return model_bytes(message)

    def send(self, address: object, message: Message) -> None:
        super().send(address, self._count_sent(message))

    async def request(
        self,
        address: object,
        message: Message,
        timeout: SupportsFloat | None = None,
        resend: SupportsFloat | None = None,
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
            self._meter.count(self._gridloom_context, message, self.model_bytes(message))
        return message

    async def _count_later(self, reply: Awaitable[Any]) -> Any:
        return self._count_sent(await reply)


def _metered(name: str) -> Callable[[MeteredAgent, Message, str], object]:
    """Wraps the handler of this name, so that its reply is counted."""

    def handler(self: MeteredAgent, message: Message, sender: str) -> object:
        reply = getattr(self, name)(message, sender)
        if reply is None:
            return None
        if isinstance(reply, Message) or not inspect.isawaitable(reply):
            return self._count_sent(reply)
        return self._count_later(reply)

    return handler
