"""Reads a table of a scenario into a typed record, with errors that name the key."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from types import MappingProxyType, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, dataclass_transform, get_args, get_origin

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.units import parse_fraction, parse_number, parse_time

Parse = Callable[[Any], Any]


class Read(msgspec.Struct, frozen=True):
    """In `Annotated[type, Read(parse)]`: how the value in the file becomes the field."""

    parse: Parse


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(msgspec.field,))
class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of one table. A field without a `Read` is another `Settings`, or else is validated by msgspec.

    A default that is a string is parsed like a value in the file, so that it can have a unit.
    """


S = TypeVar("S", bound=Settings)


def fold(key: str) -> str:
    """Keys and keywords are the same whatever their letter case, and with - or _."""
    return key.strip().lower().replace("-", "_")


def read_table(cls: type[S], table: object, elsewhere: Iterable[str] = ()) -> S:
    """`elsewhere` are keys that another reader has removed from the table. They are suggested for a misspelt key."""
    fields = keys_of(cls)
    values: dict[str, Any] = {}
    # `format` is read first: if it is newer, that is the cause of any unknown key.
    for key, value in sorted(as_table(table).items(), key=lambda item: fold(item[0]) != "format"):
        with located(place=key):
            if fold(key) not in fields:
                raise InputError("unknown key", suggest(key, [*fields, *elsewhere]))
            field, parse = fields[fold(key)]
            if field.name in values:
                raise InputError("the key is given twice, in different spellings", "Remove one.")
            values[field.name] = parse(value)
    for key in _keys_without_a_plain_default(cls):
        field, parse = fields[key]
        if field.name not in values:
            with located(place=key):
                if field.required:
                    raise InputError("this key is required", "Add it.")
                values[field.name] = parse(field.default)
    return cls(**values)


@cache
def _keys_without_a_plain_default(cls: type[Settings]) -> list[str]:
    return [key for key, (field, _) in keys_of(cls).items() if field.required or isinstance(field.default, str)]


def read_named(table: object, read: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Reads tables that the user names, such as `[hosts.NAME]`."""
    named = {}
    for name, value in as_table(table).items():
        with located(place=name):
            if not isinstance(value, Mapping):
                raise InputError("a named table is expected here", f"Add a name to the heading above '{name}'.")
            if not re.fullmatch(r"\w[\w .-]{0,99}", name):
                raise InputError("this cannot be a name", "Use up to 100 letters, digits, spaces, _, - and dots.")
            named[name] = read(name, value)
    return named


def without_effect(place: str, written: Iterable[str], *cases: tuple[str, bool, str]) -> Iterator[str]:
    """A warning for each written key that has no effect. A case is (keys, whether they have no effect, why)."""
    reasons = {key: why for keys, ignored, why in reversed(cases) if ignored for key in keys.split()}
    for key in written:
        if fold(key) in reasons:
            yield f"{place}.{key} has no effect {reasons[fold(key)]}."


def as_table(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise InputError(f"{value!r:.80} is not a table", "Write it as { key = value }, or under a [heading].")
    return dict(value)


def frozen(value: Any) -> Any:
    """A copy that cannot be changed, for agents that must share no state. Keys are sorted, as TOML keeps no order."""
    if isinstance(value, Mapping):
        return MappingProxyType({key: frozen(value[key]) for key in sorted(value, key=str)})
    return tuple(frozen(item) for item in value) if isinstance(value, list | tuple) else value


def whole(low: int, high: int) -> Parse:
    def parse(value: object) -> int:
        try:
            return int(msgspec.convert(value, Annotated[int, msgspec.Meta(ge=low, le=high)], strict=False))
        except msgspec.ValidationError:
            raise InputError(f"{value!r:.80} is not allowed", f"Give a whole number from {low} to {high:,}.") from None

    return parse


def positive(parse: Callable[[Any], float]) -> Callable[[Any], float]:
    def parse_positive(value: object) -> float:
        number = parse(value)
        if number <= 0:
            raise InputError(f"{value!r} is not allowed", "Give a value above 0.")
        return number

    return parse_positive


def choice(*words: str) -> Parse:
    def parse(value: object) -> str:
        for word in words:
            if isinstance(value, str) and fold(value) == fold(word):
                return word
        raise InputError(f"{value!r:.80} is not known", suggest(str(value), words))

    return parse


def or_off(parse: Parse) -> Read:
    """The value, or None for "off"."""

    def parse_or_off(value: object) -> Any:
        if value is False or fold(str(value)) in ("off", "none"):
            return None
        try:
            return parse(value)
        except InputError as error:
            raise InputError(error.problem, f'{error.remedy} Or write "off".') from None

    return Read(parse_or_off)


def file_format(current: int) -> Parse:
    def parse(value: object) -> int:
        if whole(1, 1_000_000)(value) != current:
            raise InputError(f"this version of gridloom reads format {current}, not {value}", "Upgrade gridloom.")
        return current

    return parse


def flag(value: object) -> bool:
    words = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
    if fold(str(value)) not in words:
        raise InputError(f"{value!r:.80} is neither true nor false", "Write true or false.")
    return words[fold(str(value))]


def texts(value: object) -> tuple[str, ...]:
    """One string, or a list of them."""
    items: Any = value if isinstance(value, list | tuple) else [value]
    if not items or not all(isinstance(item, str) for item in items):
        raise InputError(f"{value!r:.80} is not a name or a list of names", 'Write it like "a" or ["a", "b"].')
    return tuple(items)


Time = Annotated[float, Read(parse_time)]
Period = Annotated[float, Read(positive(parse_time))]
Positive = Annotated[float, Read(positive(parse_number))]
Fraction = Annotated[float, Read(parse_fraction)]
Flag = Annotated[bool, Read(flag)]
Names = Annotated[tuple[str, ...], Read(texts)]
Table = Annotated[Mapping[str, Any], Read(as_table)]


@cache
def keys_of(cls: type[Settings]) -> dict[str, tuple[msgspec.structs.FieldInfo, Parse]]:
    """Each key as a file spells it, with its field and its parser."""
    return {field.encode_name: (field, _parser(field.type)) for field in msgspec.structs.fields(cls)}


def _parser(annotation: Any) -> Parse:
    for candidate in (annotation, *get_args(annotation)):
        for metadata in getattr(candidate, "__metadata__", ()):
            if isinstance(metadata, Read):
                return metadata.parse
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    for candidate in options:
        if get_origin(candidate) is None and isinstance(candidate, type) and issubclass(candidate, Settings):
            return partial(read_table, candidate)
        words = get_args(candidate) if get_origin(candidate) is Literal else ()
        if words and all(isinstance(word, str) for word in words) and all(o in (candidate, NoneType) for o in options):
            return choice(*words)

    def convert(value: object) -> Any:
        try:
            return msgspec.convert(value, annotation)
        except msgspec.ValidationError as error:
            expected = str(error).replace("`", "").replace(" | null", "").replace("str", "text in quotes", 1)
            raise InputError(f"{value!r:.80} has the wrong type", f"{expected}.") from None

    return convert
