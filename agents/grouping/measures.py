"""The formulas for a volunteer's availability, service time, class, credibility and trust."""

from __future__ import annotations

import math
from itertools import takewhile

from gridloom.agents.grouping.messages import Register
from gridloom.agents.grouping.parts import Classification
from gridloom.model.hosts.availability import Alternating, Stay
from gridloom.model.hosts.host import Host
from gridloom.model.hosts.windows import WindowMeans, Windows

MIN_OBSERVATIONS = 5


def classify(means: WindowMeans, task_s: float, alpha_high: float) -> Classification:
    availability = 1.0 if means.up_s == math.inf else means.up_s / (means.up_s + means.recovery_s or 1)
    service_s = availability * means.window_s if availability else 0.0
    return Classification("ABCD"[2 * (availability < alpha_high) + (service_s < task_s)], availability, service_s)


def estimate_means(registration: Register) -> WindowMeans:
    """The means that a volunteer declares, each replaced by the observed one once there are enough observations."""
    means, log = WindowMeans(*registration.declared), registration.log
    if log.recoveries >= MIN_OBSERVATIONS:
        means = means._replace(up_s=log.up_s / log.interruptions, recovery_s=log.down_s / log.recoveries)
        if log.crashes:
            means = means._replace(crash_up_s=log.up_s / log.crashes)
    return means._replace(window_s=log.window_s / log.windows) if log.windows >= MIN_OBSERVATIONS else means


def credibility(correct: int, wrong: int, unfinished: int) -> float | None:
    """The paper's measure. It is only reported: the number of votes follows from `trust`."""
    return correct / (correct + wrong + unfinished) if correct + wrong + unfinished else None


def trust(correct: int, wrong: int) -> float:
    return (correct + 1) / (correct + wrong + 2)


def true_means(host: Host, seed: int, horizon_s: float) -> WindowMeans:
    """From the host's availability model. A `pause` ends a window, and a `suspend` or a `crash` interrupts one."""
    availability = host.availability.inner if isinstance(host.availability, Stay) else host.availability
    if isinstance(availability, Windows):
        return availability.means(seed, host.name)
    on_s, off_s = math.inf, 0.0
    if isinstance(availability, Alternating):
        on_s, off_s = availability.on.mean(), availability.off.mean()
    elif availability is not None:
        outages = list(takewhile(lambda span: span[0] < horizon_s, availability.outages(seed, host.name)))
        if stops := sum(start > 0 for start, _ in outages):
            total_s = math.fsum(min(end, horizon_s) - start for start, end in outages)
            periods = stops + (outages[-1][1] < horizon_s)
            on_s, off_s = (horizon_s - total_s) / periods, total_s / len(outages)
    if host.outage == "pause":
        return WindowMeans(math.inf, 0.0, on_s, math.inf)
    return WindowMeans(on_s, off_s, math.inf, on_s if host.outage == "crash" else math.inf)
