"""A claim: what was published, the runs that test it, and the figures that it takes from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gridloom.published.bands import Band
from gridloom.studies.variants import Changes

SCENARIOS = Path(__file__).parent / "scenarios"

Standing = Literal[
    "reproduced", "in part", "fitted", "by construction", "right direction", "not reproduced", "own figure"
]
Summaries = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Case:
    """A scenario on some seeds. In its place, a claim's function gets what `read` takes from their summaries."""

    scenario: Path
    changes: Changes
    read: Callable[[Summaries], Any]
    seeds: Sequence[int] = (1,)
    tables: tuple[str, ...] = ()


Value = Callable[[Case], Any]
"""What a case's `read` gives, or None unless all its runs have been made."""


@dataclass(frozen=True)
class Search:
    """Cases of which only some are needed. In its place, a claim's function gets the values of those, by their keys."""

    cases: Mapping[Any, Case]
    needs: Callable[[Mapping[Any, Any]], Iterable[Any]]
    """The keys to try next, given the values so far."""

    def reached(self, value: Value) -> dict[Any, Case]:
        values: dict[Any, Any] = {}
        while None not in values.values() and (more := [key for key in self.needs(values) if key not in values]):
            values |= {key: value(self.cases[key]) for key in more}
        return {key: self.cases[key] for key in values}


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float | Sequence[float]
    band: Band | None = None
    published: float | Sequence[float | None] = ()
    at: Sequence[object] = ()
    """What each of several values is for."""
    digits: int = 1


Figures = Iterator[Figure]
Measure = Callable[..., Iterable[Figure]]


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    standing: Standing
    """The verdict, as long as every figure is within its band."""
    measure: Measure
    cases: tuple[Any, ...]
    """The arguments of `measure`: cases, searches, or lists and dicts of them."""


@dataclass
class Claims:
    """Those of one system."""

    system: str
    all: list[Claim] = field(default_factory=list)

    def add(self, number: str, statement: str, standing: Standing, *cases: Any) -> Callable[[Measure], Measure]:
        def register(measure: Measure) -> Measure:
            self.all.append(Claim(f"{self.system}-{number}", statement, standing, measure, cases))
            return measure

        return register


def map_cases(nested: Any, change: Callable[[Case], Any], value: Value) -> Any:
    if isinstance(nested, Search):
        nested = nested.reached(value)
    if isinstance(nested, Mapping):
        return {key: map_cases(item, change, value) for key, item in nested.items()}
    if isinstance(nested, list | tuple):
        return [map_cases(item, change, value) for item in nested]
    return change(nested)


def cases_of(claim: Claim, value: Value) -> list[Case]:
    """Those that it is known to need so far."""
    found: list[Case] = []
    map_cases(claim.cases, found.append, value)
    return found


def change(new: float, old: float) -> float:
    """In percent."""
    return 100 * (new / old - 1)
