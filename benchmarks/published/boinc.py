"""The results of Donassolo (2011), chapters 3 and 5, at their full size. docs/boinc-results.md has the table."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from claims import Claim, main, measured

Measured = tuple[str, bool | None]

SINGLE = {
    "einstein": {"task": "24h", "deadline": "336h"},
    "seti": {"task": "1.5h", "deadline": "103.2h"},
    "lhc": {"task": "1h", "deadline": "96h"},
}
SLACKS = (0.5, 0.9, 1.05, 1.1, 1.3, 1.5, 2, 5)
BATCHES = (500, 750, 1000, 1250, 1500, 2000, 4000)
BOTH = ("fixed", "saturation")


class Run(NamedTuple):
    """Cluster equivalence and waste in percent, of the burst and the continuous projects."""

    ceb: float
    cec: float
    wb: float
    wc: float
    open_wb: float


def projects(volunteers: dict[str, Any], duration: str, **boinc: Any) -> dict[str, Any]:
    section = {"servers": "servers", "clients": "volunteers", **boinc}
    scenario = {"duration": duration, "hosts": {"servers": {}, "volunteers": volunteers}, "boinc": section}
    return measured(scenario)["boinc"]["projects"]


def base(send: str, days: int = 139, buffer_h: float = 2.4, bursts: int = 1, steady: int = 4, **changes: Any) -> Run:
    burst = {"task": "1h", "batch": 1000, "slack": 1.1, "reconnect": "2h", "extra_replicas": 0} | changes
    tables = {
        "steady": {"copies": steady, "task": "30h", "deadline": "300h"},
        "burst": {"copies": bursts, "send": send, **burst},
    }
    volunteers = {"count": 1000, "population": "calibrated"}
    c, b = projects(volunteers, f"{days}d", policy="debt", buffer=f"{buffer_h}h", projects=tables).values()
    equivalence = "cluster_equivalence"
    return Run(b[equivalence], c[equivalence], 100 * b["waste"], 100 * c["waste"], 100 * b["open_waste"])


def eight(send: str, bursts: int, batch: int) -> Run:
    return base(send, 40, bursts=bursts, steady=8 - bursts, batch=batch)


def listed(values: Iterable[float], digits: int = 0) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)


def change(new: float, old: float) -> float:
    return 100 * (new / old - 1)


def single(hours: int, target: tuple[int, int, int]) -> Measured:
    words, holds = [], True
    for policy in ("debt", "rec"):
        figures = projects({}, f"{hours}h", policy=policy, projects=SINGLE).values()
        words.append(f"`{policy}` " + " / ".join(f"{own['units_done']:,}" for own in figures))
        bands = [1, *(max(4, 0.02 * units) for units in target[1:])]
        if policy == "rec":
            bands = [max(least, 0.04 * units) for least, units in zip((1, 8, 8), target, strict=True)]
        for own, units, band in zip(figures, target, bands, strict=True):
            holds &= abs(own["units_done"] - units) <= band and not own["tasks_timed_out"]
    return "; ".join(words), holds


def within(send: str, figure: str, low: float, high: float) -> Measured:
    value = getattr(base(send), figure)
    return f"{value:.1f}", low <= value <= high


def burst_equivalence() -> Measured:
    values = [base(send).ceb for send in BOTH]
    return listed(values, 1), all(110 <= value <= 165 for value in values) and max(values) <= 1.12 * min(values)


def edf_like_saturation() -> Measured:
    edf, usual = base("edf"), base("saturation")
    ceb, cec, wb = change(edf.ceb, usual.ceb), change(edf.cec, usual.cec), edf.wb - usual.wb
    return f"CEb {ceb:+.1f} %, CEc {cec:+.1f} %, Wb {wb:+.1f} points", max(abs(ceb), abs(cec)) <= 3 and abs(wb) <= 1


def continuous_waste() -> Measured:
    fixed, saturation = (base(send).wc for send in BOTH)
    return listed((fixed, saturation), 2), saturation < fixed < 4


def best_slack() -> Measured:
    words, holds = [], True
    for send in BOTH:
        ceb = {slack: base(send, 40, slack=slack).ceb for slack in SLACKS}
        words.append(f"`{send}` {listed(ceb.values())}")
        holds &= ceb[1.1] >= 0.88 * max(ceb.values()) and ceb[0.9] <= 0.5 * ceb[1.1] and ceb[5] <= 0.6 * ceb[1.1]
    return "; ".join(words), holds


def tight_fixed() -> Measured:
    tight, usual = base("fixed", 40, slack=0.5), base("fixed", 40)
    wc, cec = tight.wc / usual.wc, change(tight.cec, usual.cec)
    return f"Wb {tight.wb:.1f}, Wc times {wc:.2f}, CEc {cec:+.1f} %", tight.wb >= 95 and wc >= 1.7 and cec <= -10


def tight_saturation() -> Measured:
    tight = base("saturation", 40, slack=0.5)
    cec = change(tight.cec, base("saturation", 40).cec)
    return f"CEb {tight.ceb:.1f}, CEc {cec:+.1f} %", tight.ceb < 10 and cec >= 5


def buffers() -> Measured:
    ceb = [base("fixed", 40, buffer_h=hours).ceb for hours in (0.2, 2.4, 30)]
    return listed(ceb, 1), change(max(ceb), min(ceb)) < 6


def reconnect_delays() -> Measured:
    ceb = [base("fixed", 40, reconnect=f"{hours}h").ceb for hours in (0.2, 2, 8, 30)]
    return listed(ceb), all(later < earlier for earlier, later in pairwise(ceb))


def replicas() -> Measured:
    words, holds = [], True
    for send, low, high in (("fixed", 20, 70), ("saturation", 5, 35)):
        with_them, without = base(send, extra_replicas=2), base(send)
        ceb, cec = change(with_them.ceb, without.ceb), change(with_them.cec, without.cec)
        words.append(f"`{send}` CEb {ceb:+.1f} %, CEc {cec:+.1f} %")
        holds &= low <= ceb <= high and -6 <= cec <= -0.5
    return "; ".join(words), holds


def replicas_waste() -> Measured:
    with_them, without = base("fixed", extra_replicas=2), base("fixed")
    fall = without.open_wb - with_them.open_wb
    return f"Wb {with_them.wb - without.wb:+.1f} points, open waste {-fall:+.1f}", 5 <= fall <= 13


def more_replicas() -> Measured:
    return listed(base("fixed", extra_replicas=extra).ceb for extra in (0, 2, 8)), None


def batch_sizes() -> Measured:
    runs = {batch: base("saturation", 40, batch=batch) for batch in BATCHES}
    peak = max(runs, key=lambda batch: runs[batch].ceb)
    cec = change(runs[4000].cec, runs[2000].cec)
    holds = 1000 <= peak <= 1500 and runs[2000].ceb < runs[peak].ceb / 2 and abs(cec) <= 2
    return f"CEb {listed(run.ceb for run in runs.values())}; CEc {cec:+.1f} %", holds


def batch_sizes_waste() -> Measured:
    return listed((base("saturation", 40, batch=batch).wc for batch in BATCHES), 1), None


def more_bursts() -> Measured:
    cec = [eight("saturation", bursts, 1000).cec for bursts in (1, 4, 7)]
    return listed(cec), cec[0] < cec[1] < cec[2]


def more_bursts_waste() -> Measured:
    return listed((eight("saturation", bursts, 1000).wc for bursts in (1, 4, 7)), 1), None


def more_fixed_bursts() -> Measured:
    one, seven = (eight("fixed", bursts, 1700) for bursts in (1, 7))
    return f"Wc {one.wc:.1f} to {seven.wc:.1f}; Wb {one.wb:.1f} to {seven.wb:.1f}", seven.wc >= max(45, 2 * one.wc)


def send_policies() -> Measured:
    runs = {send: base(send) for send in (*BOTH, "edf", "availability")}
    words = [f"`{send}` {listed(run[:3], 1)}, {run.wc:.2f}" for send, run in runs.items()]
    return "CEb, CEc, Wb, Wc: " + "; ".join(words), None


SINGLE_BAND = "`debt`: 1, then 4 or 2 %. `rec`: 1, then 8; or 4 %. No miss"
CLAIMS = [
    Claim("1", "Single, 100 h: 1 / 21 / 33", SINGLE_BAND, "reproduced", partial(single, 100, (1, 21, 33))),
    Claim("2", "1,000 h: 14 / 220 / 331", "the same", "reproduced", partial(single, 1000, (14, 220, 331))),
    Claim("3", "10,000 h: 139 / 2,214 / 3,319", "the same", "reproduced", partial(single, 10000, (139, 2214, 3319))),
    Claim("4", "Base, `fixed`: Wb 56.5", "48 to 64", "fitted", partial(within, "fixed", "wb", 48, 64)),
    Claim("5", "Base, `saturation`: Wb about 12", "9 to 16", "fitted", partial(within, "saturation", "wb", 9, 16)),
    Claim("6", "the same: CEc 125", "115 to 140", "fitted", partial(within, "saturation", "cec", 115, 140)),
    Claim("7", "Base, both: CEb 125, 122", "110 to 165, within 12 % of each other", "reproduced", burst_equivalence),
    Claim("8", "Base: `edf` is about as `saturation`", "CE within 3 %, Wb 1 point", "reproduced", edf_like_saturation),
    Claim("9", "Base, both: Wc 2.5, about 2", "below 4, `fixed` the higher", "right direction", continuous_waste),
    Claim(
        "10",
        f"Base-40, slack {', '.join(map(str, SLACKS))}: CEb is best at 1.1, and poor far from it",
        "at 1.1, 88 % of the best or more; at 0.9 and 5, at most 50 and 60 % of that",
        "reproduced",
        best_slack,
    ),
    Claim(
        "11",
        "Base-40, `fixed`, slack 0.5 against 1.1: Wb is huge, Wc up to doubled, CEc lower",
        "Wb 95 or more, Wc times 1.7 or more, CEc down 10 % or more",
        "reproduced",
        tight_fixed,
    ),
    Claim(
        "12",
        "the same, `saturation`: CEb collapses, CEc rises",
        "CEb below 10, CEc up 5 % or more",
        "reproduced",
        tight_saturation,
    ),
    Claim(
        "13a",
        "Base-40, `fixed`: the connection interval has little effect. As `buffer` 0.2, 2.4, 30 h",
        "CEb within 6 %",
        "reproduced",
        buffers,
    ),
    Claim("13b", "the same, as `reconnect` 0.2, 2, 8, 30 h", "CEb falls", "not reproduced", reconnect_delays),
    Claim(
        "14",
        "Base, 2 extra replicas: CEb +7 to 9 % with `fixed`, +5 % with `saturation`; CEc 125 to 123",
        "CEb +20 to 70 % and +5 to 35 %; CEc down 0.5 to 6 %",
        "right direction",
        replicas,
    ),
    Claim("15", "the same, `fixed`: Wb 56.5 to 48", "open waste down 5 to 13", "right direction", replicas_waste),
    Claim("16", "CEb falls again above 2 replicas. `fixed` with 0, 2, 8", "none", "not reproduced", more_replicas),
    Claim(
        "17",
        f"Base-40, `saturation`, batch {', '.join(map(str, BATCHES))}: CEb peaks near 1000; CEc is protected",
        "a peak at 1000 to 1500, under half of it at 2000; CEc at 4000 within 2 % of that at 2000",
        "reproduced",
        batch_sizes,
    ),
    Claim("18", "the same: Wc nearly doubles", "none", "not reproduced", batch_sizes_waste),
    Claim("19", "Eight, `saturation`, 1, 4, 7 burst projects: CEc grows", "rising", "reproduced", more_bursts),
    Claim("20", "the same: Wc 3 to 7", "none", "not reproduced", more_bursts_waste),
    Claim(
        "21",
        "Eight, `fixed`, batch 1700, 1 and 7 burst projects: Wc 3 to over 50; Wb is steady",
        "Wc reaches 45 and at least doubles",
        "right direction",
        more_fixed_bursts,
    ),
    Claim("send", "none: Base under each send policy", "none", "own figure", send_policies),
]

if __name__ == "__main__":
    main(CLAIMS)
