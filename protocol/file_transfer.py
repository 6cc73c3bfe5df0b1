"""A task's input and output files, on their way between a worker and the host that keeps them."""

from __future__ import annotations

from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message

HEADER_BYTES = 16
"""Of a request for a file, and of the receipt for one."""


class Transfer(Message):
    """A task's file, a request for one or a receipt. Its receiver must reply with its `answer`."""

    size: int
    reply_size: int

    def wire_size(self) -> int:
        return self.size

    def answer(self) -> Transfer:
        return Transfer(self.reply_size, 0)


async def fetch(agent: Agent, server: str, size: float, resend_s: float) -> None:
    if size:
        await agent.request(server, Transfer(HEADER_BYTES, round(size)), resend=resend_s)


async def deliver(agent: Agent, server: str, size: float, resend_s: float) -> None:
    if size:
        await agent.request(server, Transfer(round(size), HEADER_BYTES), resend=resend_s)
