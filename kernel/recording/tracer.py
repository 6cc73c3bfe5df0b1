"""The trace: one line of JSON for each thing that happens on a traced host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from gridloom.kernel.events.clock import Clock
from gridloom.protocol.output import Output, TraceLines
from gridloom.protocol.plan import Options

_BATCH_BYTES = 1 << 16


class Tracer:
    def __init__(self, clock: Clock, options: Options, emit: Callable[[Output], None]) -> None:
        self._clock = clock
        self.from_s = options.trace_from_s
        self._until_s = options.trace_until_s
        self._emit = emit
        self._encoder = msgspec.json.Encoder(enc_hook=repr)
        self._lines = bytearray()

    def write(self, event: str, host: str, details: dict[str, Any]) -> None:
        now = self._clock.now
        if not self.from_s <= now <= self._until_s:
            return
        head = {"time_s": now, "host": host, "event": event}
        try:
            line = self._encoder.encode(head | details)
        except (TypeError, ValueError, RecursionError):
            # Tracing must not fail a run that works untraced, whatever an agent logs.
            line = self._encoder.encode(head | {name: ascii(value) for name, value in details.items()})
        self._lines += line + b"\n"
        if len(self._lines) > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._lines:
            lines, self._lines = bytes(self._lines), bytearray()
            self._emit(TraceLines(lines))
