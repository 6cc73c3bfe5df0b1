"""Chooses the observer's sampling period."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gridloom.model.errors import InputError
from gridloom.model.units import format_time
from gridloom.protocol.sections import SystemContext

MAX_SAMPLES = 1_000_000
MAX_DEFAULT_SAMPLES = 10_000
"""The default sampling period grows so that a run has no more samples than this."""


def sampling_period(
    given: float | None, periods: Sequence[float], peers: int, scale: float, context: SystemContext
) -> float:
    """GIR is a sawtooth, so samples in step with a timer would see only part of each tooth."""
    duration_s = context.duration_s or 0.0
    # A workload ends long before the duration.
    limit = MAX_DEFAULT_SAMPLES if context.submission is None else MAX_SAMPLES
    shortest = math.ceil(max(scale * (7 if peers <= 300 else 37), duration_s / limit))
    candidates = [given] if given else [shortest + extra for extra in (*range(100), 0.013)]
    chosen = next((sample for sample in candidates if not any(_in_step(sample, period) for period in periods)), None)
    if chosen is None:
        chosen = candidates[0]
        context.warn(
            f"sampling every {format_time(chosen)} keeps step with the policy's timers, which biases GIR. "
            "Give discovery.sample a period that shares no factor with theirs."
        )
    if duration_s / chosen > MAX_SAMPLES:
        raise InputError(f"that makes over {MAX_SAMPLES:,} samples", "Sample less often.")
    return float(chosen)


def _in_step(sample_s: float, period_s: float) -> bool:
    """Whether the two share a factor above a second, or the samples would hit under ten phases of the period."""
    shared_s = math.gcd(round(sample_s * 1e6), round(period_s * 1e6)) / 1e6
    return shared_s > min(1.0, period_s / 10)
