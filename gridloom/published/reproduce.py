"""`gridloom.reproduce`: makes the runs of some claims as one study, and gives each claim its verdict."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridloom.published.catalogue import choose
from gridloom.published.claims import Case, Claim, Figure, cases_of, map_cases
from gridloom.published.display import FAILED, MISSED, markdown
from gridloom.reports.report import report
from gridloom.runs.runner import Result
from gridloom.studies.pools import Job
from gridloom.studies.study import Means, Study
from gridloom.studies.variants import Variant, make_variant
from gridloom.studies.worker import Outcome

_COLUMNS = ("claim", "verdict", "figure", "at", "published", "measured", "low", "high", "within_band")


def reproduce(
    names: str | Sequence[str] = (),
    *,
    quick: bool = False,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: bool = True,
) -> Result:
    """Measures the published claims that `names` pick, or all, with the options of `gridloom reproduce`.

    The summary has the `claims` with their verdicts, and names those that `missed` their bands. Its table is `figures`.
    """
    claims = choose([names] if isinstance(names, str) else names, quick)
    # Whatever is chosen, the folder is the same, so that no run is made twice.
    study = Study("reproduction", "published", None, out, Means(jobs, dask, progress))
    runs = _Runs()
    known = runs.known
    while wanted := [job for claim in claims for job in runs.jobs_of(claim) if job.key not in known]:
        known |= study.run(wanted)
    judged = [_judge(claim, runs) for claim in claims]
    failures = [{"seed": seed, **outcome} for (_, seed), outcome in known.items() if "error" in outcome]
    summary = {
        "complete": not failures,
        "runs": len(known),
        "cpu_s": round(sum(run["summary"]["timing"]["cpu_s"] for run in known.values() if "summary" in run), 1),
        "claims": judged,
        "missed": [claim["name"] for claim in judged if claim["verdict"] == MISSED],
        "failures": failures,
        "warnings": [],
    }
    result = study.conclude(summary, {"figures": (_COLUMNS, list(_rows(judged)))})
    (result.folder / "claims.md").write_text(markdown(judged), encoding="utf-8")
    report(result.folder)
    return result


def list_claims(names: Sequence[str], quick: bool) -> dict[str, str]:
    return {claim.name: claim.statement for claim in choose(names, quick)}


class _Runs:
    def __init__(self) -> None:
        self.known: dict[tuple[str, int], Outcome] = {}
        self._variants: dict[str, Variant] = {}

    def jobs(self, case: Case) -> list[Job]:
        key = repr((case.scenario, case.changes, case.tables))
        if key not in self._variants:
            self._variants[key] = make_variant(case.scenario, case.changes, case.tables)
        return [Job(self._variants[key], seed) for seed in case.seeds]

    def jobs_of(self, claim: Claim) -> list[Job]:
        return [job for case in cases_of(claim, self.value) for job in self.jobs(case)]

    def value(self, case: Case) -> Any:
        summaries: list[Any] = [self.known.get(job.key, {}).get("summary") for job in self.jobs(case)]
        return None if None in summaries else case.read(summaries)


def _judge(claim: Claim, runs: _Runs) -> dict[str, Any]:
    keys = dict.fromkeys(job.key for job in runs.jobs_of(claim))
    about = {"name": claim.name, "statement": claim.statement, "runs": [f"{name}-{seed}" for name, seed in keys]}
    if any("error" in runs.known[key] for key in keys):
        return about | {"verdict": FAILED, "figures": []}
    arguments = map_cases(claim.cases, runs.value, runs.value)
    figures = [_figure(figure) for figure in claim.measure(*arguments)]
    missed = any(figure["within_band"] is False for figure in figures)
    return about | {"verdict": MISSED if missed else claim.standing, "figures": figures}


def _figure(figure: Figure) -> dict[str, Any]:
    measured, published = _listed(figure.measured), _listed(figure.published)
    band, count = figure.band, len(measured)
    spans = band.spans(count) if band else [(-math.inf, math.inf)] * count
    columns = [*map(str, figure.at)] or [""], published or [None] * count, measured, spans
    return {
        "name": figure.name,
        "digits": figure.digits,
        "band": band.words if band else None,
        "within_band": band.holds(measured) if band else None,
        "values": [
            {"at": at, "published": theirs, "measured": ours, "low": _finite(low), "high": _finite(high)}
            for at, theirs, ours, (low, high) in zip(*columns, strict=True)
        ],
    }


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Sequence) else [values]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _rows(judged: Sequence[Mapping[str, Any]]) -> Iterator[list[Any]]:
    for claim in judged:
        for figure in claim["figures"]:
            for value in figure["values"]:
                yield [claim["name"], claim["verdict"], figure["name"], *value.values(), figure["within_band"]]
