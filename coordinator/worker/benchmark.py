"""The four benchmarks that give a worker its initial price."""

from __future__ import annotations

import math
from collections.abc import Callable

from gridloom.coordinator.setup import JoinAgent
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.file_transfer import Transfer

RUNS = 5
ECHO_BYTES = 256
REFERENCE_ONE_WAY_S = 0.01
SHORTEST_ONE_WAY_S = 1e-4
"""A link that the model gives no delay would otherwise have an infinite price."""


def _empty() -> None:
    for _ in range(RUNS * 250_000):
        pass


def _arithmetic() -> None:
    x = 1.0
    for _ in range(RUNS * 50_000):
        x = (x + 3.0 - 1.0) * 0.5 / 1.5


def _functions() -> None:
    x = 2.0
    for _ in range(RUNS * 10_000):
        x = math.log(math.sqrt(math.pow(x, 2.5)) + 2.0)


REFERENCE_S: dict[Callable[[], None], float] = {_empty: 0.0125, _arithmetic: 0.01, _functions: 0.005}
"""The seconds that one run of each benchmark takes on the reference machine."""


async def measure_scores(worker: JoinAgent) -> list[float]:
    """Three processor scores and the link's score, each relative to the reference machine."""
    scores = [RUNS * s / worker.benchmark(work, RUNS * s * REFERENCE_SPEED) for work, s in REFERENCE_S.items()]
    await worker.sleep(worker.random.random() * worker.settings.beat)  # Workers that start together would queue.
    trips: list[float] = []
    timeout_s = worker.settings.resend
    while len(trips) < RUNS:
        began = worker.stopwatch()
        try:
            await worker.request(worker.gateway, Transfer(ECHO_BYTES, ECHO_BYTES), timeout=timeout_s)
            trips.append(worker.stopwatch() - began)
        except TimeoutError:  # A resend would count the wait for a lost echo as part of the trip.
            timeout_s = min(2 * timeout_s, worker.settings.dead)
    return [*scores, REFERENCE_ONE_WAY_S / max(math.fsum(trips) / RUNS / 2, SHORTEST_ONE_WAY_S)]
