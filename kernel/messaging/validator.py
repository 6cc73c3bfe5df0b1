"""Rejects a message that is mutable, or that would change when it is encoded and decoded."""

from __future__ import annotations

from typing import Any, Final

import msgspec

from gridloom.protocol.codec import check_immutable, is_loosely_typed, is_plain, round_trip
from gridloom.protocol.message import Message

_fields_of: Final[Any] = msgspec.structs.astuple


class _CheckedType:
    def __init__(self, loosely_typed: bool) -> None:
        self.loosely_typed = loosely_typed
        self.passed: object = None
        """The last plain message. Servers send the same one again and again."""


class MessageValidator:
    def __init__(self) -> None:
        self._kinds: dict[type, _CheckedType] = {}

    def checked(self, message: Any) -> Any:
        kind = self._kinds.get(type(message))
        if kind is not None and not kind.loosely_typed and (message is kind.passed or is_plain(_fields_of(message))):
            kind.passed = message
            return message
        if not isinstance(message, Message):
            raise TypeError(f"only a Message can be sent or returned as a reply, not {message!r:.100}")
        check_immutable(message, "")
        if kind is None:
            self._kinds[type(message)] = _CheckedType(is_loosely_typed(type(message)))
        if kind is None or kind.loosely_typed:
            round_trip(message)
        return message
