"""Runs that are denied memory or disk space."""

import subprocess
import sys
from pathlib import Path

import pytest
from shell import COMMAND

from gridloom.model.memory import cgroup_limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

AGENTS = """
import gc
import gridloom

class Hoards(gridloom.Agent):
    async def run(self):
        self.hoard = bytearray(10**10)

class Writes(gridloom.Agent):
    async def run(self):
        for k in range(5000):
            self.row("lines", text="x" * 100)

class Brittle:
    def __del__(self):
        raise KeyError("k")

class Litters(gridloom.Agent):
    async def run(self):
        cycle = Brittle()
        cycle.me = cycle
        del cycle
        gc.collect()
"""


def run_limited(limit, agent, *words):
    Path("mine.py").write_text(AGENTS)
    Path("s.toml").write_text(f"[hosts.h]\n[agents.a]\nclass = 'mine.py:{agent}'\non = 'h'\n")
    command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *COMMAND, "run", "s.toml", "--out", "out", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def test_the_memory_check_respects_ulimit():
    status, errors = run_limited("-v 1000000", "Hoards", "--set", "hosts.h.count=4000000")
    assert status == 2
    assert "need about 2.8 GB of memory, and ulimit -v allows 1.024 GB" in errors


def test_a_run_that_is_denied_memory_says_so():
    status, errors = run_limited("-v 1000000", "Hoards")
    assert status == 1
    assert "a@h-0 failed at model time 0 s: the run needs more memory" in errors


def test_a_table_that_cannot_be_written_is_named():
    status, errors = run_limited("-f 100", "Writes")
    assert status == 1
    assert "out/lines.csv: there is no room to write" in errors


def test_an_error_in_an_object_that_the_collector_frees_is_one_line():
    status, errors = run_limited("-c 0", "Litters")
    assert (status, errors.count("\n")) == (0, 1)
    assert "mine.py, line 16: KeyError('k')" in errors


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/a/b/c", {"a/b/c/memory.max": "max", "a/b/memory.max": "7", "a/memory.max": "5"}, [7, 5]),
        ("0::/", {"memory.max": "9"}, [9]),
        ("5:cpu:/x\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "3", "memory/x/memory.limit_in_bytes": "1"}, [3]),
    ],
)
def test_the_limits_of_a_control_group_and_those_above_it_are_found(tmp_path, groups, files, limits):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cgroup_limits(tmp_path) == limits
