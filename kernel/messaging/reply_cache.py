# Compiled with mypyc.
"""The replies of `@handles(..., once=True)`, so that a repeated message does not run its handler again."""

from __future__ import annotations

from typing import Final

from gridloom.protocol.message import Message

REPLIES_KEPT: Final = 16_384


class ReplyCache:
    """A ring buffer of the latest requests. Its index is built when the first repeat comes; in most runs none does."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._replies: list[Message | None] = []
        self._positions: dict[int, int] | None = None
        self._oldest = 0

    def find(self, key: int, may_be_repeat: bool) -> int:
        """Its position, or -1. Once a repeat has come, first copies are looked up too: a repeat may overtake them."""
        if self._positions is None:
            if not may_be_repeat:
                return -1
            self._positions = {known: position for position, known in enumerate(self._keys)}
        return self._positions.get(key, -1)

    def add(self, key: int) -> int:
        """Returns its position. When the buffer is full, it replaces the oldest."""
        position = len(self._keys)
        if position < REPLIES_KEPT:
            self._keys.append(key)
            self._replies.append(None)
        else:
            position = self._oldest
            self._oldest = (position + 1) % REPLIES_KEPT
            if self._positions is not None:
                del self._positions[self._keys[position]]
            self._keys[position] = key
            self._replies[position] = None
        if self._positions is not None:
            self._positions[key] = position
        return position

    def reply_at(self, position: int) -> Message | None:
        """None while its handler runs, or if that gave no reply."""
        return self._replies[position]

    def set_reply(self, position: int, key: int, reply: Message) -> None:
        if self._keys[position] == key:
            self._replies[position] = reply
