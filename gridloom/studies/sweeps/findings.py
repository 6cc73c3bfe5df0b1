"""A sweep's summary and tables, from its runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gridloom.runs.figures import RunFigures
from gridloom.studies.analysis.means import ERROR_RATE, Estimate, Runs, difference_of, mean_of
from gridloom.studies.analysis.ranking import Objective, Standing, rank
from gridloom.studies.study import Table, run_warnings, warnings_of
from gridloom.studies.sweeps.design import Design, Point
from gridloom.studies.sweeps.objective import direction_warning, wrong_answers_warning
from gridloom.studies.sweeps.wording import point_name
from gridloom.studies.worker import RUN_FOLDER, Outcome

_MEAN = ("runs", "mean", "low", "high")
_DIFFERENCE = ("pairs", "difference", "difference_low", "difference_high")
_VERDICTS = ("best", "tied", "unknown", "worse")


class PointRuns(NamedTuple):
    """A point with its runs so far, by their seeds."""

    point: Point
    outcomes: dict[int, Outcome]
    runs: dict[int, RunFigures | None]


def figure_names(points: Sequence[PointRuns]) -> list[str]:
    return list(dict.fromkeys(name for own in points for run in own.runs.values() if run for name in run.names()))


def summaries_of(points: Sequence[PointRuns]) -> list[dict[str, Any]]:
    return [run["summary"] for own in points for run in own.outcomes.values() if "summary" in run]


def systems_of(points: Sequence[PointRuns]) -> dict[str, Any]:
    """What users' own systems declare of their figures."""
    return {name: about for own in summaries_of(points) for name, about in own.get("systems", {}).items()}


def findings(
    design: Design,
    points: Sequence[PointRuns],
    objective: Objective | None,
    precision: Mapping[str, Any] | None,
    unequal_lengths: bool,
) -> tuple[dict[str, Any], dict[str, Table]]:
    """Returns the summary and the tables. `precision` is the summary's key of that name."""
    names, looks = figure_names(points), len(precision["rounds"]) if precision else 1
    rows, missing = _point_rows(points, names, ERROR_RATE / looks)
    every = [(k, seed, run) for k, own in enumerate(points) for seed, run in own.outcomes.items()]
    warnings = run_warnings((run for _, _, run in every), lambda text: _points_with_warning(points, text))
    summary: dict[str, Any] = design.summary | {
        "seeds": list(dict.fromkeys(seed for _, seed, _ in every)),
        "points": len(points),
        "runs": len(every),
        "best": None,
        "precision": precision,
        "failures": [{"point": k, "seed": seed, **run} for k, seed, run in every if "error" in run],
        "missing_means": missing,
    }
    cautions = list(_no_effect_warning(points, names))
    if unequal_lengths:
        cautions.append("the points are measured for different lengths of time, so totals do not show which is better.")
    if systems := systems_of(points):
        summary["systems"] = systems
    columns = ["point", *design.columns, "figure", *_MEAN, *_DIFFERENCE, "note", "difference_note", "baseline"]
    tables = {"runs": _runs_table(design.columns, points, names), "points": (columns, rows)}
    if objective is not None:
        standings = sorted(enumerate(rank(objective, [own.runs for own in points], looks)), key=_best_first)
        summary["best"] = _best(design, objective, standings)
        tables["ranking"] = _ranking_table(design, standings)
        cautions += direction_warning(objective, systems)
        if (best := summary["best"]["point"]) is not None:
            named = [point_name(summary, dict(zip(design.columns, own.point.label, strict=True))) for own in points]
            runs = {name: list(filter(None, own.runs.values())) for name, own in zip(named, points, strict=True)}
            cautions += wrong_answers_warning(objective, named[best], runs)
    return summary | {"warnings": [*cautions, *warnings]}, tables


def _best_first(item: tuple[int, Standing]) -> tuple[int, float]:
    _, standing = item
    return _VERDICTS.index(standing.verdict), math.inf if standing.behind is None else standing.behind


def _best(design: Design, objective: Objective, standings: Sequence[tuple[int, Standing]]) -> dict[str, Any]:
    """A point that cannot be compared counts as tied too, so that an empty `tied` always means a sole winner."""
    point = next((k for k, own in standings if own.verdict == "best"), None)
    return objective._asdict() | {
        "point": point,
        "values": None if point is None else dict(zip(design.columns, design.points[point].label, strict=True)),
        "tied": [k for k, own in standings if own.verdict in ("tied", "unknown")],
        "unknown": [k for k, own in standings if own.verdict == "unknown"],
    }


def _ranking_table(design: Design, standings: Sequence[tuple[int, Standing]]) -> Table:
    more = "bounded", "behind", "margin", "p_value", "note"
    rows = [
        [k, *design.points[k].label, own.verdict, *own.mean.estimate, *(getattr(own, column) for column in more)]
        for k, own in standings
    ]
    return ["point", *design.columns, "verdict", *_MEAN, *more], rows


def _points_with_warning(points: Sequence[PointRuns], text: str) -> str:
    """Names the points that have a warning, unless all of them have it."""
    warned = [own.point.label for own in points if any(text in warnings_of(run) for run in own.outcomes.values())]
    named = "; ".join(", ".join(map(str, label)) for label in warned[:3]) + "; ..." * (len(warned) > 3)
    return f" (at {named})" if len(warned) < len(points) else ""


def _runs_table(keys: list[str], points: Sequence[PointRuns], names: list[str]) -> Table:
    rows, kept = [], [RUN_FOLDER] * any(RUN_FOLDER in summary for summary in summaries_of(points))
    for k, own in enumerate(points):
        for seed, run in own.outcomes.items():
            summary = run.get("summary", {})
            about = summary.get("digest"), run.get("error"), *map(summary.get, kept)
            rows.append([k, *own.point.label, seed, *about, *_values(own.runs[seed], names)])
    # A key that is varied may also be a figure, and its column comes first.
    figures = (f"{name} (figure)" if name in keys else name for name in names)
    return ["point", *keys, "seed", "digest", "error", *kept, *figures], rows


def _values(run: RunFigures | None, names: list[str]) -> list[float | None]:
    return [None if run is None else run.value(name) for name in names]


def _point_rows(
    points: Sequence[PointRuns], names: list[str], error_rate: float
) -> tuple[list[list[Any]], list[dict[str, Any]]]:
    """The rows of `points.csv`, and for each point and reason the figures that have no mean."""
    used = {own.point.baseline for own in points}
    baselines = {k: {name: mean_of(name, points[k].runs, error_rate) for name in names} for k in used}
    rows = []
    missing: dict[tuple[int, str], list[str]] = {}
    for k, ((label, _, baseline), _, runs) in enumerate(points):
        for name in names:
            mean = mean_of(name, runs, error_rate)
            difference, why = (Estimate(0), None) if k == baseline else difference_of(baselines[baseline][name], mean)
            rows.append([k, *label, name, *mean.estimate, *difference, mean.note, why, baseline])
            if mean.unknown:
                missing.setdefault((k, mean.unknown), []).append(name)
    return rows, [{"point": k, "figures": own, "reason": reason} for (k, reason), own in missing.items()]


def _no_effect_warning(points: Sequence[PointRuns], names: list[str]) -> Iterator[str]:
    """Warns if all points have the same figures. That proves nothing if a run failed or has an unknown figure."""

    def known_values(runs: Runs) -> list[list[float | None]] | None:
        known = all(run is not None and not any(map(run.reason, names)) for run in runs.values())
        return [_values(run, names) for run in runs.values()] if known else None

    first = known_values(points[0].runs)
    if len(points) > 1 and first is not None and all(known_values(own.runs) == first for own in points[1:]):
        yield "every point has the same figures, so what is varied has no effect."
