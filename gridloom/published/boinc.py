"""Donassolo (2011), table 3.2 and sections 5.2 and 5.3."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from gridloom.published.bands import FALLING, RISING, above, at_least, at_most, below, between, exactly, near
from gridloom.published.claims import SCENARIOS, Case, Claims, Figure, Figures, Summaries, change

CLAIMS = Claims("boinc")
PROJECTS = ("Einstein", "SETI", "LHC")
BOTH = ("fixed", "saturation")
SENDS = (*BOTH, "edf", "availability")
SLACKS = (0.5, 0.9, 1.05, 1.1, 1.3, 1.5, 2, 5)
BUFFERS_H = (0.2, 2.4, 30)
RECONNECTS_H = (0.2, 2, 8, 30)
REPLICAS = (0, 2, 8)
BATCHES = (500, 750, 1000, 1250, 1500, 2000, 4000)
BURSTS = (1, 4, 7)


class Run(NamedTuple):
    """Cluster equivalence and waste in percent, of the burst and of the continuous projects."""

    ceb: float
    cec: float
    wb: float
    wc: float
    open_wb: float
    unfinished: int
    piled_up: bool
    """Whether batches piled up. The burst CE is then its upper bound, as unfinished batches end with the run."""


def _read(runs: Summaries) -> Run:
    steady, burst = (runs[0]["boinc"]["projects"][name] for name in ("steady", "burst"))
    wastes = 100 * burst["waste"], 100 * steady["waste"], 100 * burst["open_waste"]
    backlog = burst["batches_unfinished"], burst["cluster_equivalence"] is None
    return Run(burst["cluster_equivalence_at_most"], steady["cluster_equivalence"], *wastes, *backlog)


def _bounds(runs: Iterable[Run], at: Iterable[object] = ()) -> str:
    """Words for the name of a figure that is taken from the burst CE of these runs, if that is a bound in some."""
    piled_up = [run.piled_up for run in runs]
    places = ", ".join(str(place) for place, bound in zip(at, piled_up, strict=False) if bound)
    return f", from an upper bound{f' at {places}' * bool(places)} as batches pile up" * any(piled_up)


def base(send: str, days: int = 139, more: dict[str, Any] | None = None, **burst: Any) -> Case:
    changes = {f"boinc.projects.burst.{key}": value for key, value in {"send": send, **burst}.items()}
    return Case(SCENARIOS / "boinc-base.toml", [*({"duration": f"{days}d"} | changes | (more or {})).items()], _read)


def eight(send: str, bursts: int, batch: int) -> Case:
    return base(send, 40, {"boinc.projects.steady.copies": 8 - bursts}, copies=bursts, batch=batch)


def small(send: str, policy: str = "debt") -> Case:
    return base(send, 30, {"hosts.volunteers.count": 200, "boinc.policy": policy}, batch=200)


def single(hours: int, policy: str) -> Case:
    changes = [("duration", f"{hours}h"), ("boinc.policy", policy)]
    return Case(SCENARIOS / "boinc-single.toml", changes, lambda runs: list(runs[0]["boinc"]["projects"].values()))


def _units(target: tuple[int, int, int], debt: list[dict[str, int]], rec: list[dict[str, int]]) -> Figures:
    margins = [1, *(max(4, 0.02 * units) for units in target[1:])]
    yield Figure("units done", [own["units_done"] for own in debt], near(target, margins), target, PROJECTS, 0)
    margins = [max(least, 0.04 * units) for least, units in zip((1, 8, 8), target, strict=True)]
    yield Figure("with the rec client", [own["units_done"] for own in rec], near(target, margins), (), PROJECTS, 0)
    yield Figure("deadlines missed", sum(own["tasks_timed_out"] for own in debt + rec), exactly(0), 0, digits=0)


for _row, _hours, _target in (("1", 100, (1, 21, 33)), ("2", 1000, (14, 220, 331)), ("3", 10000, (139, 2214, 3319))):
    _words = f"Single, {_hours:,} h: a host does the units that BOINC's own client simulator gives"
    CLAIMS.add(_row, _words, "reproduced", single(_hours, "debt"), single(_hours, "rec"))(partial(_units, _target))


@CLAIMS.add("4", "Base, fixed: over half of the burst tasks are wasted", "fitted", base("fixed"))
def _fixed_waste(run: Run) -> Figures:
    yield Figure("burst waste, %", run.wb, between(48, 64), 56.5)


@CLAIMS.add("5", "Base, saturation: about an eighth of the burst tasks are wasted", "fitted", base("saturation"))
def _saturation_waste(run: Run) -> Figures:
    yield Figure("burst waste, %", run.wb, between(9, 16), 12)


@CLAIMS.add("6", "Base, saturation: a continuous project is worth 125 machines", "fitted", base("saturation"))
def _continuous_equivalence(run: Run) -> Figures:
    yield Figure("continuous CE", run.cec, between(115, 140), 125)


@CLAIMS.add("7", "Base: the burst project gets as much under either policy", "fitted", *map(base, BOTH))
def _burst_equivalence(*runs: Run) -> Figures:
    values = [run.ceb for run in runs]
    yield Figure("burst CE" + _bounds(runs, BOTH), values, between(110, 165), (125, 122), BOTH)
    yield Figure("the larger over the smaller, %", change(max(values), min(values)), at_most(12))


@CLAIMS.add("8", "Base: edf does about as saturation does", "reproduced", base("edf"), base("saturation"))
def _edf(edf: Run, usual: Run) -> Figures:
    changes = change(edf.ceb, usual.ceb), change(edf.cec, usual.cec)
    yield Figure("change in CE, %" + _bounds([edf, usual]), changes, between(-3, 3), at=("burst", "continuous"))
    yield Figure("change in burst waste, points", edf.wb - usual.wb, between(-1, 1))


@CLAIMS.add("9", "Base: continuous projects waste little, and more beside fixed", "right direction", *map(base, BOTH))
def _continuous_waste(fixed: Run, usual: Run) -> Figures:
    yield Figure("continuous waste, %", (fixed.wc, usual.wc), below(4), (2.5, 2), BOTH, 2)
    yield Figure("fixed less saturation, points", fixed.wc - usual.wc, above(0), 0.5, digits=2)


@CLAIMS.add(
    "10",
    "Base-40: a slack of 1.1 is best for the burst project, and one far from it is poor",
    "fitted",
    {send: {slack: base(send, 40, slack=slack) for slack in SLACKS} for send in BOTH},
)
def _slacks(runs: dict[str, dict[float, Run]]) -> Figures:
    for send, own in runs.items():
        name = f"burst CE with {send}, by slack" + _bounds(own.values(), SLACKS)
        yield Figure(name, [run.ceb for run in own.values()], at=SLACKS, digits=0)
    shares = [100 * own[1.1].ceb / max(run.ceb for run in own.values()) for own in runs.values()]
    yield Figure("at 1.1, % of the best", shares, at_least(88), (100, 100), BOTH, 0)
    for slack, most in ((0.9, 50), (5, 60)):
        shares = [100 * own[slack].ceb / own[1.1].ceb for own in runs.values()]
        name = f"at {slack}, % of that at 1.1" + _bounds([own[slack] for own in runs.values()], BOTH)
        yield Figure(name, shares, at_most(most), at=BOTH, digits=0)


@CLAIMS.add(
    "11",
    "Base-40, fixed, slack 0.5 against 1.1: burst waste is huge, continuous waste up to doubles, and their CE falls",
    "reproduced",
    base("fixed", 40, slack=0.5),
    base("fixed", 40),
)
def _tight_fixed(tight: Run, usual: Run) -> Figures:
    yield Figure("burst waste, %", tight.wb, at_least(95))
    yield Figure("continuous waste, times", tight.wc / usual.wc, at_least(1.7), 2, digits=2)
    yield Figure("change in continuous CE, %", change(tight.cec, usual.cec), at_most(-10))


@CLAIMS.add(
    "12",
    "Base-40, saturation, slack 0.5 against 1.1: burst CE collapses, and continuous CE rises",
    "reproduced",
    base("saturation", 40, slack=0.5),
    base("saturation", 40),
)
def _tight_saturation(tight: Run, usual: Run) -> Figures:
    yield Figure("burst CE" + _bounds([tight]), tight.ceb, below(10))
    yield Figure("change in continuous CE, %", change(tight.cec, usual.cec), at_least(5))


@CLAIMS.add(
    "13a",
    "Base-40, fixed: the connection interval has little effect, if it means the work buffer",
    "reproduced",
    *(base("fixed", 40, {"boinc.buffer": f"{hours}h"}) for hours in BUFFERS_H),
)
def _buffers(*runs: Run) -> Figures:
    values = [run.ceb for run in runs]
    yield Figure("burst CE, by hours" + _bounds(runs, BUFFERS_H), values, at=BUFFERS_H)
    yield Figure("the largest over the smallest, %", change(max(values), min(values)), below(6))


@CLAIMS.add(
    "13b",
    "Base-40, fixed: the connection interval has little effect, if it means the delay before a client asks again",
    "not reproduced",
    *(base("fixed", 40, reconnect=f"{hours}h") for hours in RECONNECTS_H),
)
def _reconnect_delays(*runs: Run) -> Figures:
    name = "burst CE, by hours" + _bounds(runs, RECONNECTS_H)
    yield Figure(name, [run.ceb for run in runs], FALLING, at=RECONNECTS_H, digits=0)


@CLAIMS.add(
    "14",
    "Base: two extra replicas help the burst project, and cost the others little",
    "right direction",
    *([base(send, extra_replicas=2), base(send)] for send in BOTH),
)
def _replicas(*pairs: list[Run]) -> Figures:
    fixed, saturation = (change(more.ceb, none.ceb) for more, none in pairs)
    yield Figure("change in burst CE with fixed, %" + _bounds(pairs[0]), fixed, between(20, 70), 8.8)
    yield Figure("with saturation, %" + _bounds(pairs[1]), saturation, between(5, 35), 5)
    costs = [change(more.cec, none.cec) for more, none in pairs]
    yield Figure("change in continuous CE, %", costs, between(-6, -0.5), (None, -1.6), BOTH)


@CLAIMS.add(
    "15",
    "Base, fixed: two extra replicas lower burst waste",
    "right direction",
    base("fixed", extra_replicas=2),
    base("fixed"),
)
def _replicas_waste(more: Run, none: Run) -> Figures:
    yield Figure("change in burst waste, points", more.wb - none.wb, published=-8.5)
    yield Figure("change in open waste, points", more.open_wb - none.open_wb, between(-13, -5))


@CLAIMS.add(
    "16",
    "Base, fixed: above two extra replicas, burst CE falls again",
    "not reproduced",
    *(base("fixed", extra_replicas=extra) for extra in REPLICAS),
)
def _more_replicas(*runs: Run) -> Figures:
    name = "burst CE, by extra replicas" + _bounds(runs, REPLICAS)
    yield Figure(name, [run.ceb for run in runs], None, (125, 136, None), REPLICAS, 0)


_BY_BATCH = {batch: base("saturation", 40, batch=batch) for batch in BATCHES}


@CLAIMS.add(
    "17", "Base-40, saturation: burst CE peaks with the batch, and continuous CE is protected", "reproduced", _BY_BATCH
)
def _batches(runs: dict[int, Run]) -> Figures:
    peak = max(runs, key=lambda batch: runs[batch].ceb)
    name = "burst CE, by batch" + _bounds(runs.values(), BATCHES)
    yield Figure(name, [run.ceb for run in runs.values()], at=BATCHES, digits=0)
    yield Figure("the batch at the peak", peak, between(1000, 1500), 1000, digits=0)
    name = "at 2000, % of the peak" + _bounds([runs[2000]])
    yield Figure(name, 100 * runs[2000].ceb / runs[peak].ceb, below(50), digits=0)
    yield Figure("change in continuous CE from 2000 to 4000, %", change(runs[4000].cec, runs[2000].cec), between(-2, 2))


@CLAIMS.add("18", "Base-40, saturation: larger batches nearly double continuous waste", "not reproduced", _BY_BATCH)
def _batches_waste(runs: dict[int, Run]) -> Figures:
    yield Figure("continuous waste in %, by batch", [run.wc for run in runs.values()], at=BATCHES)


_BY_BURSTS = [eight("saturation", bursts, 1000) for bursts in BURSTS]


@CLAIMS.add(
    "19",
    "Eight, saturation: continuous CE grows with the burst projects (measured while those are swamped)",
    "right direction",
    *_BY_BURSTS,
)
def _bursts(*runs: Run) -> Figures:
    yield Figure("continuous CE, by burst projects", [run.cec for run in runs], RISING, at=BURSTS, digits=0)
    yield Figure(
        "batches unfinished in all, where each burst project has 40",
        [run.unfinished for run in runs],
        at=BURSTS,
        digits=0,
    )


@CLAIMS.add("20", "Eight, saturation: continuous waste grows with the burst projects", "not reproduced", *_BY_BURSTS)
def _bursts_waste(*runs: Run) -> Figures:
    yield Figure("continuous waste in %, by burst projects", [run.wc for run in runs], None, (3, None, 7), BURSTS)


_FIXED_BURSTS = eight("fixed", 1, 1700), eight("fixed", 7, 1700)


@CLAIMS.add(
    "21a",
    "Eight, fixed, batches of 1700: seven burst projects push continuous waste over 50 %",
    "right direction",
    *_FIXED_BURSTS,
)
def _fixed_bursts(one: Run, seven: Run) -> Figures:
    yield Figure("continuous waste beside one, %", one.wc, published=3)
    yield Figure("beside seven, %", seven.wc, at_least(45), 50)
    yield Figure("seven against one, times", seven.wc / one.wc, at_least(2))


@CLAIMS.add(
    "21b",
    "Eight, fixed, batches of 1700: burst waste is steady from one burst project to seven",
    "not reproduced",
    *_FIXED_BURSTS,
)
def _fixed_bursts_waste(one: Run, seven: Run) -> Figures:
    yield Figure("burst waste in %, by burst projects", (one.wb, seven.wb), at=(1, 7))


OWN = Claims("boinc")


@OWN.add("send", "Base under each send policy", "own figure", *map(base, SENDS))
def _send_policies(*runs: Run) -> Figures:
    yield Figure("burst CE" + _bounds(runs, SENDS), [run.ceb for run in runs], at=SENDS)
    yield Figure("burst waste, %", [run.wb for run in runs], at=SENDS)
    yield Figure("batches unfinished", [run.unfinished for run in runs], at=SENDS, digits=0)
    yield Figure("continuous CE", [run.cec for run in runs], at=SENDS)
    yield Figure("continuous waste, %", [run.wc for run in runs], at=SENDS, digits=2)


@OWN.add(
    "small",
    "Base-small agrees with the simpler model",
    "own figure",
    *map(small, SENDS[:3]),
    small("saturation", "rec"),
)
def _small(fixed: Run, usual: Run, edf: Run, rec: Run) -> Figures:
    yield Figure("burst CE with fixed" + _bounds([fixed]), fixed.ceb, between(28, 41))
    yield Figure("burst waste with fixed, %", fixed.wb, between(42, 68))
    yield Figure("burst CE with saturation" + _bounds([usual]), usual.ceb, between(23, 39))
    yield Figure("burst waste with saturation, %", usual.wb, between(9, 16))
    changes = change(edf.ceb, usual.ceb), change(edf.cec, usual.cec)
    yield Figure("change in CE with edf, %", changes, between(-3, 3), at=("burst", "continuous"))
    yield Figure("burst CE with saturation and rec clients" + _bounds([rec]), rec.ceb, below(12))
    yield Figure("continuous CE with saturation", (usual.cec, rec.cec), between(20, 29), at=("debt", "rec"))
