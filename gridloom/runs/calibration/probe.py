"""The agent that measures. Each machine runs one, in an ordinary fleet run with `shaping = false`.

So the figures are those that agents meet, with TCP, TLS and the nodes' own work included. The first agent leads.
"""

from __future__ import annotations

import asyncio
import os
from functools import partial
from statistics import fmean

from gridloom.coordinator.worker.benchmark import REFERENCE_S, RUNS
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import HEADER_BYTES, FileServer, Transfer
from gridloom.protocol.message import Message
from gridloom.runs.calibration.trials import Burst, all_trials, offsets

NAME = "probe"
SAMPLES = 6
"""The least and the greatest of six samples enclose the true median with a probability of 97 %."""
PINGS = 40

_PING_GAP_S = 0.01
_FIRST_BYTES = 16_000.0
_MAX_GROWTH = 8.0
_ROUND_TRIPS = 10
"""A sample lasts at least so many."""
_MAX_WARM_UPS = 12
_TIMEOUT_S = 60.0


class MeasureSpeed(Message):
    """Asks a machine to run the benchmarks."""


class MeasureLatency(Message):
    """Asks a machine to time round trips to another."""

    partner: int


class Samples(Message):
    """The answer to a request to measure."""

    values: tuple[float, ...]


class Probe(FileServer):
    """Writes one row of `samples` for each sample. `params` has `trial_s`."""

    def __init__(self) -> None:
        self._round_trips_s: dict[int, float] = {}
        self._sample_s = self.params["trial_s"] / SAMPLES
        self.row("samples", kind="cores", trial=0, machine=self.index, value=os.cpu_count() or 1)

    async def run(self) -> None:
        if self.index or self.incarnation:
            return
        count = len(self.peers(NAME))
        for machine in range(count):
            await self._ask("speed", 0, {machine: MeasureSpeed()})
        for offset in offsets(count):
            await self._ask("round trip", offset, {k: MeasureLatency((k + offset) % count) for k in range(count)})
        for number, trial in enumerate(all_trials(count)):
            await self._ask("rate", number, {burst.machine: burst for burst in trial})
        self.row("samples", kind="end", trial=0, machine=0, value=0)

    async def _ask(self, kind: str, trial: int, requests: dict[int, Message]) -> None:
        timeout_s = 10 * (_TIMEOUT_S + self.params["trial_s"])
        asked = (self.request(self.peers(NAME)[machine], request, timeout_s) for machine, request in requests.items())
        for machine, samples in zip(requests, await asyncio.gather(*asked), strict=True):
            for value in samples.values:
                self.row("samples", kind=kind, trial=trial, machine=machine, value=value)

    @handles(MeasureSpeed)
    async def measure_speed(self, request: MeasureSpeed, sender: str) -> Samples:
        """By the benchmarks of RAAP's workers. Each `partial` is new, so it is timed anew."""
        speeds = []
        for _ in range(SAMPLES):
            flop = {work: RUNS * seconds * REFERENCE_SPEED for work, seconds in REFERENCE_S.items()}
            speeds.append(fmean(flop[work] / self.benchmark(partial(work), flop[work]) for work in flop))
            await self._echo(self.index)
        return Samples(tuple(speeds))

    @handles(MeasureLatency)
    async def measure_latency(self, request: MeasureLatency, sender: str) -> Samples:
        """By the agent's own clock, on which a timer that fires late counts towards the next message's latency."""
        trips = []
        for _ in range(PINGS):
            await self.sleep(self.random.uniform(0, 2 * _PING_GAP_S))
            began = self.now
            await self._echo(request.partner)
            trips.append(self.now - began)
        self._round_trips_s[request.partner] = min(trips)
        return Samples(tuple(trips))

    @handles(Burst)
    async def measure_rate(self, burst: Burst, sender: str) -> Samples:
        """A sample is one transfer for each partner. Their sizes adapt, so that all take a sample's time."""
        for partner in set(burst.partners) - set(self._round_trips_s):
            self._round_trips_s[partner] = min([await self._echo(partner) for _ in range(3)])
        round_trips_s = [self._round_trips_s[partner] for partner in burst.partners]
        wanted_s = max(self._sample_s, _ROUND_TRIPS * max(round_trips_s))
        sizes, warm_ups = [_FIRST_BYTES] * len(burst.partners), _MAX_WARM_UPS
        rates: list[float] = []
        while len(rates) < SAMPLES:
            transfers = zip(burst.partners, map(round, sizes), strict=True)
            took_s = await asyncio.gather(*(self._transfer(*transfer, burst.outward) for transfer in transfers))
            if warm_ups:
                warm_ups = 0 if min(took_s) > wanted_s / 2 else warm_ups - 1
            else:
                longest_s, round_trip_s = max(zip(took_s, round_trips_s, strict=True))
                idle_s = (round_trip_s + min(round_trips_s)) / 2  # Before the first byte, and after the last.
                rates.append(sum(sizes) / max(longest_s - idle_s, longest_s / 2))
            sizes = [max(1.0, size * min(wanted_s / s, _MAX_GROWTH)) for size, s in zip(sizes, took_s, strict=True)]
        return Samples(tuple(rates))

    async def _echo(self, partner: int) -> float:
        return await self._transfer(partner, HEADER_BYTES, True)

    async def _transfer(self, partner: int, size: int, outward: bool) -> float:
        began = self.stopwatch()
        message = Transfer(size, HEADER_BYTES) if outward else Transfer(HEADER_BYTES, size)
        await self.request(self.peers(NAME)[partner], message, _TIMEOUT_S + 10 * self._sample_s)
        return self.stopwatch() - began
