"""An emulated machine."""

from __future__ import annotations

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
