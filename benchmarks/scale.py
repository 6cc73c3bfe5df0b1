"""How large the virtual clock goes, and how its cost grows: python benchmarks/scale.py [growth] [crowd] [largest]

Each run is a process of its own, measured once. It exits 1 if a target is missed.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import scenarios
from measuring import Measure, gridloom_run, heading, measure, row

HERE = Path(__file__).resolve().parent
HOUR, DAY = 3600, 86400
Run = Callable[[int, int], Measure]


def boinc(hosts: int, seconds: int) -> Measure:
    return _stream(scenarios.BOINC_BASE, hosts, seconds, {"boinc.projects.burst.batch": hosts})


def raap(hosts: int, seconds: int) -> Measure:
    changes = {"raap.groups": hosts // 40, "raap.applications.app.copies": hosts // 40}
    return _stream(HERE / "raap_stream.toml", hosts, seconds, changes)


def grouping(hosts: int, seconds: int) -> Measure:
    return _stream(HERE / "grouping_stream.toml", hosts, seconds, {})


def _stream(file: Path, hosts: int, seconds: int, changes: dict[str, int]) -> Measure:
    return measure(gridloom_run(file, {"hosts.volunteers.count": hosts, "duration": seconds, **changes}))


def own_agents(workload: str, hosts: int, horizon: int) -> Measure:
    with tempfile.TemporaryDirectory() as folder:
        return measure(gridloom_run(scenarios.write(Path(folder), workload, hosts, horizon)))


def within(value: float, limit: float, digits: int = 1) -> tuple[bool, str]:
    return value <= limit, f"{value:,.{digits}f}" + ("" if value <= limit else f", above {limit:,g}")


def growth() -> bool:
    heading("System", "Hosts", "Model time", "Messages", "CPU s", "Peak MB", "Times the CPU", "Times the memory")
    met = []
    for run, hosts, seconds in ((boinc, 1000, 7 * DAY), (raap, 200, 600), (grouping, 200, 8 * HOUR)):
        first = None
        for size, limits in (
            ((hosts, seconds), None),
            ((10 * hosts, seconds), (20, 11)),
            ((hosts, 10 * seconds), (11, 1.5)),
        ):
            cost = run(*size)
            first, ratios = first or cost, ["", ""]
            if limits is not None:
                verdicts = (
                    within(cost.cpu_s / first.cpu_s, limits[0]),
                    within(cost.peak_mb / first.peak_mb, limits[1], 2),
                )
                met += [holds for holds, _ in verdicts]
                ratios = [text for _, text in verdicts]
            work = f"{size[0]:,}", _time(size[1]), f"{cost.output['messages']:,}"
            row(run.__name__ * (limits is None), *work, f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}", *ratios)
    return all(met)


def crowd() -> bool:
    heading("Clients fetch", "CPU s, 10,000", "CPU s, 100,000", "Times the CPU")
    met = []
    for when, horizon in (("at one instant", 0), ("within one second", 1)):
        few, many = (own_agents("crowd", hosts, horizon) for hosts in (10_000, 100_000))
        assert [run.output["records"]["done_at"]["count"] for run in (few, many)] == [10_000, 100_000]
        holds, text = within(many.cpu_s / few.cpu_s, 25)
        row(when, f"{few.cpu_s:.1f}", f"{many.cpu_s:.1f}", text)
        met.append(holds)
    return all(met)


def largest() -> bool:
    heading("Run", "Hosts", "Model time", "CPU s", "Peak MB")
    cases: list[tuple[str, Run, int, int, int]] = [
        ("w1", lambda *size: own_agents("w1", *size), 1_000_000, 12 * HOUR, 1500),
        ("BOINC base", boinc, 100_000, 7 * DAY, 2000),
        ("BOINC base", boinc, 1_000_000, DAY, 6000),
    ]
    met = []
    for name, run, hosts, seconds, most_mb in cases:
        cost = run(hosts, seconds)
        holds, text = within(cost.peak_mb, most_mb, 0)
        row(name, f"{hosts:,}", _time(seconds), f"{cost.cpu_s:,.0f}", text)
        met.append(holds)
    return all(met)


def _time(seconds: int) -> str:
    return next(
        f"{seconds // unit} {name}" for unit, name in ((DAY, "d"), (HOUR, "h"), (60, "min")) if not seconds % unit
    )


if __name__ == "__main__":
    parts = {function.__name__: function for function in (growth, crowd, largest)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    met = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(met))
