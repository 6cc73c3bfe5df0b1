"""The mean GIR after the warm-up, and whether the run was in a steady state by then."""

from __future__ import annotations

import math
from array import array

import numpy as np

from gridloom.agents.discovery.figures import LEAST_SAMPLES
from gridloom.model.units import format_time

LEAST_WARMUP_PERIODS = 4
MOST_LEARNING = 0.1
"""The mean share of the peers that may still be in their first learning stage."""
MOST_DRIFT = 0.05
"""Between the halves of the samples, as a share of their mean. A larger one may still be noise."""
NOISE_ERRORS = 4
"""A drift of up to so many standard errors is noise."""


class SteadyGir:
    def __init__(self, warmup_s: float, sample_s: float, longest_period_s: float) -> None:
        self._warmup_s = warmup_s
        self._least_warmup_s = LEAST_WARMUP_PERIODS * longest_period_s
        # With less, a GIR that is still rising could not be told from a level one.
        self._least_s = warmup_s + max(warmup_s / 2, 2 * longest_period_s, LEAST_SAMPLES * sample_s)
        self._girs = array("d")
        self._learning = 0.0

    def add(self, now: float, gir: float, learning: float) -> None:
        """`learning` is a share of the peers that are up."""
        if now > self._warmup_s:
            self._girs.append(gir)
            self._learning += learning

    def result(self, ran_s: float) -> tuple[float | None, str]:
        """The figure, or None and the reason."""
        girs = np.array(self._girs)
        if self._warmup_s < self._least_warmup_s:
            return None, (
                f"The tables cannot fill in under {LEAST_WARMUP_PERIODS} periods of the policy. "
                f"Raise discovery.warmup to {format_time(self._least_warmup_s)} or more."
            )
        if ran_s < self._least_s:
            return None, (
                f"The peers ran for {format_time(ran_s)}, too short for a steady state after discovery.warmup. "
                f"They need at least {format_time(self._least_s)}."
            )
        if len(girs) < LEAST_SAMPLES:
            return None, f"Fewer than {LEAST_SAMPLES} samples after discovery.warmup found a peer up. Run for longer."
        remedy = "Raise discovery.warmup, and duration with it."
        if self._learning / len(girs) > MOST_LEARNING:
            share = 100 * self._learning / len(girs)
            return None, f"After the warm-up, {share:.0f} % of the peers were still in their learning stage. {remedy}"
        early, late = ([part.mean() for part in np.array_split(half, 5)] for half in np.array_split(girs, 2))
        first, second = np.mean(early), np.mean(late)
        # The later half gives the noise, as the earlier one may hold the very rise that is looked for.
        error = float(np.std(late, ddof=1)) * math.sqrt(2 / len(late))
        # Churn moves GIR slowly too, but what is left of the start is strongest at first, and fades.
        tenths = np.sign(second - first) * np.array(early + late)
        fades = tenths.min() == tenths[0] < tenths[1] < tenths[2]
        if fades and abs(second - first) > max(MOST_DRIFT * girs.mean(), NOISE_ERRORS * error):
            return None, f"After the warm-up, GIR still went from {first:.3g} to {second:.3g}. {remedy}"
        return float(girs.mean()), ""
