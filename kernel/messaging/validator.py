# Compiled with mypyc.
"""Rejects a message that is mutable, or that would change when it is encoded and decoded."""

from __future__ import annotations

from typing import Any, Final

from gridloom.kernel.events import primitives
from gridloom.protocol.codec import MAX_NESTING, check_immutable, check_nesting, is_loosely_typed, round_trip
from gridloom.protocol.message import Message

_MESSAGE: Final[Any] = Message


def is_plain(value: object) -> bool:
    """A quick test that most immutable values pass, and no others."""
    return primitives.is_plain(value, _MESSAGE, MAX_NESTING)


class _CheckedType:
    def __init__(self, loosely_typed: bool) -> None:
        self.loosely_typed = loosely_typed
        self.last_passed: object = None
        """The last message that passed the quick check. Servers send the same one again and again."""


class MessageValidator:
    def __init__(self) -> None:
        self._types: dict[type, _CheckedType] = {}

    def checked(self, message: Any) -> Any:
        checked = self._types.get(type(message))
        if checked is not None and not checked.loosely_typed and (message is checked.last_passed or is_plain(message)):
            checked.last_passed = message
            return message
        if not isinstance(message, Message):
            raise TypeError(f"only a Message can be sent or returned as a reply, not {message!r:.100}")
        check_nesting(message)
        check_immutable(message, "")
        if checked is None:
            self._types[type(message)] = _CheckedType(is_loosely_typed(type(message)))
        if checked is None or checked.loosely_typed:
            round_trip(message)
        return message
