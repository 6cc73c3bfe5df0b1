"""Reads the values of a host group's keys `gpus`, `gpu_speed` and `gpu_kind`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from gridloom.model.errors import InputError, located, nearest
from gridloom.model.hosts.host import parse_gpu_kind, parse_gpus
from gridloom.model.settings import Fraction, Read, Settings, as_table, fold, positive, read_table, texts
from gridloom.model.units import parse_speed
from gridloom.model.values import FAMILIES, Varying, read_counts, read_varying, varying

T = TypeVar("T")

MOST_KINDS = 16

_DISTRIBUTION_WORDS = (*FAMILIES, "min", "max", "mean", "median", "normal", "poisson", "binomial", "geometric", "file")
_BY_KIND = 'Write it like gpus = { nvidia = { count = 2, speed = "5Tf" }, intel = 1 }.'


def _read_counts(value: object) -> Varying:
    return read_counts(value, parse_gpus)


class GpuSettings(Settings):
    count: Annotated[Varying, Read(_read_counts)] = (1,)
    """How many GPUs of this kind a host has: a whole number, a list or a distribution."""
    speed: Annotated[Varying, varying(positive(parse_speed))] | None = None
    """The peak speed of one. Default: the group's `gpu_speed`."""
    fraction: Fraction = 1.0
    """The chance that a host has GPUs of this kind, whatever other kinds it has."""


def read_gpus(value: object) -> Varying | dict[str, GpuSettings]:
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        raise InputError("a list gives the numbers of GPUs of different hosts", _BY_KIND)
    return _by_kind(value, _read_kind) if _names_kinds(value) else _read_counts(value)


def read_gpu_speeds(value: object) -> Varying | dict[str, Varying]:
    return _by_kind(value, _read_speeds) if _names_kinds(value) else _read_speeds(value)


def read_gpu_kinds(value: object) -> tuple[str, ...]:
    return tuple(map(parse_gpu_kind, texts(value)))


def _read_speeds(value: object) -> Varying:
    return read_varying(value, positive(parse_speed))


def _read_kind(value: object) -> GpuSettings:
    return read_table(GpuSettings, value if _names_kinds(value) else {"count": value})


def _names_kinds(value: object) -> bool:
    """Whether it is a table, and neither a distribution nor a misspelt one."""
    if not isinstance(value, Mapping):
        return False
    return not any(nearest(fold(str(key)), _DISTRIBUTION_WORDS, 0.8) for key in value)


def _by_kind(table: object, read: Callable[[Any], T]) -> dict[str, T]:
    kinds: dict[str, T] = {}
    for name, value in as_table(table).items():
        with located(place=name):
            kind = parse_gpu_kind(name)
            if kind in ("kind", "type", *GpuSettings.__struct_fields__):
                raise InputError("the name of a kind of GPU is expected here", _BY_KIND)
            if kind in kinds:
                raise InputError("the kind is given twice, in different spellings", "Remove one.")
            if len(kinds) == MOST_KINDS:
                raise InputError(f"there are over {MOST_KINDS} kinds", "Give fewer.")
            kinds[kind] = read(value)
    return dict(sorted(kinds.items()))
