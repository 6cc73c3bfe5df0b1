"""`gridloom compare`: the figures of two runs, side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError, located
from gridloom.model.units import counted, format_time, parse_fraction, parse_number
from gridloom.runs.figures import ABOUT, RunFigures, bound_of, matching_figures, reasons_in_words
from gridloom.runs.stored import read_summary


@dataclass(frozen=True)
class Difference:
    figure: str
    a: float | None
    b: float | None
    change: float | None
    """As a fraction of `a`. None if a run is incomplete, has no value or only a bound, or if `a` alone is 0."""
    beyond: bool
    """Whether it is beyond the tolerance."""


@dataclass(frozen=True)
class Comparison:
    about: dict[str, tuple[Any, Any]]
    figures: list[Difference]
    warnings: list[str]
    problems: list[str]
    """Why the runs are not within the tolerance."""


def compare(a: Path, b: Path, part: str | None, amount: str | None, only: Sequence[str]) -> Comparison:
    """`part` and `amount` are `--tolerance` and `--margin`. A figure passes if its change is within either."""
    with located(place="--tolerance"):
        tolerance = parse_fraction(part) if part is not None else None if amount is None else 0.0
    with located(place="--margin"):
        margin = 0.0 if amount is None else parse_number(amount)
    summaries = _summary(a), _summary(b)
    both = RunFigures(summaries[0]), RunFigures(summaries[1])
    names = list(dict.fromkeys(both[0].names() + both[1].names()))
    chosen = matching_figures(names, only) if only else names
    complete = all(summary["complete"] for summary in summaries)
    one_release = summaries[0].get("version") == summaries[1].get("version")
    figures = []
    for name in chosen:
        old, new = (run.value(name) for run in both)
        bound = bound_of(name)
        comparable = complete and (bound is None or all(run.value(bound.figure) is not None for run in both))
        # A figure that one of two releases does not have at all is no change in the result.
        judged = one_release or None not in (old, new) or all(run.has_key(name) for run in both)
        beyond = judged and tolerance is not None and _differ(old, new, tolerance, margin)
        figures.append(Difference(name, old, new, _change(old, new) if comparable else None, beyond))
    runs = list(zip((a, b), summaries, both, strict=True))
    unfinished = [_incomplete(path, summary) for path, summary, _ in runs if not summary["complete"]]
    warnings = [f"{path}: {text}" for path, summary, run in runs for text in _warnings(summary, run, chosen)]
    about = {key: (summaries[0].get(key), summaries[1].get(key)) for key in ABOUT if any(key in s for s in summaries)}
    if tolerance is None:
        return Comparison(about, figures, warnings + unfinished, [])
    outside = sum(figure.beyond for figure in figures)
    problems = [f"The tolerance is exceeded in {outside:,} of {counted(len(figures), 'figure')}."] if outside else []
    return Comparison(about, figures, warnings, problems + unfinished)


def _summary(file: Path) -> dict[str, Any]:
    summary = read_summary(file)
    if "study" in summary:
        raise InputError(f"this is a {summary['study']}, not a run", "Its tables compare its runs.", file)
    if "timing" not in summary:
        raise InputError("the run is still going, or was killed before it had figures", "Let it end first.", file)
    return summary


def _warnings(summary: Mapping[str, Any], run: RunFigures, names: Sequence[str]) -> Iterator[str]:
    yield from summary.get("warnings", ())
    yield from reasons_in_words({name: reason for name in names if (reason := run.reason(name))})


def _incomplete(path: Path, summary: Mapping[str, Any]) -> str:
    stopped = f": it stopped at {format_time(summary['end_s'])}, so no change is given" if "end_s" in summary else ""
    return f"{path} is incomplete{stopped}."


def _change(a: float | None, b: float | None) -> float | None:
    if a is None or b is None:
        return None
    return 0.0 if a == b else (b - a) / abs(a) if a else None


def _differ(a: float | None, b: float | None, tolerance: float, margin: float) -> bool:
    if a is None or b is None:
        return a != b
    return not abs(b - a) <= max(tolerance * abs(a), margin) * (1 + 1e-12)
