"""Refuses a message that could share state, or that would reach another process as something else."""

from __future__ import annotations

from typing import Any, Final

import msgspec

from gridloom.protocol.codec import check_immutable, is_loosely_typed, is_plain, round_trip
from gridloom.protocol.message import Message

_fields_of: Final[Any] = msgspec.structs.astuple


class Censor:
    def __init__(self) -> None:
        self._loosely_typed: dict[type, bool] = {}

    def checked(self, message: Any) -> Any:
        loose = self._loosely_typed.get(type(message))
        if loose is False and is_plain(_fields_of(message)):
            return message
        if not isinstance(message, Message):
            raise TypeError(f"only a Message can be sent or returned as a reply, not {message!r:.100}")
        check_immutable(message, "")
        if loose is None:
            self._loosely_typed[type(message)] = is_loosely_typed(type(message))
        if loose is not False:
            round_trip(message)
        return message
