"""Methods of a user's class that will never run. A misspelt one would leave the built-in rule in place, silently."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Iterator
from types import CodeType


def missed_overrides(cls: type, base: type) -> Iterator[str]:
    """A helper is told from a slip by its being named in the class's code, and a handler by its decorator's mark."""
    members = {
        name: member for owner in reversed(cls.__mro__) if _is_own(owner) for name, member in vars(owner).items()
    }
    functions = {name: member for name, member in members.items() if inspect.isfunction(member)}
    used = {name for function in functions.values() for name in _names(function.__code__)}
    inherited = {name for owner in cls.__mro__ if not _is_own(owner) for name in dir(owner)}
    left = [name for name in dir(base) if name[0] != "_" and name not in members and callable(getattr(base, name))]
    for name, function in functions.items():
        if name[0] == "_" or name in inherited or name in used or vars(function):
            continue
        if near := difflib.get_close_matches(name, left, 1, 0.8):
            yield f"gridloom never calls {cls.__name__}.{name}(). Did you mean '{near[0]}'?"
        elif inherited.isdisjoint(functions) and not any(map(vars, functions.values())):
            yield f"gridloom never calls {cls.__name__}.{name}(), and the class overrides no method of {base.__name__}."


def _is_own(cls: type) -> bool:
    return cls is not object and not cls.__module__.startswith("gridloom.")


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant
