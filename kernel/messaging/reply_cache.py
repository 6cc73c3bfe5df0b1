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
        self._places: dict[int, int] | None = None
        self._oldest = 0

    def find(self, key: int, may_be_repeat: bool) -> int:
        """Its place, or -1. From the first repeat on, first copies are looked up too: they may have been overtaken."""
        if self._places is None:
            if not may_be_repeat:
                return -1
            self._places = {known: place for place, known in enumerate(self._keys)}
        return self._places.get(key, -1)

    def add(self, key: int) -> int:
        """Returns its place."""
        place = len(self._keys)
        if place < REPLIES_KEPT:
            self._keys.append(key)
            self._replies.append(None)
        else:
            place = self._oldest
            self._oldest = (place + 1) % REPLIES_KEPT
            if self._places is not None:
                del self._places[self._keys[place]]
            self._keys[place] = key
            self._replies[place] = None
        if self._places is not None:
            self._places[key] = place
        return place

    def reply_at(self, place: int) -> Message | None:
        """None while its handler runs, or if that gave no reply."""
        return self._replies[place]

    def keep(self, place: int, key: int, reply: Message) -> None:
        if self._keys[place] == key:
            self._replies[place] = reply
