"""Runs of a shipped example on the same twenty seeds, and their means with 95 % intervals."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

import gridloom

SEEDS = range(1, 21)
T_95 = 2.093
"""Student's t for 19 degrees of freedom."""


def summaries(example: str, changes: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            yield gridloom.run(example, set=changes, seed=seed, out=folder, progress=False).summary


def interval(values: Sequence[float], digits: int = 0) -> str:
    return f"{fmean(values):.{digits}f} ± {T_95 * stdev(values) / math.sqrt(len(SEEDS)):.{digits}f}"
