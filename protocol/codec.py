# Compiled with mypyc.
"""Messages and stored values as msgpack, and the rule that both are immutable."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

import msgpack
import msgspec
import msgspec.inspect

from gridloom.protocol.message import TYPES, Message, encode, is_array, type_name

MAX_MESSAGE_BYTES: Final = 16 * 1024 * 1024
MAX_NESTING: Final = 10_000

_MESSAGE: Final = 1
_FROZENSET: Final = 2
_ARRAY: Final = 3
_BIG_INTEGER: Final = 4


def pack(message: Message) -> tuple[str, bytes]:
    """The name of the message's type, and its fields encoded."""
    cls = type(message)
    try:
        body = encode(message)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{cls.__name__} cannot be sent: {error}") from None
    if len(body) > MAX_MESSAGE_BYTES:
        raise ValueError(
            f"{cls.__name__} encodes to {len(body):,} bytes, above the limit of {MAX_MESSAGE_BYTES:,}. "
            "To model a large file, send a small message whose wire_size() returns the file's size."
        )
    return _type_name(cls), body


def unpack(name: str, body: bytes) -> Message:
    cls = TYPES.get(name)
    if cls is None:
        raise TypeError(f"no message class {name} is defined here. Define it at the top level of its file.")
    try:
        return _decoder(cls).decode(body)
    except msgspec.DecodeError as error:
        raise TypeError(f"a field of {name} does not fit its annotation: {error}") from None


@lru_cache(maxsize=256)
def is_loosely_typed(cls: type[Message]) -> bool:
    """Whether a field is annotated so vaguely that one message's round trip says nothing of the next one's."""
    seen: list[object] = []
    parts: list[object] = [msgspec.inspect.type_info(cls)]
    while parts:
        part = parts.pop()
        if isinstance(part, msgspec.inspect.AnyType) or (
            isinstance(part, msgspec.inspect.CustomType) and part.cls.__name__ != "ndarray"
        ):
            return True
        if isinstance(part, tuple):
            parts.extend(part)
        elif isinstance(part, (msgspec.inspect.Type, msgspec.inspect.Field)) and not any(part is old for old in seen):
            seen.append(part)
            parts.extend(msgspec.structs.astuple(part))
    return False


def round_trip(message: Message) -> Message:
    """The message as another process would get it. Raises if that differs from the original."""
    TYPES[type_name(type(message))] = type(message)  # Its file may have been loaded again since.
    name, body = pack(message)
    copy = unpack(name, body)
    if not _same(message, copy):
        raise TypeError(
            f"{message!r:.200} would reach another process as {copy!r:.200}. "
            "Annotate each field with its exact, immutable type, such as tuple[int, ...]."
        )
    return copy


def _same(sent: Any, copy: Any) -> bool:
    if isinstance(sent, msgspec.Struct):
        return type(sent) is type(copy) and _same(msgspec.structs.astuple(sent), msgspec.structs.astuple(copy))
    if isinstance(sent, tuple):
        return isinstance(copy, tuple) and all(_same(a, b) for a, b in zip(sent, copy, strict=True))
    if is_array(sent):
        return is_array(copy)
    return bool(sent == copy or sent != sent) and not isinstance(copy, (list, dict, set))


def is_hashable(value: object) -> bool:
    """A quick test of immutability: it is false for a message with any list, dict, set or array inside."""
    try:
        hash(value)
    except TypeError:
        return False
    return True


def check_nesting(value: object) -> None:
    """Call it before the other checks, whose recursion could overflow the C stack."""
    parts: list[Any] = [value]
    for _ in range(MAX_NESTING + 1):
        inner: list[Any] = [msgspec.structs.astuple(part) for part in parts if isinstance(part, msgspec.Struct)]
        inner += [part for part in parts if isinstance(part, (tuple, frozenset))]
        if not inner:
            return
        parts = [item for items in inner for item in items]
    raise ValueError(f"a {type(value).__name__} is nested over {MAX_NESTING:,} deep: keep a long chain as one tuple")


def check_immutable(value: object, where: str) -> None:
    """Raises unless the value is one that two agents could hold without sharing state."""
    if value is None or isinstance(value, (int, float, str, bytes)):
        return
    if isinstance(value, tuple):
        for item in value:
            check_immutable(item, where)
    elif isinstance(value, msgspec.Struct) and value.__struct_config__.frozen:
        if not is_hashable(value):
            for name in value.__struct_fields__:
                check_immutable(getattr(value, name), f"{type(value).__name__}.{name}")
    elif isinstance(value, frozenset):
        check_immutable(tuple(value), where)
    elif is_array(value):
        array: Any = value
        if array.dtype.kind in "OV":
            raise TypeError(f"{where} is an array of objects or records. Give each column an array of its own.")
        if array.flags.writeable or (is_array(array.base) and array.base.flags.writeable):
            raise TypeError(f"{where} is an array that can still change. Copy it and call setflags(write=False).")
    elif type(value).__module__ != "numpy":
        raise TypeError(
            f"{where} holds a {type(value).__name__}, but must be immutable: "
            "use numbers, strings, bytes, tuples, frozensets, Messages or read-only arrays."
        )


def check_storable(value: object) -> None:
    """Raises unless the value is immutable, and would come back from a disk as it is."""
    if not isinstance(value, tuple):
        check_immutable(value, "a value in store")
    elif type(value) is tuple:
        for item in value:
            check_storable(item)
    else:
        raise TypeError(f"a {type(value).__name__} would come back from store as a plain tuple: make it a Message")


def pack_value(value: object) -> bytes:
    """Any immutable value, with enough of its types to bring it back equal."""
    packed: bytes = msgpack.packb(value, default=_to_extension)
    return packed


def unpack_value(data: bytes) -> Any:
    return msgpack.unpackb(data, use_list=False, ext_hook=_from_extension)


def _to_extension(value: Any) -> object:
    if isinstance(value, Message):
        return msgpack.ExtType(_MESSAGE, pack_value(pack(value)))
    if isinstance(value, frozenset):
        return msgpack.ExtType(_FROZENSET, pack_value(tuple(value)))
    if isinstance(value, int):
        return msgpack.ExtType(_BIG_INTEGER, hex(value).encode())
    if is_array(value):
        return msgpack.ExtType(_ARRAY, encode(value))
    if type(value).__module__ == "numpy":
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be stored: make it a Message")


def _from_extension(code: int, data: bytes) -> object:
    if code == _BIG_INTEGER:
        return int(data, 16)
    parts = unpack_value(data)
    if code == _MESSAGE:
        return unpack(parts[0], parts[1])
    return frozenset(parts) if code == _FROZENSET else _array(parts)


def _decode_custom_type(annotation: Any, plain: Any) -> object:
    """For the annotations that msgspec does not know. It then checks that the result is of that class."""
    return _array(plain) if annotation.__name__ == "ndarray" else plain


def _array(parts: Any) -> object:
    import numpy

    dtype, shape, data = parts
    return numpy.frombuffer(data, dtype=dtype).reshape(shape)


_type_name: Final = lru_cache(maxsize=1024)(type_name)


@lru_cache(maxsize=1024)
def _decoder(cls: type[Message]) -> msgspec.msgpack.Decoder[Message]:
    return msgspec.msgpack.Decoder(cls, dec_hook=_decode_custom_type)
