# Compiled with mypyc.
"""Settings of the garbage collector and the allocator during a run."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from gridloom.kernel.events import primitives


@contextmanager
def infrequent_gc(hosts: int = 0) -> Iterator[None]:
    """Agents live as long as the run, so the default thresholds would walk them all again and again for nothing.

    A run that can bear long pauses gives its number of hosts, which makes collections rarer still.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(max(100_000, min(30 * hosts, 1_000_000)), 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def huge_pages() -> Iterator[None]:
    """Not for a live node: it collects whenever it has grown, and would grow by a whole huge page each time."""
    primitives.use_huge_pages(True)
    try:
        yield
    finally:
        primitives.use_huge_pages(False)
