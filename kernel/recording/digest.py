# Compiled with mypyc.
"""The run's digest: a hash of everything that agents record and send."""

from __future__ import annotations

import hashlib
from typing import Final

import msgpack
from mypy_extensions import i32

from gridloom.kernel.events import primitives

_FLOAT_BYTES: Final = 9
_BATCH_BYTES: Final = 2048 * _FLOAT_BYTES


class Digest:
    """A hash of numbers and texts in order. The numbers are hashed in batches, as msgpack arrays, for speed."""

    def __init__(self) -> None:
        self._numbers = bytearray(_BATCH_BYTES)
        self._filled: i32 = 0
        self._packer = msgpack.Packer()
        self._texts: list[str] = []
        self._data: list[bytes] = []
        self._data_bytes = 0
        self._number_hash = hashlib.sha256()
        self._text_hash = hashlib.sha256()

    def number(self, value: float) -> None:
        primitives.pack_float(self._numbers, self._filled, value)
        self._filled += _FLOAT_BYTES
        if self._filled == _BATCH_BYTES:
            self._flush()

    def text(self, value: str) -> None:
        self._texts.append(value)
        self.number(float(len(value)))

    def data(self, value: bytes) -> None:
        self._data.append(value)
        self._data_bytes += len(value)
        if self._data_bytes > _BATCH_BYTES:
            self._flush()

    def hexdigest(self) -> str:
        self._flush()
        return hashlib.sha256(self._number_hash.digest() + self._text_hash.digest()).hexdigest()[:32]

    def so_far(self) -> str:
        """Tells two runs apart at some point. Unlike `hexdigest`, it leaves the batches, and so the digest, alone."""
        unhashed = bytes(self._numbers[: self._filled]) + b"".join(self._data) + ascii(self._texts).encode()
        return hashlib.sha256(self._number_hash.digest() + self._text_hash.digest() + unhashed).hexdigest()

    def _flush(self) -> None:
        self._number_hash.update(self._packer.pack_array_header(self._filled // _FLOAT_BYTES))
        self._number_hash.update(memoryview(self._numbers)[: self._filled])
        self._text_hash.update("".join(self._texts).encode(errors="replace"))
        self._text_hash.update(b"".join(self._data))
        self._texts.clear()
        self._data.clear()
        self._data_bytes = 0
        self._filled = 0
