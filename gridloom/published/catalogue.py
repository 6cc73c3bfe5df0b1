"""Every claim, and those that some names pick."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from gridloom.model.errors import InputError, suggest
from gridloom.published import boinc, discovery, game, grouping, raap, tide
from gridloom.published.claims import Claim

_PARTS = boinc.CLAIMS, game.CLAIMS, boinc.OWN, raap.CLAIMS, discovery.CLAIMS, tide.CLAIMS, grouping.CLAIMS
CLAIMS = {claim.name: claim for part in _PARTS for claim in part.all}
SYSTEMS = tuple(dict.fromkeys(part.system for part in _PARTS))
QUICK = (
    *("boinc-1", "boinc-2", "boinc-3", "boinc-small"),
    *(f"raap-{row}" for row in ("R1", "R2", "R6", "R7a", "R7b", "R8", "R9", "R10", "R11", "model")),
    *("discovery-R1", "discovery-B100", "discovery-T4"),
    "grouping-G4a",
)
BESIDE = {"grouping-G1": ("grouping-G2", "grouping-G3")}
"""Alone, G1 would credit grouping with what migration does."""


def choose(names: Sequence[str], quick: bool) -> list[Claim]:
    """In the catalogue's order. No names mean all."""
    chosen = {claim for name in names for claim in _named(name)} if names else set(CLAIMS)
    if quick and not (chosen := chosen & set(QUICK)):
        remedy = "Leave it out, or see which are with: gridloom reproduce --quick --list"
        raise InputError("none of these claims is a quick one", remedy, place="--quick")
    chosen |= {other for name in chosen for other in BESIDE.get(name, ())}
    return [claim for name, claim in CLAIMS.items() if name in chosen]


def _named(name: str) -> list[str]:
    """A system, a claim with all its lettered parts, or a glob."""
    given = name.strip().lower()
    patterns = [f"{given}-*"] if given in SYSTEMS else [given, f"{given}[a-c]"]
    if found := [claim for claim in CLAIMS if any(fnmatchcase(claim.lower(), pattern) for pattern in patterns)]:
        return found
    if ending := [claim for claim in CLAIMS if claim.lower().partition("-")[2].rstrip("abc") == given]:
        remedy = f"Put its system before it: {', '.join(ending)}."
    else:
        remedy = suggest(name, [*SYSTEMS, *CLAIMS])
    raise InputError(f"there is no claim '{name}'", f"{remedy} --list names them all.")
