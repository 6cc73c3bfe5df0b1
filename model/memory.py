"""Estimates of the memory that a run needs, and this machine's memory limit."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Footprint(NamedTuple):
    """The bytes that something takes for each host that it is on, and for each pair of those."""

    per_host: float
    per_pair: float = 0.0

    def of(self, hosts: float) -> float:
        return self.per_host * hosts + self.per_pair * hosts**2


BARE_HOST = Footprint(450)
PLAIN_AGENT = Footprint(250)
"""Both are a little under the least that a compiled run takes, so that nothing that fits is refused."""


def memory_limit() -> tuple[float, str]:
    """The bytes that this process may take, and the words that name that limit, such as "this machine has"."""
    if sys.platform == "win32":
        import psutil

        return float(psutil.virtual_memory().total), "this machine has"
    import resource

    limits = [(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "this machine has")]
    limits += [(size, "this process's cgroup allows") for size in cgroup_limits(Path("/"))]
    for kind, flag in ((resource.RLIMIT_AS, "-v"), (resource.RLIMIT_DATA, "-d")):
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append((size, f"ulimit {flag} allows"))
    return min(limits)


def cgroup_limits(root: Path) -> list[int]:
    """The memory limits of this process's control group and those above it, in version 1 or 2."""
    limits = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # A group without a limit has no such file, or "max" in it.
                        limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return limits
