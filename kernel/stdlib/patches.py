"""Replaces functions of the standard library for agents, and leaves them as they are for all other code.

A replacement is called with the running agent, the real function, and the caller's arguments. A built-in function is
changed in place, so that every reference to it follows: `from time import monotonic`, or a default argument.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType
from typing import Any

from gridloom.kernel.hosts.context import KernelContext
from gridloom.kernel.stdlib.cpython import builtin, set_member
from gridloom.kernel.stdlib.running import TopLevel
from gridloom.kernel.tasks.this_thread import thread

Replacement = Callable[..., Any]

_DEBUGGERS = ("bdb", "pydevd", "_pydevd")
_MISSING = object()
_CHOOSERS: dict[tuple[object, str], Any] = {}
"""They are kept, so that one which a user's file imported as it loaded is the one in force during the run."""


def unpatched(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of a built-in function that gives the real result even in an agent's code."""
    real: Callable[..., Any] = builtin(function).real if type(function) is BuiltinFunctionType else function
    return real


def _called_by_debugger() -> bool:
    """A debugger that has stopped in an agent waits, starts threads and talks to its editor, and must be let."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_globals.get("__name__") != "gridloom.kernel.engine":
        if str(frame.f_globals.get("__name__")).startswith(_DEBUGGERS):
            return True
        frame = frame.f_back
    return False


def _choosing(real: Callable[..., Any], replacement: Replacement, top_level: bool) -> Callable[..., Any]:
    def choose(*arguments: object, **options: object) -> Any:
        agent = thread.clock.current
        if top_level:
            modelled = type(agent) is KernelContext or type(agent) is TopLevel
        else:
            modelled = type(agent) is KernelContext and not _called_by_debugger()
        return replacement(agent, real, *arguments, **options) if modelled else real(*arguments, **options)

    return choose


def _name_after(chooser: Any, function: object, owner: Any, name: str) -> None:
    """So that it pickles by name, as when another thread hands it to Dask."""
    chooser.__wrapped__, chooser.__name__ = function, name
    if isinstance(owner, type):
        chooser.__module__, chooser.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    else:
        chooser.__module__, chooser.__qualname__ = owner.__name__, name


def _put_back(owner: Any, name: str, before: object) -> None:
    if before is not _MISSING:
        setattr(owner, name, before)
    elif name in vars(owner):
        delattr(owner, name)


def ignored(*arguments: object, **options: object) -> None:
    """The replacement for a call that would change a setting of the caller's whole process."""


class Patches:
    """The changes that are in force. With `top_level`, one also applies while a user's file is imported.

    Ctrl-C may come at any line, so each change is noted before it is made, and can be undone twice.
    """

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def replace(self, owner: Any, name: str, replacement: Replacement, top_level: bool = False) -> None:
        function = getattr(owner, name, None)
        if type(function) is BuiltinFunctionType and not isinstance(owner, type):
            self.redirect(function, replacement, top_level)
        elif function is not None:  # Otherwise this platform lacks it.
            chooser = _CHOOSERS.get((owner, name))
            if chooser is None or chooser.__wrapped__ is not function:
                chooser = _CHOOSERS[owner, name] = _choosing(function, replacement, top_level)
                _name_after(chooser, function, owner, name)
            self.set(owner, name, chooser)

    def redirect(self, function: Any, replacement: Replacement, top_level: bool) -> None:
        self.redirect_for_all(function, _choosing(builtin(function).real, replacement, top_level))

    def redirect_for_all(self, function: Any, to: Callable[..., Any]) -> None:
        """Not only for agents. `to` gets just the caller's arguments."""
        changed = builtin(function)
        self._undo.append(changed.restore)
        changed.redirect(to)

    def replace_class_method(self, cls: type, name: str, replacement: Replacement) -> None:
        """The replacement gets the class as the first of the caller's arguments."""
        before = vars(cls)[name]
        self._undo.append(lambda: set_member(cls, name, before))
        set_member(cls, name, classmethod(_choosing(before, replacement, True)))

    def set(self, owner: Any, name: str, value: object) -> None:
        before = type(owner) if name == "__class__" else vars(owner).get(name, _MISSING)
        self._undo.append(lambda: _put_back(owner, name, before))
        setattr(owner, name, value)

    def append(self, items: list[Any], item: object) -> None:
        self._undo.append(lambda: items.remove(item) if item in items else None)
        items.append(item)

    def undo(self) -> None:
        while self._undo:
            self._undo[-1]()
            self._undo.pop()
