"""What the systems' sections of a scenario have in common."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from gridloom.model.errors import InputError
from gridloom.model.settings import Settings, fold, keys_of, positive, read_table
from gridloom.model.units import counted, parse_size, parse_work
from gridloom.model.values import Varying, varying

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

TaskWork = Annotated[Varying, varying(positive(parse_work))]
FileSize = Annotated[Varying, varying(parse_size)]

DEAD_BEATS = 8


def with_defaults(defaults: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """A table, with what it leaves out filled in."""
    given = {fold(key) for key in table}
    return {key: value for key, value in defaults.items() if fold(key) not in given} | dict(table)


def part_for(cls: type[Settings], table: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a table that a class reads, as they are written."""
    return {key: value for key, value in table.items() if fold(key) in keys_of(cls)}


def leave_to_workload(keys: Container[str], table: Mapping[str, Any]) -> None:
    for key in table:
        if fold(key) in keys:
            raise InputError("[workload] decides this", "Remove the key.", place=key)


def read_timed(cls: type[S], table: Mapping[str, Any], following: Callable[[S], Mapping[str, Any]]) -> S:
    """Settings with `beat`, `dead` and `lease`. `following` gives the other defaults that follow from what is given."""
    given: Any = read_table(cls, table)
    dead_s = given.dead if "dead" in map(fold, table) else DEAD_BEATS * given.beat
    settings = read_table(cls, with_defaults({"dead": dead_s, "lease": dead_s * 7 / 8, **following(given)}, table))
    _check_timing(settings)
    return settings


def dealt(values: Sequence[T], hosts: int, key: str, warn: Callable[[str], None]) -> list[T]:
    """A value for each host, from a list that is dealt out in equal blocks."""
    if len(values) > hosts:
        warn(f"{key} lists {len(values):,} values for {counted(hosts, 'host')}, so some go unused.")
    return [values[k * len(values) // hosts] for k in range(hosts)]


def _check_timing(settings: Any) -> None:
    if settings.lease >= settings.dead:
        problem = "a lease would still hold when its holder's successor is appointed"
        raise InputError(problem, "Make lease shorter than dead.", place="lease")
    if settings.lease <= settings.beat:
        problem = f"a lease of {settings.lease:g} s would lapse between two beats, which are {settings.beat:g} s apart"
        raise InputError(problem, "Make lease and dead several beats long.", place="lease")
