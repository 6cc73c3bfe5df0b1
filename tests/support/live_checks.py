"""Sets the figures of a live run beside those of the virtual one."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import Any

import gridloom
from gridloom.runs.figures import RunFigures

CASES = Path(__file__).with_name("live_cases")
UNLIMITED = 1e9
"""A speedup that no node keeps up with."""


def summary_of(scenario: Any, **options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="live-") as folder:
        try:
            return gridloom.run(scenario, out=Path(folder), progress=False, **options).summary
        except gridloom.RunFailed as failure:
            return failure.result.summary


def differences(virtual: dict[str, Any], live: dict[str, Any]) -> list[str]:
    """The figures that differ by more than rounding. Runs that fail need only fail alike."""
    if "error" in virtual or "error" in live:
        errors = virtual.get("error"), live.get("error")
        return [] if errors[0] == errors[1] else ["the error is {} against {}".format(*errors)]
    runs = RunFigures(virtual), RunFigures(live)
    pairs = {name: (runs[0].value(name), runs[1].value(name)) for run in runs for name in run.names()}
    return [
        f"{name} is {found} live, against {expected}"
        for name, (expected, found) in pairs.items()
        if found != expected
        and (None in (found, expected) or not math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-9))
    ]
