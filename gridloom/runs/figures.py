"""A run's figures by their dotted names, and why a figure has no value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from gridloom.agents.own.system import BY_LABEL
from gridloom.model.errors import InputError, suggest
from gridloom.runs.tables import UNWRITTEN
from gridloom.scenario.systems import SYSTEMS

ABOUT = ("scenario", "mode", "seed", "version", "complete", "speedup", "speedup_achieved", "nodes", "digest")
"""Keys of the summary that describe the run, and are no figures."""
_NO_FIGURES = (
    *ABOUT,
    "format",
    "duration_s",
    "timing",
    "tables",
    UNWRITTEN,
    "warnings",
    "null_reasons",
    "error",
    "fleet",
    "systems",
)
_MAX_DEPTH = 8
_MAX_NAMED = 4
_BOUND = re.compile(r"_(at_least|at_most)(?=(_[^.]*)?$)")
_RECORDED_TOTAL = re.compile(rf"(records|{BY_LABEL})\..*\.(count|sum)", re.DOTALL)


class NoValue(LookupError):
    """A run has no value for a figure that is needed."""


class Bound(NamedTuple):
    """A figure such as `makespan_at_least_s`, which a run gives even if it cannot give the figure itself."""

    figure: str
    """The name of the figure that it bounds."""
    words: str
    """`at least` or `at most`."""


class RunFigures:
    """The numbers in a summary, by dotted names such as `boinc.projects.search.waste`."""

    def __init__(self, summary: Mapping[str, Any]) -> None:
        self._summary = summary
        self._values = dict(_leaves({key: value for key, value in summary.items() if key not in _NO_FIGURES}))
        self._reasons: Mapping[str, str] = summary.get("null_reasons", {})

    def names(self) -> list[str]:
        """The figures that have a value, or a reason why they have none."""
        return [name for name, value in self._values.items() if value is not None or name in self._reasons]

    def has_key(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str) -> float | None:
        """A count or a sum of something that never happened is 0, though the summary has no key for it."""
        if name in self._values:
            return self._values[name]
        if not self._summary["complete"] or self.reason(name) is not None:
            return None
        section, _, key = name.partition(".")
        globs = declared_globs(self._summary, section, "zero_if_absent") if section in self._summary else ()
        if any(fnmatchcase(key, glob) for glob in globs):
            return 0
        labels_unknown = name.startswith(BY_LABEL) and BY_LABEL not in self._summary and self._summary.get("records")
        return 0 if _RECORDED_TOTAL.fullmatch(name) and not labels_unknown else None

    def at_best(self, name: str, better: str) -> float | None:
        """The figure, or else the bound that it cannot be better than. `better` is "lower" or "higher"."""
        if (value := self.value(name)) is not None:
            return value
        wanted = name, "at least" if better == "lower" else "at most"
        return next((bound for own, bound in self._values.items() if bound_of(own) == wanted), None)

    def reason(self, name: str) -> str | None:
        """Why a figure, or a table that holds it, is null. None if it has a value or does not apply."""
        while name and name not in self._reasons:
            name = name.rpartition(".")[0]
        return self._reasons.get(name)


def declared_globs(summary: Mapping[str, Any], section: str, attribute: str) -> Sequence[str]:
    """A system's `headlines` or `zero_if_absent`: from its class if it is built in, and else from the summary."""
    own = summary.get("systems", {}).get(section, {})
    globs: Sequence[str] = getattr(SYSTEMS[section], attribute) if section in SYSTEMS else own.get(attribute, ())
    return globs


def bound_of(name: str) -> Bound | None:
    """What a name such as `response_mean_at_least_s` bounds. None for any other name."""
    found = _BOUND.search(name)
    return Bound(name[: found.start()] + name[found.end() :], found[1].replace("_", " ")) if found else None


def reasons_in_words(reasons: Mapping[str, str]) -> list[str]:
    """From reasons by figure, a sentence for each reason that names the first few of its figures."""
    figures: dict[str, list[str]] = {}
    for figure, reason in reasons.items():
        figures.setdefault(reason, []).append(figure)
    return [f"No value for {first_few(names)}: {reason}" for reason, names in figures.items()]


def first_few(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join(names[:_MAX_NAMED]) + f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)


def matching_figures(names: Iterable[str], globs: Iterable[str], must_match: bool = True) -> list[str]:
    names, globs = list(names), list(globs)
    for glob in globs if must_match else ():
        if not any(_matches(name, glob) for name in names):
            raise InputError(f"'{glob}' matches no figure", suggest(glob, names), place="--only")
    return [name for name in names if any(_matches(name, glob) for glob in globs)]


def _matches(name: str, glob: str) -> bool:
    """A glob may match any run of whole dotted parts of a name."""
    return any(fnmatchcase(name, pattern) for pattern in (glob, f"{glob}.*", f"*.{glob}", f"*.{glob}.*"))


def _leaves(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, float | None]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and len(path) < _MAX_DEPTH:
            yield from _leaves(value, (*path, key))
        elif value is None or isinstance(value, int | float):
            yield ".".join((*path, key)), value
