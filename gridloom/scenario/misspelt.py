"""Finds misspelt overrides in a user's class. Python would silently leave the built-in behaviour in place."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import CodeType

from gridloom.model.errors import did_you_mean
from gridloom.protocol.message import Message


def missed_overrides(cls: type, base: type, attributes: bool) -> Iterator[tuple[str, str]]:
    """The problem and remedy for each public method, or attribute, that overrides nothing and that nothing uses.

    A helper is used if the class's code names it. A message handler carries the mark of its decorator.
    """
    members = {
        name: member for owner in reversed(cls.__mro__) if _is_own(owner) for name, member in vars(owner).items()
    }
    functions = {name: member for name, member in members.items() if inspect.isfunction(member)}
    used = {name for function in functions.values() for name in _names(function.__code__)}
    inherited = {name for owner in cls.__mro__ if not _is_own(owner) for name in dir(owner)}
    left = [name for name in dir(base) if name[0] != "_" and name not in members and callable(getattr(base, name))]
    if attributes:
        used.discard("settings")  # Every system reads `self.settings`, which is no reason to set it on the class.
        left = [name for name in dir(base) if name[0] != "_" and name not in vars(cls)]
    for name, member in (members if attributes else functions).items():
        if name[0] == "_" or name in inherited or name in used or (name in functions and vars(member)):
            continue
        problem = f"gridloom never {'calls' if name in functions else 'reads'} {cls.__name__}.{name}"
        problem += "()" * (name in functions)
        if hint := did_you_mean(name, left):
            yield problem, hint
        elif name in functions and inherited.isdisjoint(functions) and not any(map(vars, functions.values())):
            yield f"{problem}, and the class overrides no method of {base.__name__}", ""


def missed_in_messages(agent: type) -> list[tuple[str, str]]:
    """The same for the message classes that an agent's file defines or imports. Others may call their helpers."""
    modules = (sys.modules.get(owner.__module__) for owner in agent.__mro__ if _is_own(owner))
    found = (item for module in modules if module for item in vars(module).values())
    messages = (item for item in found if inspect.isclass(item) and issubclass(item, Message) and _is_own(item))
    return [missed for cls in messages for missed in missed_overrides(cls, Message, attributes=False) if missed[1]]


def _is_own(cls: type) -> bool:
    return cls is not object and not cls.__module__.startswith("gridloom.")


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant
