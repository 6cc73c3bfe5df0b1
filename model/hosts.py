"""An emulated machine."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from gridloom.model.availability import Availability
from gridloom.model.profile import Profile
from gridloom.model.units import REFERENCE_SPEED

Interruption = Literal["suspend", "pause", "crash"]


class Host(msgspec.Struct, frozen=True):
    name: str
    speed: float = REFERENCE_SPEED
    """Flop/s of one core."""
    cores: int = 1
    speed_profile: Profile | None = None
    """A factor on `speed` over time."""
    availability: Availability | None = None
    """None means always available."""
    outage: Interruption = "pause"
    """What being unavailable is."""


def matching(hosts: Sequence[Host], globs: Sequence[str]) -> list[int]:
    """The places of the hosts whose names match any of the globs, in order."""
    if not globs:
        return []
    pattern = re.compile("|".join(fnmatch.translate(glob) for glob in globs))
    return [i for i, host in enumerate(hosts) if pattern.match(host.name)]
