"""The base of everything that agents send to one another."""

from __future__ import annotations

from typing import Any, dataclass_transform

import msgspec

TYPES: dict[str, type[Message]] = {}
"""Every message class by its name on the wire. Nothing from the wire is looked up anywhere else."""


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Message(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A frozen, typed record. Fields hold immutable values (tuples, not lists) or read-only numpy arrays."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        TYPES[type_name(cls)] = cls

    def wire_size(self) -> int:
        """The bytes that the link model charges: the encoded length. A message that stands for a file overrides it."""
        return len(encode(self))


def type_name(cls: type[Message]) -> str:
    return f"{cls.__module__.removeprefix('_own_')}.{cls.__qualname__}"


def is_array(value: object) -> bool:
    """Whether this is a numpy array, without the cost of importing numpy."""
    return type(value).__name__ == "ndarray"


def _encode_numpy(value: Any) -> object:
    if is_array(value) and value.dtype.kind not in "OV":
        return value.dtype.str, value.shape, value.tobytes()
    if type(value).__module__ == "numpy" and not is_array(value):
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be encoded")


encode = msgspec.msgpack.Encoder(enc_hook=_encode_numpy).encode
encode_in_order = msgspec.msgpack.Encoder(enc_hook=_encode_numpy, order="deterministic").encode
"""Sorts the members of sets, so that equal messages give equal bytes in every process."""
