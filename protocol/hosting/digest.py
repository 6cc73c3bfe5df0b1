"""The hash by which two runs are known to have recorded the same."""

from __future__ import annotations

import hashlib
from typing import Any, Final

import msgpack
import msgspec

_BATCH: Final = 2048
_HANDFUL: Final = 64
"""Python keeps about so many floats ready for reuse. More at once would be strewn over memory."""
_ENCODED_BYTES: Final = 9
_encode: Final[Any] = msgspec.msgpack.Encoder().encode


class Digest:
    """A hash of numbers and texts in order. The numbers go in as msgpack arrays: a call for each would double a run."""

    def __init__(self) -> None:
        self._numbers: list[float] = []
        self._encoded: list[bytes] = []
        self._count = 0
        self._packer = msgpack.Packer()
        self._texts: list[str] = []
        self._number_hash = hashlib.sha256()
        self._text_hash = hashlib.sha256()

    def number(self, value: float) -> None:
        self._numbers.append(value)
        if len(self._numbers) == _HANDFUL:
            self._pack()
            if self._count == _BATCH:
                self._flush()

    def text(self, value: str) -> None:
        self._texts.append(value)
        self.number(float(len(value)))

    def hexdigest(self) -> str:
        self._pack()
        self._flush()
        return hashlib.sha256(self._number_hash.digest() + self._text_hash.digest()).hexdigest()[:32]

    def _pack(self) -> None:
        array: bytes = _encode(self._numbers)
        self._encoded.append(array[len(array) - _ENCODED_BYTES * len(self._numbers) :])
        self._count += len(self._numbers)
        self._numbers.clear()

    def _flush(self) -> None:
        self._number_hash.update(self._packer.pack_array_header(self._count) + b"".join(self._encoded))
        self._text_hash.update("".join(self._texts).encode(errors="replace"))
        self._encoded.clear()
        self._texts.clear()
        self._count = 0
