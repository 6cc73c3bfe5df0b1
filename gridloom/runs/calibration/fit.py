"""Fits a switch to the samples, with one duplex link for each machine, and says where it does not fit. No I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median

import msgspec
import numpy
from scipy.optimize import lsq_linear

from gridloom.model.units import format_amount, format_time
from gridloom.runs.calibration.trials import Trial, all_trials, check_trials, link_trial, offsets

TOLERANCE = 0.1
"""Samples that stray further from their median, or a check that differs by more, get a warning."""
LATENCY_TOLERANCE, LATENCY_TOLERANCE_S = 0.2, 0.001
"""A round trip fits if it is within either."""

SampleTable = Mapping[tuple[str, int, int], Sequence[float]]
"""By kind, trial and machine. The trial of a round trip is the partner's offset."""


class Estimate(msgspec.Struct, frozen=True):
    median: float
    low: float
    high: float
    at_least: bool = False
    """The other machines could not take or give more, so the link may be faster."""

    @property
    def spread(self) -> float:
        return max(self.high - self.median, self.median - self.low) / self.median


class MachineFit(msgspec.Struct):
    """A fleet of one machine has no rates."""

    speed_flops: Estimate
    cores: int
    upload_Bps: Estimate | None = None
    bandwidth_Bps: Estimate | None = None
    latency_s: float = 0.0
    jitter_s: float = 0.0
    nodes: int = 1


class Check(msgspec.Struct, frozen=True):
    """A measurement between two machines, beside what the fitted network gives."""

    kind: str
    """`round_trip_s`, `alone_Bps`, or `together_Bps` for a rate while all machines were sending."""
    source: str
    target: str
    measured: float
    modelled: float
    fits: bool


class Fit(msgspec.Struct):
    machines: dict[str, MachineFit]
    checks: list[Check]
    warnings: list[str]


def fit(names: Sequence[str], samples: SampleTable) -> Fit:
    machines = [
        MachineFit(_estimate(samples["speed", 0, k]), int(samples["cores", 0, k][0])) for k in range(len(names))
    ]
    checks = [*_fit_latencies(names, machines, samples), *_fit_rates(names, machines, samples)] if names[1:] else []
    by_name = dict(zip(names, machines, strict=True))
    return Fit(by_name, checks, [*_misfits(checks), *_doubts(by_name)])


def _estimate(values: Sequence[float]) -> Estimate:
    return Estimate(median(values), min(values), max(values))


def _fit_latencies(names: Sequence[str], machines: Sequence[MachineFit], samples: SampleTable) -> Iterator[Check]:
    """A round trip crosses each end's link twice. A host's jitter is uniform, so it adds its bound once on average."""
    count = len(names)
    pairs = {(k, (k + by) % count): sorted(samples["round trip", by, k]) for by in offsets(count) for k in range(count)}
    ends = numpy.array([[k in pair for k in range(count)] for pair in pairs], float)
    least = numpy.array([trips[0] for trips in pairs.values()])
    usual = numpy.array([fmean(trips[: len(trips) - len(trips) // 10]) for trips in pairs.values()])
    latencies, jitters = (lsq_linear(ends, sums, (0, numpy.inf), "bvls").x for sums in (least / 2, usual - least))
    for machine, latency_s, jitter_s in zip(machines, latencies.tolist(), jitters.tolist(), strict=True):
        machine.latency_s, machine.jitter_s = latency_s, jitter_s
    for (a, b), measured, modelled in zip(pairs, least.tolist(), (2 * ends @ latencies).tolist(), strict=True):
        fits = abs(modelled - measured) <= max(LATENCY_TOLERANCE * measured, LATENCY_TOLERANCE_S)
        yield Check("round_trip_s", names[a], names[b], measured, modelled, fits)


def _fit_rates(names: Sequence[str], machines: Sequence[MachineFit], samples: SampleTable) -> Iterator[Check]:
    count = len(names)
    numbers = {trial: number for number, trial in enumerate(all_trials(count))}

    def rate(trial: Trial, machine: int) -> Estimate:
        return _estimate(samples["rate", numbers[trial], machine])

    ups, downs = ([rate(link_trial(count, k, outward), k) for k in range(count)] for outward in (True, False))
    for k, machine in enumerate(machines):
        partners = link_trial(count, k, True)[0].partners
        machine.upload_Bps = _bounded(ups[k], sum(downs[partner].median for partner in partners))
        machine.bandwidth_Bps = _bounded(downs[k], sum(ups[partner].median for partner in partners))
    for trial in check_trials(count):
        for burst in trial:
            source, target = burst.machine, burst.partners[0]
            found, given = rate(trial, source), min(ups[source], downs[target], key=lambda link: link.median)
            overlap = found.low <= given.high and given.low <= found.high
            fits = overlap or abs(given.median - found.median) <= TOLERANCE * found.median
            kind = "together_Bps" if trial[1:] else "alone_Bps"
            yield Check(kind, names[source], names[target], found.median, given.median, fits)


def _bounded(link: Estimate, partners_Bps: float) -> Estimate:
    return msgspec.structs.replace(link, at_least=link.median >= (1 - TOLERANCE) * partners_Bps)


def format_rate(rate_Bps: float) -> str:
    return format_amount(8 * rate_Bps, "bps")


_MISFITS = {
    "round_trip_s": ("round trips", "The machines may be at several sites."),
    "alone_Bps": ("pairs that sent alone", "A link in between or a processor may set the rate."),
    "together_Bps": ("pairs that sent at once", "They may share a link or a processor, or not be full duplex."),
}


def _misfits(checks: Sequence[Check]) -> Iterator[str]:
    for kind, (what, cause) in _MISFITS.items():
        made = [check for check in checks if check.kind == kind]
        if failed := [check for check in made if not check.fits]:
            worst = max(failed, key=lambda check: abs(check.modelled / check.measured - 1))
            measured, modelled = map(
                format_time if kind == "round_trip_s" else format_rate, (worst.measured, worst.modelled)
            )
            yield (
                f"the network is not one switch: {len(failed)} of {len(made)} {what} do not fit. From {worst.source} "
                f"to {worst.target}, {measured} was measured and the model gives {modelled}. {cause}"
            )


def _doubts(machines: Mapping[str, MachineFit]) -> Iterator[str]:
    figures = {
        f"the {key} of {name}": estimate
        for name, own in machines.items()
        for key, estimate in (("speed", own.speed_flops), ("upload", own.upload_Bps), ("bandwidth", own.bandwidth_Bps))
        if estimate is not None
    }
    if unsteady := {name: own.spread for name, own in figures.items() if own.spread > TOLERANCE}:
        worst = [f"{name} by {unsteady[name]:.0%}" for name in sorted(unsteady, key=lambda name: -unsteady[name])[:3]]
        yield (
            f"{len(unsteady)} of {len(figures)} figures varied by over {TOLERANCE:.0%} while they were measured: "
            f"{', '.join(worst)}{', ...' if len(unsteady) > 3 else '.'} Calibrate idle machines, or raise --trial."
        )
    bounds = [name for name, own in figures.items() if own.at_least]
    if bounds and len(offsets(len(machines))) < len(machines) - 1:
        yield f"only a lower bound is known for {', '.join(bounds[:4])}, since the partners were no faster."
