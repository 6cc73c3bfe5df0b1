"""Transfers of a task's input and output files between a worker and the server that keeps them."""

from __future__ import annotations

from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.message import Message

HEADER_BYTES = 16
"""The size of a request for a file, and of the acknowledgement of one."""


class Transfer(Message):
    """A file of `size` bytes, a request for one, or an acknowledgement. The server answers with `reply_size` bytes."""

    size: int
    reply_size: int

    def wire_size(self) -> int:
        return self.size


class FileServer(Agent):
    """A base for the agent that `download` and `upload` talk to."""

    @handles(Transfer)
    def on_transfer(self, transfer: Transfer, sender: str) -> Transfer:
        return Transfer(transfer.reply_size, 0)


async def download(agent: Agent, server: str, size: float, resend_s: float) -> None:
    if size:
        await agent.request(server, Transfer(HEADER_BYTES, round(size)), resend=resend_s)


async def upload(agent: Agent, server: str, size: float, resend_s: float) -> None:
    if size:
        await agent.request(server, Transfer(round(size), HEADER_BYTES), resend=resend_s)
