"""Whether the peers' tables fit in memory. Each holds a place for every peer, so they grow with the square."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import format_amount

MARGIN = 1.25
"""For the tables that are on their way in messages."""
BYTES_PER_PEER = 30_000


def check_memory(peers: int, bytes_per_origin: int, allowed: float | None) -> float:
    """Returns the estimate, in bytes."""
    per_pair = MARGIN * bytes_per_origin
    needed, limit = per_pair * peers**2 + BYTES_PER_PEER * peers, allowed or machine_memory()
    if needed > limit:
        fitting = int((math.sqrt(BYTES_PER_PEER**2 + 4 * per_pair * limit) - BYTES_PER_PEER) / (2 * per_pair))
        whose = "discovery.memory allows" if allowed else "this machine has"
        raise InputError(
            f"{peers:,} peers need about {format_amount(needed, 'B')} for their tables, "
            f"and {whose} {format_amount(limit, 'B')}",
            f"Use at most {fitting:,}. If the run spans several machines, give their total as discovery.memory.",
        )
    return needed


def machine_memory() -> float:
    if sys.platform == "win32":
        import psutil

        return float(psutil.virtual_memory().total)
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container may have less.
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
