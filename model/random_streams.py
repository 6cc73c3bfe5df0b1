"""Independent, seeded random streams."""

from __future__ import annotations

from random import Random


def stream(seed: int, *purpose: object) -> Random:
    """The stream of one purpose. It depends on nothing else: not the process, not what others have drawn."""
    return Random("\0".join(map(str, (seed, *purpose))))
