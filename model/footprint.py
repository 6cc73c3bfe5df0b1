"""The memory that a run takes, and that this machine has."""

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
"""Both are a little under what a compiled run takes at least, so that nothing that fits is refused."""


def machine_memory() -> float:
    if sys.platform == "win32":
        import psutil

        return float(psutil.virtual_memory().total)
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container may have less.
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
