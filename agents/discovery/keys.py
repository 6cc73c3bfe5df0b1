"""What the policies' keys have in common."""

from __future__ import annotations

from typing import Annotated

from gridloom.model.errors import InputError
from gridloom.model.settings import Period, Read, Settings, whole
from gridloom.model.units import parse_number

__all__ = ["Count", "Keys", "Period", "Weight", "Whom"]


def _whom(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"{value!r:.80} does not name a peer", 'Give its number, or its host, like "peers-3".')
    return value


Count = Annotated[int, Read(whole(0, 1_000_000_000))]
Weight = Annotated[float, Read(parse_number)]
Whom = Annotated[int | str, Read(_whom)]


class Keys(Settings):
    """The keys of `[discovery]` that one policy reads, as annotated fields with defaults."""

    def periods(self) -> tuple[float, ...]:
        """Those of the policy's timers, with which the observer must not keep step."""
        return ()
