"""`Keys`, the base of each policy's settings, and the types of their fields."""

from __future__ import annotations

from typing import Annotated

from gridloom.model.errors import InputError
from gridloom.model.settings import Read, Settings, positive, whole
from gridloom.model.units import parse_number, parse_time


def _peer_name(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"{value!r:.80} does not name a peer", 'Give its number, or its host, like "peers-3".')
    return value


def _period(value: object) -> float:
    """A period under 1 us would not move the clock, and one over 1e18 s would overflow the stamps."""
    seconds = positive(parse_time)(value)
    if not 1e-6 <= seconds <= 1e18:
        raise InputError(f"{value!r:.80} is out of range", "Give from 1 us to 1e18 s.")
    return seconds


Period = Annotated[float, Read(_period)]
Count = Annotated[int, Read(whole(0, 1_000_000_000))]
Weight = Annotated[float, Read(parse_number)]
PeerName = Annotated[int | str, Read(_peer_name)]


class Keys(Settings):
    """The keys of `[discovery]` that one policy reads, as annotated fields with defaults."""

    def periods(self) -> tuple[float, ...]:
        """The periods of the policy's timers. The observer chooses a sampling period that is out of step with them."""
        return ()
