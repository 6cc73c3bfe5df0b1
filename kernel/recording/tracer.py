"""The trace: one line of JSON for each thing that happens on a traced host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
        self.tap: Callable[[str, str, Mapping[str, Any]], bool] | None = None
        """Sees each event first, and returns whether it belongs in the trace."""
        self._emit = emit
        self._encoder = msgspec.json.Encoder(enc_hook=repr)
        self._lines = bytearray()

    def write(self, event: str, host: str, details: dict[str, Any]) -> None:
        if (self.tap is None or self.tap(event, host, details)) and self.from_s <= self._clock.now <= self._until_s:
            self._lines += self.line(event, host, details)
            if len(self._lines) > _BATCH_BYTES:
                self.flush()

    def line(self, event: str, host: str, details: Mapping[str, Any]) -> bytes:
        head = {"time_s": self._clock.now, "host": host, "event": event}
        try:
            line = self._encoder.encode({**head, **details})
        except (TypeError, ValueError, RecursionError):
            # Tracing must not fail a run that works untraced, whatever an agent logs.
            line = self._encoder.encode(head | {name: ascii(value) for name, value in details.items()})
        return line + b"\n"

    def flush(self) -> None:
        if self._lines:
            lines, self._lines = bytes(self._lines), bytearray()
            self._emit(TraceLines(lines))
