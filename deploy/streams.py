"""Standard output and error that discard text once their terminal or pipe is closed, so that a run goes on."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any


class DiscardingStream:
    """Passes text on to a stream until its reader is gone, and from then on to the null device."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._discard(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._discard(error)

    def _discard(self, error: OSError) -> None:
        if error.errno not in (errno.EIO, errno.EPIPE):
            raise error
        with open(os.devnull, "wb") as null, suppress(OSError):
            os.dup2(null.fileno(), self._stream.fileno())


@contextmanager
def discarding_once_closed() -> Iterator[None]:
    output: Any = DiscardingStream(sys.stdout)
    errors: Any = DiscardingStream(sys.stderr)
    with redirect_stdout(output), redirect_stderr(errors):
        yield
