"""A figure that has a value, which the run cannot tell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Unknown:
    reason: str


def with_nulls(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {key: None if isinstance(value, Unknown) else value for key, value in figures.items()}


def reasons_of(figures: Mapping[str, Any], prefix: str) -> dict[str, str]:
    return {f"{prefix}.{key}": value.reason for key, value in figures.items() if isinstance(value, Unknown)}
