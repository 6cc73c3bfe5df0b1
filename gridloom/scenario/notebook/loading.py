"""What a saved notebook file calls. Stored run folders name these functions, so they keep their names and arguments."""

from __future__ import annotations

import base64
import pickle
import sys
import types
from collections.abc import Mapping
from typing import Any

import msgspec

PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"


def load(python: str, saved: str) -> dict[str, Any]:
    """The saved classes and functions by name. Each call makes new ones, with globals of their own."""
    if python != PYTHON:
        raise ImportError(f"it has bytecode for {python}, and this is {PYTHON}. Run it with that Python")
    definitions: dict[str, Any] = pickle.loads(base64.b64decode(saved))
    return definitions


def make_struct(
    module: str,
    qualname: str,
    bases: tuple[type, ...],
    options: dict[str, Any],
    fields: Mapping[str, Any],
    has_post_init: bool,
) -> type:
    """A message or settings class with its fields. Their types and its methods are set later, as they may name it."""

    def post_init(self: Any) -> None:
        """msgspec keeps the method that the class had when it was made."""
        vars(made)["__post_init__"](self)

    members: dict[str, Any] = {
        "__module__": module,
        "__qualname__": qualname,
        "__annotations__": dict.fromkeys(fields, Any),
    }
    for name, (encoded, default, factory) in fields.items():
        given = {"default": default} if factory is msgspec.NODEFAULT else {"default_factory": factory}
        members[name] = msgspec.field(name=encoded, **given)
    members |= {"__post_init__": post_init} if has_post_init else {}
    made = types.new_class(qualname.rpartition(".")[2], bases, options, lambda namespace: namespace.update(members))
    return made


def set_members(cls: type, members: Mapping[str, Any]) -> None:
    for name, member in members.items():
        setattr(cls, name, member)
