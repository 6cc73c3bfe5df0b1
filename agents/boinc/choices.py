"""Kinds of values that both the projects' and the clients' keys take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from gridloom.model.errors import InputError, located
from gridloom.model.settings import Read, choice, frozen, read_table
from gridloom.model.units import parse_number
from gridloom.protocol.system import ClassSettings, Grid


def _flag(value: object) -> bool:
    words = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
    if str(value).strip().lower() not in words:
        raise InputError(f"{value!r:.80} is not a yes or a no", "Write true or false.")
    return words[str(value).strip().lower()]


def share(value: object) -> float:
    weight = parse_number(value)
    if weight and not 1e-3 <= weight <= 1e6:
        raise InputError(f"{value!r} is not allowed", "Give 0, or a weight from 0.001 to 1,000,000.")
    return weight


Flag = Annotated[bool, Read(_flag)]
Share = Annotated[float, Read(share)]


def read_policy(value: object, built_in: Mapping[str, type], base: type, grid: Grid) -> tuple[Any, Mapping[str, Any]]:
    """A policy's class and its params, from a name or from `{ class = ..., params = ... }`."""
    if isinstance(value, Mapping):
        settings = read_table(ClassSettings, value)
        with located(place="class"):
            return grid.load_class(settings.source, base), settings.params
    return built_in[choice(*built_in)(value)], frozen({})
