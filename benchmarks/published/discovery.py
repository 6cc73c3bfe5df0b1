"""Discovery against Verghelet (c. 2014), and Tide against its own targets. All of it takes about 25 CPU minutes.

B100 to B1000 hold the policies to a simpler model of the same rules, in which exchanges take no time.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any

from claims import Claim, main, measured

from gridloom.inspection import inspect_file

Verdict = tuple[str, bool | None]

SEEDS = (1, 2, 3)
SIZES = (100, 300, 500, 1000)
TOPOLOGIES = ("exponential", "clique", "ring")
BASELINE = {
    "random": (0.244, 0.103, 0.066, 0.034),
    "bn": (0.242, 0.103, 0.066, 0.035),
    "fbn": (0.43, 0.28, 0.22, 0.16),
    "super-peer": (0.55, 0.35, 0.27, 0.19),
    "hierarchical": (0.56, 0.57, 0.56, 0.52),
    "pbn": (0.60, 0.56, 0.54, 0.51),
    "xbn": (0.71, 0.71, 0.71, 0.70),
}
TOLERANCES = {"random": 0.015, "bn": 0.015, "hierarchical": 0.06}
LONG_RUNS = ("fbn", "pbn", "xbn", "tide")


def scenario(
    policy: str, peers: int, topology: str = "exponential", up_s: float = 0, duration: float = 0, **keys: Any
) -> dict[str, Any]:
    churn = {"availability": {"on": {"exponential": up_s}, "off": {"exponential": up_s / 3}}, "outage": "crash"}
    return {
        "duration": duration or (5000 if policy in LONG_RUNS else 3000),
        "network": {"topology": topology, "bandwidth": "10Gbps", "latency": "10us"},
        "hosts": {"peers": {"count": peers, **(churn if up_s else {})}},
        "discovery": {"peers": "peers", "policy": policy, **keys},
    }


def figure(name: str, case: dict[str, Any], seeds: Sequence[int] = SEEDS) -> float:
    return fmean(measured(case | {"seed": seed})["discovery"][name] for seed in seeds)


def gir(policy: str, peers: int, topology: str = "exponential", **keys: Any) -> float:
    return figure("gir_mean", scenario(policy, peers, topology, **keys))


def listed(values: Iterable[float], form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in values)


def rising(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values))


def baseline(column: int) -> Verdict:
    found = {policy: gir(policy, SIZES[column]) for policy in BASELINE}
    holds = all(abs(found[p] - cells[column]) <= TOLERANCES.get(p, 0.04) for p, cells in BASELINE.items())
    return listed(found.values(), ".3f"), holds


def r1() -> Verdict:
    found = gir("n-random", 100, fanout=6)
    return f"{found:.2f}", 0.45 <= found <= 0.61


def r2() -> Verdict:
    found = [gir("n-random", 100, fanout=fanout) for fanout in range(1, 9)]
    return listed(found), rising(found)


def r3() -> Verdict:
    gap = max(abs(gir("bn", peers) - gir("random", peers)) for peers in SIZES)
    return f"gap {gap:.3f}", gap <= 0.015


def r4() -> Verdict:
    changes: tuple[dict[str, Any], ...] = ({}, {"cap": 20}, {"list_merge": True})
    plain, cap, merge = (gir("bn", 100, duration=5000, period=30, push="none", **keys) for keys in changes)
    return f"plain {plain:.2f}, cap {cap:.2f}, list merge {merge:.2f}", plain - cap >= 0.02 and plain - merge >= 0.08


def r5() -> Verdict:
    times = [gir("fbn", peers) / gir("random", peers) for peers in (500, 1000)]
    gaps = [gir("fbn", peers) - gir("super-peer", peers) for peers in (500, 1000)]
    return f"{listed(times, '.1f')} times; {listed(gaps, '+.2f')}", min(times) >= 2.5 and max(map(abs, gaps)) <= 0.08


def r6() -> Verdict:
    gains = [gir("fbn", peers, c=1) - gir("fbn", peers) for peers in (100, 500)]
    return f"{gains[0]:+.2f} at 100, {gains[1]:+.2f} at 500", gains[0] >= 0.05


def r7() -> Verdict:
    leads = [gir("pbn", peers) - gir("hierarchical", peers) for peers in SIZES]
    return listed(leads, "+.3f"), min(leads) >= -0.05


def drop(policy: str) -> float:
    return gir(policy, 100) - gir(policy, 1000)


def r8() -> Verdict:
    return f"drops {drop('pbn'):.2f}", drop("pbn") <= 0.12


def r9() -> Verdict:
    leads = [gir("xbn", peers) - max(gir("pbn", peers), gir("hierarchical", peers)) for peers in SIZES]
    return listed(leads, "+.2f"), min(leads) >= 0.06


def r10() -> Verdict:
    rows = [[gir(policy, peers, "clique") for policy in ("hierarchical", "xbn", "pbn")] for peers in SIZES[:3]]
    return "; ".join(map(listed, rows)), all(rising(row[::-1]) and row[0] - row[1] <= 0.09 for row in rows)


def r11() -> Verdict:
    rows = [[gir("fbn", peers, topology) for topology in TOPOLOGIES] for peers in SIZES[:2]]
    spread = max(max(row) - min(row) for row in rows)
    return f"spread {spread:.3f}", spread <= 0.03


def r12() -> Verdict:
    found = [gir("super-peer", 100, super_peers=share) for share in (0.02, 0.05, 0.1, 0.2)]
    return listed(found), rising(found[::-1])


def r13() -> Verdict:
    found = [gir("super-peer", 100, super_peers=0.2, exchange=period) for period in (10, 20, 40, 80)]
    return listed(found), rising(found[::-1])


def r14() -> Verdict:
    def span(topology: str, seed: int) -> float:
        found = [figure("gir_mean", scenario("hierarchical", 30, topology, root=root), [seed]) for root in range(30)]
        return max(found) - min(found)

    graph, clique = (fmean(span(topology, seed) for seed in SEEDS) for topology in TOPOLOGIES[:2])
    return f"range {graph:.3f}; Clique {clique:.3f}", graph >= 0.04 and clique <= 0.025


def x1() -> Verdict:
    policies = ("hierarchical", "xbn", "pbn", "random")
    return ", ".join(f"{p} {figure('gir_mean', scenario(p, 1000, 'ring'), [1]):.2f}" for p in policies), None


def x2() -> Verdict:
    return ", ".join(f"{topology} {gir('super-peer', 100, topology):.2f}" for topology in TOPOLOGIES), None


def x3() -> Verdict:
    steady = [figure("gir_steady", scenario("pbn", 200, repeat=length), [1]) for length in (0, 1, 20)]
    return f"steady GIR at 200 with `repeat` 0, 1, 20: {listed(steady)}", None


def x4() -> Verdict:
    return f"xBN drops {drop('xbn'):.2f}, pBN {drop('pbn'):.2f}", None


def x5() -> Verdict:
    changes = ["discovery.policy=hierarchical", "hosts.peers.count=300"]
    facts = [inspect_file("discovery", [*changes, f"seed={seed}"], None, "")[0] for seed in range(1, 21)]
    sizes = [int(found["discovery"]["second level"]) for found in facts]
    return f"{min(sizes)} to {max(sizes)} over 20 graphs", None


def other_source() -> Verdict:
    pbn = figure("gir_mean", scenario("pbn", 1000, score_source="observed"), [1])
    fbn = figure("gir_mean", scenario("fbn", 1000, score_source="gossiped"), [1])
    return f"pBN {pbn:.2f}, fBN {fbn:.2f}", None


def tide(up_s: float, least: float) -> Verdict:
    names = ("gir_mean", "messages_per_host_minute", "model_bytes_per_host_minute", "peak_load")
    own, xbn = ([figure(name, scenario(policy, 300, up_s=up_s)) for name in names] for policy in ("tide", "xbn"))
    holds = own[0] >= max(least, xbn[0] + 0.1) and own[1] <= 1.02 * xbn[1] and own[2] <= xbn[2] and own[3] <= 6
    words = "GIR {:.3f}, {:.2f} messages, {:,.0f} B, peak load {:.1f}"
    return f"Tide: {words.format(*own)}. xBN: {words.format(*xbn)}", holds


def tide_steady() -> Verdict:
    found = figure("gir_steady", scenario("tide", 300))
    return f"{found:.3f}", abs(found - (1 - (50 / 2 + 2) / 240)) <= 0.015


def tide_limits() -> Verdict:
    def under(*faults: dict[str, Any], slot: float = 0.5) -> str:
        case = scenario("tide", 300, slot=slot) | ({"faults": list(faults)} if faults else {})
        return f"{figure('gir_mean', case, [1]):.2f}"

    return (
        f"undisturbed {under()}; 0.1 s delay and 5 % loss {under({'delay': 0.1}, {'loss': 0.05})}; "
        f"skew of 0.25, 1, 5 s: {', '.join(under({'skew': skew}) for skew in (0.25, 1, 5))}; "
        f"with a `slot` of 2 s: {under(slot=2)}, and {under({'skew': 1}, slot=2)} at a skew of 1 s"
    ), None


CLAIMS = [
    *(
        Claim(
            f"B{peers}",
            f"simpler model: {listed((cells[column] for cells in BASELINE.values()), 'g')}",
            "0.04; Hierarchical 0.06; Random and BN 0.015",
            "own figure",
            partial(baseline, column),
        )
        for column, peers in enumerate(SIZES)
    ),
    Claim("R1", "N-Random with 6 targets reaches about 0.5", "0.45 to 0.61", "fitted", r1),
    Claim("R2", "N-Random rises with its targets, 1 to 8", "strictly", "reproduced", r2),
    Claim("R3", "BN and Random coincide", "gap up to 0.015", "reproduced", r3),
    Claim("R4", "shorter learning lowers BN's GIR sharply", "by 0.02 and 0.08", "right direction", r4),
    Claim("R5", "at 500 and 1000, fBN is far above Random and level with 5-SP", "2.5 times; 0.08", "fitted", r5),
    Claim("R6", "c = 1 helps fBN more in small grids", "+0.05 at 100", "right direction", r6),
    Claim("R7", "pBN matches or beats Hierarchical, except at 300", "at most 0.05 below", "fitted", r7),
    Claim("R8", "pBN does not depend on size", "drops up to 0.12", "fitted", r8),
    Claim("R9", "xBN is above pBN and Hierarchical", "by 0.06", "fitted", r9),
    Claim("R10", "on a Clique: Hierarchical, xBN close, then pBN", "that order; first gap up to 0.09", "fitted", r10),
    Claim("R11", "fBN is the same on the three topologies", "spread up to 0.03", "reproduced", r11),
    Claim("R12", "2, 5, 10, 20 % of super-peers: more is worse", "strictly", "reproduced", r12),
    Claim("R13", "20-SP exchanging every 10, 20, 40, 80 s: slower is worse", "strictly", "reproduced", r13),
    Claim("R14", "the root matters, except on a Clique", "0.04 or more; Clique up to 0.025", "reproduced", r14),
    Claim("X1", "on a Ring of 1000, Hierarchical and xBN sink to Random, and pBN falls", "", "not reproduced", x1),
    Claim("X2", "5-SP does better on a Ring", "", "not reproduced", x2),
    Claim("X3", "pBN needs its repeat control, of whatever length", "", "not reproduced", x3),
    Claim("X4", "size hurts xBN more than pBN", "", "not reproduced", x4),
    Claim("X5", "at 300 peers, the hierarchy's second level has 44", "", "not reproduced", x5),
    Claim("S1", "nothing: 1000 peers with the other `score_source`", "", "own figure", other_source),
    Claim("T1", "Tide without churn", "GIR 0.82", "own figure", partial(tide, 0, 0.82)),
    Claim("T2", "Tide under mild churn", "GIR 0.78", "own figure", partial(tide, 3600, 0.78)),
    Claim("T3", "Tide under heavy churn", "GIR 0.67", "own figure", partial(tide, 600, 0.67)),
    Claim("T4", "Tide's steady GIR is 1 - (epoch / 2 + 2 s) / expiry = 0.888", "0.015", "own figure", tide_steady),
    Claim("T5", "Tide's mean GIR under faults", "", "own figure", tide_limits),
]

if __name__ == "__main__":
    main(CLAIMS)
