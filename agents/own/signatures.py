"""Checks that a user's agent can be called as a run will call it. Each raises `InputError`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from gridloom.model.errors import InputError
from gridloom.protocol.agent import Agent


def check_agent(agent: type[Agent]) -> None:
    """Python would run none of these as their author meant, and would not say so."""
    try:
        if any(inspect.isfunction(getattr(agent, name)) for name in ("__new__", "__init__")):
            inspect.signature(agent).bind()  # For a built-in method it would have to compile Python's tokenizer.
    except TypeError:
        raise InputError(
            f"{agent.__name__}.__init__ needs arguments", "Take none, and read settings from self.params."
        ) from None
    if inspect.isgeneratorfunction(agent.run) or inspect.isasyncgenfunction(agent.run):
        raise InputError(f"{agent.__name__}.run contains yield", "Make it `async def`, and wait with `await`.")
    for name in ("on_end", "snapshot"):
        if inspect.iscoroutinefunction(getattr(agent, name)):
            raise InputError(f"{agent.__name__}.{name} cannot wait", "Write `def`, not `async def`.")


def check_main(main: Callable[..., Any]) -> None:
    if not inspect.iscoroutinefunction(main):
        raise InputError(f"{main.__name__}() is not a coroutine function", "Write `async def`, without yield.")
    try:
        inspect.signature(main).bind()
    except TypeError:
        remedy = "Take none, and read settings from gridloom.current_agent().params."
        raise InputError(f"{main.__name__}() needs arguments", remedy) from None
