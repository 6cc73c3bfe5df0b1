"""A short form of benchmarks/cores.py."""

import runpy

import pytest
from hunts import BENCHMARKS

CORES = runpy.run_path(str(BENCHMARKS / "cores.py"))


@pytest.mark.parametrize("scheduler", CORES["SCHEDULERS"])
def test_six_hosts_of_eight_cores_are_as_quick_as_48_of_one(scheduler):
    narrow, wide = (CORES["makespan_s"](scheduler, hosts, 48 // hosts, tasks=192) for hosts in (48, 6))
    assert wide == pytest.approx(narrow, rel=CORES["TOLERANCE"])
