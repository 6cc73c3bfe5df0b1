"""The means of GIR, GIV and each peer's LIR over a run's samples, and the test for a steady state."""

from __future__ import annotations

import math
from array import array

import numpy as np

from gridloom.agents.discovery.peer.directory import Array
from gridloom.model.units import counted, format_time
from gridloom.protocol.figures.means import RunningMean, ratio
from gridloom.protocol.figures.summary import Unknown

MIN_SAMPLES = 10
MIN_WARMUP_PERIODS = 4
MAX_LEARNING_SHARE = 0.1
"""In a steady state, at most this share of the peers is still in its first learning stage, on average."""
MAX_DRIFT = 0.05
"""The means of the two halves of the samples may differ by this share of their mean."""
NOISE_ERRORS = 4
"""A larger drift is still noise if it is within this many standard errors."""


class TimeAverages:
    def __init__(self, peers: int, warmup_s: float, sample_s: float, longest_period_s: float) -> None:
        self._warmup_s = warmup_s
        self._min_warmup_s = MIN_WARMUP_PERIODS * longest_period_s
        # In a shorter run, a GIR that is still rising could not be told from a level one.
        self._min_run_s = warmup_s + max(warmup_s / 2, 2 * longest_period_s, MIN_SAMPLES * sample_s)
        self._samples = 0
        self._gir, self._giv = RunningMean(), RunningMean()
        self._lir_sums, self._lir_counts = np.zeros(peers), np.zeros(peers, dtype=int)
        self._girs_after_warmup = array("d")
        self._learning_sum = 0.0

    def add(self, now: float, gir: float, peers_up: Array, lirs: Array, learning: int) -> None:
        self._samples += 1
        self._gir.add(gir)
        self._giv.add(float(lirs.std()))
        self._lir_sums[peers_up] += lirs
        self._lir_counts[peers_up] += 1
        if now > self._warmup_s:
            self._girs_after_warmup.append(gir)
            self._learning_sum += learning / len(peers_up)

    def mean_lirs(self) -> list[float | None]:
        counts = self._lir_counts * (self._samples >= MIN_SAMPLES)
        return list(map(ratio, self._lir_sums.tolist(), counts.tolist()))

    def figures(self, ran_s: float) -> dict[str, float | Unknown | None]:
        means = {"gir_mean": self._gir.value, "gir_steady": self._steady_gir(ran_s), "giv_mean": self._giv.value}
        if self._samples < MIN_SAMPLES:
            means["gir_mean"] = means["giv_mean"] = Unknown(
                f"{counted(self._samples, 'sample')} found a peer up, and a mean takes {MIN_SAMPLES}. "
                "Run for longer, or lower discovery.sample."
            )
        return means

    def _steady_gir(self, ran_s: float) -> float | Unknown:
        girs = np.array(self._girs_after_warmup)
        if self._warmup_s < self._min_warmup_s:
            return Unknown(
                f"The tables cannot fill in under {MIN_WARMUP_PERIODS} periods of the policy. "
                f"Raise discovery.warmup to {format_time(self._min_warmup_s)} or more."
            )
        if ran_s < self._min_run_s:
            return Unknown(
                f"The peers ran for {format_time(ran_s)}, too short for a steady state after discovery.warmup. "
                f"They need at least {format_time(self._min_run_s)}."
            )
        if len(girs) < MIN_SAMPLES:
            return Unknown(f"Fewer than {MIN_SAMPLES} samples after discovery.warmup found a peer up. Run for longer.")
        remedy = "Raise discovery.warmup, and duration with it."
        if self._learning_sum / len(girs) > MAX_LEARNING_SHARE:
            percent = 100 * self._learning_sum / len(girs)
            problem = f"After the warm-up, {percent:.0f} % of the peers were still in their learning stage."
            return Unknown(f"{problem} {remedy}")
        early, late = ([part.mean() for part in np.array_split(half, 5)] for half in np.array_split(girs, 2))
        first, second = np.mean(early), np.mean(late)
        # The noise is estimated from the later half, as the earlier one may contain the trend itself.
        error = float(np.std(late, ddof=1)) * math.sqrt(2 / len(late))
        # Churn moves GIR slowly too. Unlike churn, the start-up transient is strongest at first and then fades.
        tenths = np.sign(second - first) * np.array(early + late)
        fades = tenths.min() == tenths[0] < tenths[1] < tenths[2]
        if fades and abs(second - first) > max(MAX_DRIFT * girs.mean(), NOISE_ERRORS * error):
            return Unknown(f"After the warm-up, GIR still went from {first:.3g} to {second:.3g}. {remedy}")
        return float(girs.mean())
