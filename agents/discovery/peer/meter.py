# Compiled with mypyc.
"""The cost model of messages, and the count of what one peer has sent."""

from __future__ import annotations

from typing import Any, Final

import msgspec

from gridloom.agents.discovery.messages import Records
from gridloom.protocol.context import AgentContext
from gridloom.protocol.message import Message

HEADER_BYTES: Final = 24
RECORD_BYTES: Final = 12

_fields_of: Final[Any] = msgspec.structs.astuple


class Meter:
    """What one peer has sent, and whether it is learning. Only the observer reads it, and a crash does not reset it."""

    def __init__(self) -> None:
        self.messages = 0
        self.model_bytes = 0.0
        self.learning = False
        """True only in the first learning stage. Learning again after a crash is part of the steady state."""

    def count(self, context: AgentContext, message: Any, model_bytes: float) -> None:
        self.messages += 1
        self.model_bytes += float(model_bytes)
        context.record("model_bytes", model_bytes, {"message": type(message).__name__})
        context.record("encoded_bytes", message.wire_size(), {})


def model_bytes(message: object) -> int:
    return HEADER_BYTES + RECORD_BYTES * _records_in(message)


def _records_in(field: object) -> int:
    if isinstance(field, tuple):
        return sum(_records_in(item) for item in field)
    if isinstance(field, Records):
        return field.count
    return _records_in(_fields_of(field)) if isinstance(field, Message) else 0
