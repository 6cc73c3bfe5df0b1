"""Verghelet (c. 2014), on the Best-Neighbor policies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

from gridloom.published.bands import FALLING, RISING, at_least, at_most, between, near
from gridloom.published.claims import SCENARIOS, Case, Claims, Figure, Figures
from gridloom.studies.variants import Changes

CLAIMS = Claims("discovery")
SEEDS = (1, 2, 3)
SIZES = (100, 300, 500, 1000)
TOPOLOGIES = ("exponential", "clique", "ring")
LONG_RUNS = ("fbn", "pbn", "xbn", "tide")
FANOUTS = range(1, 9)
SHARES = (2, 5, 10, 20)
EXCHANGES_S = (10, 20, 40, 80)
REPEATS = (0, 1, 20)
BASELINE = {
    "random": (0.244, 0.103, 0.066, 0.034),
    "bn": (0.242, 0.103, 0.066, 0.035),
    "fbn": (0.43, 0.28, 0.22, 0.16),
    "super-peer": (0.55, 0.35, 0.27, 0.19),
    "hierarchical": (0.56, 0.57, 0.56, 0.52),
    "pbn": (0.60, 0.56, 0.54, 0.51),
    "xbn": (0.71, 0.71, 0.71, 0.70),
}
MARGINS = {"random": 0.015, "bn": 0.015, "hierarchical": 0.06}


def mean(
    figure: str,
    policy: str,
    peers: int,
    topology: str = "exponential",
    seeds: Sequence[int] = SEEDS,
    more: Changes = (),
    **keys: Any,
) -> Case:
    changes = [("duration", 5000 if policy in LONG_RUNS else 3000), ("network.topology", topology)]
    changes += [("hosts.peers.count", peers), ("discovery.policy", policy), *more]
    changes += [(f"discovery.{key}", value) for key, value in keys.items()]
    return Case(SCENARIOS / "discovery.toml", changes, lambda runs: fmean(r["discovery"][figure] for r in runs), seeds)


gir = partial(mean, "gir_mean")


def by_size(policy: str, sizes: Sequence[int] = SIZES, **more: Any) -> list[Case]:
    return [gir(policy, peers, **more) for peers in sizes]


def _less(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [this - that for this, that in zip(these, those, strict=True)]


@CLAIMS.add("R1", "N-Random with 6 targets reaches about 0.5", "fitted", gir("n-random", 100, fanout=6))
def _six_targets(found: float) -> Figures:
    yield Figure("GIR", found, between(0.45, 0.61), 0.5, digits=2)


@CLAIMS.add("R2", "N-Random rises with its targets", "reproduced", [gir("n-random", 100, fanout=k) for k in FANOUTS])
def _targets(found: list[float]) -> Figures:
    yield Figure("GIR, by targets", found, RISING, at=FANOUTS, digits=2)


@CLAIMS.add("R3", "BN and Random coincide", "reproduced", by_size("bn"), by_size("random"))
def _coincide(bn: list[float], random: list[float]) -> Figures:
    yield Figure("BN less Random, by peers", _less(bn, random), between(-0.015, 0.015), [0] * 4, SIZES, 3)


_learning = partial(gir, "bn", 100, more=[("duration", 5000)], period=30, push="none")


@CLAIMS.add(
    "R4",
    "Shorter learning lowers BN's GIR sharply",
    "right direction",
    _learning(),
    _learning(cap=20),
    _learning(list_merge=True),
)
def _shorter_learning(plain: float, capped: float, merged: float) -> Figures:
    yield Figure("GIR of plain BN", plain, digits=2)
    yield Figure("its fall with a cap of 20", plain - capped, at_least(0.02), digits=3)
    yield Figure("with list merging", plain - merged, at_least(0.08), digits=3)


@CLAIMS.add(
    "R5",
    "In large grids, fBN is far above Random and level with 5 % of super-peers",
    "fitted",
    *(by_size(policy, SIZES[2:]) for policy in ("fbn", "random", "super-peer")),
)
def _fbn(fbn: list[float], random: list[float], super_peer: list[float]) -> Figures:
    times = [own / other for own, other in zip(fbn, random, strict=True)]
    yield Figure("fBN over Random, by peers", times, at_least(2.5), at=SIZES[2:])
    yield Figure("fBN less Super-Peer", _less(fbn, super_peer), between(-0.08, 0.08), (0, 0), SIZES[2:], 2)


@CLAIMS.add(
    "R6",
    "A weight c of 1 helps fBN more in small grids",
    "right direction",
    by_size("fbn", (100, 500), c=1),
    by_size("fbn", (100, 500)),
)
def _weight(heavy: list[float], usual: list[float]) -> Figures:
    small, large = _less(heavy, usual)
    yield Figure("gain in GIR at 100 peers", small, at_least(0.05), digits=2)
    yield Figure("at 500", large, digits=2)


@CLAIMS.add(
    "R7", "pBN matches or beats Hierarchical, except at 300 peers", "fitted", by_size("pbn"), by_size("hierarchical")
)
def _pbn(pbn: list[float], hierarchical: list[float]) -> Figures:
    yield Figure("its lead, by peers", _less(pbn, hierarchical), at_least(-0.05), at=SIZES, digits=3)


@CLAIMS.add("R8", "pBN does not depend on the grid's size", "fitted", *by_size("pbn", (100, 1000)))
def _size(small: float, large: float) -> Figures:
    yield Figure("fall in GIR from 100 to 1000 peers", small - large, at_most(0.12), 0, digits=2)


@CLAIMS.add("R9", "xBN is above pBN and Hierarchical", "fitted", *map(by_size, ("xbn", "pbn", "hierarchical")))
def _xbn(xbn: list[float], pbn: list[float], hierarchical: list[float]) -> Figures:
    leads = _less(xbn, [max(pair) for pair in zip(pbn, hierarchical, strict=True)])
    yield Figure("its lead over the better, by peers", leads, at_least(0.06), at=SIZES, digits=2)


_RANKED = ("hierarchical", "xbn", "pbn")


@CLAIMS.add(
    "R10",
    "On a clique, Hierarchical is best, xBN is close, and pBN follows",
    "fitted",
    {peers: [gir(policy, peers, "clique") for policy in _RANKED] for peers in SIZES[:3]},
)
def _clique(found: dict[int, list[float]]) -> Figures:
    for peers, row in found.items():
        yield Figure(f"GIR at {peers} peers", row, FALLING, at=_RANKED, digits=2)
    gaps = [row[0] - row[1] for row in found.values()]
    yield Figure("the first gap, by peers", gaps, at_most(0.09), at=SIZES[:3], digits=2)


@CLAIMS.add(
    "R11",
    "fBN is the same on the three topologies, as topology hardly reaches our model",
    "by construction",
    [[gir("fbn", peers, topology) for topology in TOPOLOGIES] for peers in SIZES[:2]],
)
def _topologies(rows: list[list[float]]) -> Figures:
    yield Figure("range of GIR, by peers", [max(row) - min(row) for row in rows], at_most(0.03), (0, 0), SIZES[:2], 3)


@CLAIMS.add(
    "R12", "More super-peers are worse", "reproduced", [gir("super-peer", 100, super_peers=s / 100) for s in SHARES]
)
def _super_peers(found: list[float]) -> Figures:
    yield Figure("GIR, by their share in %", found, FALLING, at=SHARES, digits=2)


@CLAIMS.add(
    "R13",
    "With 20 % of super-peers, a faster exchange makes up for them",
    "reproduced",
    [gir("super-peer", 100, super_peers=0.2, exchange=period) for period in EXCHANGES_S],
)
def _exchange(found: list[float]) -> Figures:
    yield Figure("GIR, by its period in s", found, FALLING, at=EXCHANGES_S, digits=2)


@CLAIMS.add(
    "R14",
    "The hierarchy's root matters, except on a clique",
    "reproduced",
    *(
        [[gir("hierarchical", 30, topology, [seed], root=root) for root in range(30)] for seed in SEEDS]
        for topology in TOPOLOGIES[:2]
    ),
)
def _roots(*topologies: list[list[float]]) -> Figures:
    graph, clique = (fmean(max(roots) - min(roots) for roots in seeds) for seeds in topologies)
    yield Figure("range of GIR over 30 roots", graph, at_least(0.04), digits=3)
    yield Figure("on a clique", clique, at_most(0.025), digits=3)


@CLAIMS.add(
    "X1",
    "On a ring of 1000, Hierarchical and xBN sink to Random, and pBN falls fast",
    "not reproduced",
    {policy: gir(policy, 1000, "ring", [1]) for policy in (*_RANKED, "random")},
)
def _ring(found: dict[str, float]) -> Figures:
    yield Figure("GIR", [*found.values()], at=[*found], digits=2)


@CLAIMS.add(
    "X2", "Super-peers do better on a ring", "not reproduced", [gir("super-peer", 100, shape) for shape in TOPOLOGIES]
)
def _super_peers_on_a_ring(found: list[float]) -> Figures:
    yield Figure("GIR", found, at=TOPOLOGIES, digits=2)


@CLAIMS.add(
    "X3",
    "pBN needs its repeat control, of whatever length",
    "not reproduced",
    [mean("gir_steady", "pbn", 200, seeds=[1], repeat=length) for length in REPEATS],
)
def _repeat_control(found: list[float]) -> Figures:
    yield Figure("steady GIR at 200 peers, by length", found, at=REPEATS, digits=2)


@CLAIMS.add(
    "X4", "Size hurts xBN more than pBN", "not reproduced", *(by_size(policy, (100, 1000)) for policy in _RANKED[1:])
)
def _size_hurts(*policies: list[float]) -> Figures:
    falls = [small - large for small, large in policies]
    yield Figure("fall in GIR from 100 to 1000 peers", falls, at=_RANKED[1:], digits=2)


def _baseline(column: int, found: list[float]) -> Figures:
    band = near([cells[column] for cells in BASELINE.values()], [MARGINS.get(policy, 0.04) for policy in BASELINE])
    yield Figure("GIR", found, band, at=[*BASELINE], digits=3)


for _column, _peers in enumerate(SIZES):
    _cases = [gir(policy, _peers) for policy in BASELINE]
    _words = f"At {_peers} peers, the policies agree with the simpler model"
    CLAIMS.add(f"B{_peers}", _words, "own figure", _cases)(partial(_baseline, _column))


@CLAIMS.add(
    "S1",
    "1000 peers with the other score_source",
    "own figure",
    gir("pbn", 1000, seeds=[1], score_source="observed"),
    gir("fbn", 1000, seeds=[1], score_source="gossiped"),
)
def _other_source(*found: float) -> Figures:
    yield Figure("GIR", found, at=("pbn observed", "fbn gossiped"), digits=2)
