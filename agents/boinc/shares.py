"""A resource share, as both the projects' and the clients' keys take it."""

from __future__ import annotations

from typing import Annotated

from gridloom.model.errors import InputError
from gridloom.model.settings import Read
from gridloom.model.units import parse_number


def share(value: object) -> float:
    weight = parse_number(value)
    if weight and not 1e-3 <= weight <= 1e6:
        raise InputError(f"{value!r} is not allowed", "Give 0, or a weight from 0.001 to 1,000,000.")
    return weight


Share = Annotated[float, Read(share)]
