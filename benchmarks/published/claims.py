"""Checks published claims against runs. Each system's script lists its claims and calls `main`."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gridloom

Standing = Literal["reproduced", "fitted", "right direction", "not reproduced", "own figure"]


@dataclass(frozen=True)
class Claim:
    id: str
    published: str
    band: str
    standing: Standing
    """What it means if the figure is within its band."""
    measure: Callable[[], tuple[str, bool | None]]
    """The measured figures in words, and whether they are within the band. None where there is no band."""


_KNOWN: dict[tuple[str, Callable[[gridloom.Result], Any]], Any] = {}


def _summary(result: gridloom.Result) -> Any:
    return result.summary


def measured(scenario: dict[str, Any], read: Callable[[gridloom.Result], Any] = _summary) -> Any:
    """What `read` takes from a virtual run of the scenario. Claims that share a run make it once."""
    key = json.dumps(scenario), read
    if key not in _KNOWN:
        with tempfile.TemporaryDirectory() as folder:
            _KNOWN[key] = read(gridloom.run(scenario, out=Path(folder, "run"), progress=False))
    return _KNOWN[key]


def main(claims: Sequence[Claim]) -> None:
    """Prints a Markdown table, and exits 1 if a figure is outside its band."""
    parser = argparse.ArgumentParser()
    parser.add_argument("ids", nargs="*", help=f"any of {', '.join(claim.id for claim in claims)}; by default all")
    chosen = parser.parse_args().ids
    if unknown := set(chosen) - {claim.id for claim in claims}:
        parser.error(f"there is no claim {min(unknown)}")
    print("| Claim | Published | Band | Measured | Verdict |\n|---|---|---|---|---|")
    missed = False
    for claim in claims:
        if claim.id in chosen or not chosen:
            figures, holds = claim.measure()
            missed |= holds is not None and not holds
            verdict = claim.standing if holds is None or holds else "OUTSIDE ITS BAND"
            print(f"| {claim.id} | {claim.published} | {claim.band} | {figures} | {verdict} |", flush=True)
    sys.exit(missed)
