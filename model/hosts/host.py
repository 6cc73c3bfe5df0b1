"""An emulated machine."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from itertools import repeat
from operator import attrgetter, ne
from typing import Any, Literal

import msgspec

from gridloom.model.errors import InputError
from gridloom.model.globs import HostNames
from gridloom.model.hosts.availability import Availability
from gridloom.model.profile import Profile
from gridloom.model.sequences import Chained, Mapped, Repeated
from gridloom.model.settings import fold, positive, whole
from gridloom.model.units import REFERENCE_SPEED, parse_size

MAX_HOSTS = 5_000_000
MAX_CORES = 1_000_000
MAX_GPUS = 1_000
GPU_KIND = "gpu"
GPU_SPEED = 100 * REFERENCE_SPEED
"""The kind and the peak speed of a GPU of which nothing more is said."""

Interruption = Literal["suspend", "pause", "crash"]


class Gpus(msgspec.Struct, frozen=True, gc=False):
    """A host's GPUs of one kind."""

    kind: str
    count: int
    speed: float
    """The peak flop/s of one."""


class Host(msgspec.Struct, frozen=True, gc=False):
    name: str
    speed: float = REFERENCE_SPEED
    """Flop/s of one core."""
    cores: int = 1
    speed_profile: Profile | None = None
    """A factor on `speed` over time."""
    availability: Availability | None = None
    """None means always available."""
    outage: Interruption = "pause"
    """What happens to its agents while it is unavailable."""
    memory: float = math.inf
    """Bytes."""
    disk: float = math.inf
    """The bytes of disk space that agents may use."""
    gpus: tuple[Gpus, ...] = ()
    """One entry for each kind that it has."""
    user: str = ""
    """Its owner. It may be empty if that owns no other host."""


_DEFAULTS = msgspec.structs.asdict(Host(""))


class _LazyHosts(Mapped[Host]):
    def __init__(self, names: Sequence[str], traits: Mapping[str, Sequence[Any]]) -> None:
        keys = list(_DEFAULTS)[1:]
        while keys and keys[-1] not in traits:  # A host is made sooner from fewer arguments.
            keys.pop()
        super().__init__(Host, names, *[traits.get(key) or Repeated(_DEFAULTS[key], len(names)) for key in keys])
        self.traits = traits


def hosts_from(names: Sequence[str], traits: Mapping[str, Sequence[Any]]) -> Sequence[Host]:
    """Hosts that are made on demand. `traits` maps a field of `Host` to its value for each host."""
    return _LazyHosts(names, traits)


def fields_in_use(hosts: Sequence[Host], fields: Sequence[str]) -> set[str]:
    """Those of the fields in which some host differs from the default. It makes no host to find out."""
    if isinstance(hosts, Chained):
        return {field for part in hosts.parts for field in fields_in_use(part, fields)}
    return {
        field
        for field in fields
        for values in [hosts.traits.get(field, ()) if isinstance(hosts, _LazyHosts) else map(attrgetter(field), hosts)]
        if any(map(ne, values, repeat(_DEFAULTS[field])))
    }


def parse_cores(value: object) -> float:
    return _parse_count(value, 1, MAX_CORES)


def parse_gpus(value: object) -> float:
    return _parse_count(value, 0, MAX_GPUS)


def _parse_count(value: object, low: int, high: int) -> float:
    return float(whole(low, high)(re.sub(r"[.,]0{1,2}$", "", value) if isinstance(value, str) else value))


def parse_gpu_kind(value: object) -> str:
    """A kind is the same in any letter case."""
    kind = value.strip().lower() if isinstance(value, str) else ""
    if not re.fullmatch(r"\w[\w .-]{0,99}", kind):
        raise InputError(f"{value!r:.80} is not a kind of GPU", 'Give a name such as "nvidia", "amd" or "intel".')
    if kind in ("any", "cpu", "none"):
        raise InputError(f"no GPU can be of the kind '{kind}'", 'Give a name such as "nvidia", "amd" or "intel".')
    return kind


def parse_memory(value: object) -> float:
    """Memory is never given in bits, so "8gb" can only mean bytes."""
    return positive(parse_size)(re.sub("b$", "B", value.strip()) if isinstance(value, str) else value)


def parse_plausible_memory(value: object) -> float:
    if (size := parse_memory(value)) < 1e5:
        raise InputError(f"that is {size:g} bytes", 'Give the unit, as in "500MB" or "8GB".')
    return size


def parse_disk(value: object) -> float:
    """A disk may be full."""
    if value == math.inf or fold(str(value)) == "unlimited":
        return math.inf
    return parse_size(re.sub("b$", "B", value.strip()) if isinstance(value, str) else value)


def parse_plausible_disk(value: object) -> float:
    if 0 < (size := parse_disk(value)) < 1e4 and not re.search("[a-z]$", str(value).strip(), re.IGNORECASE):
        raise InputError(f"that is {size:g} bytes", 'Give the unit, as in "500MB" or "20GB".')
    return size


def matching(hosts: Sequence[Host], globs: Sequence[str]) -> list[int]:
    """The indices of the hosts whose names match any of the globs, in order. Each must match something."""
    return HostNames([host.name for host in hosts]).pick(globs) if globs else []
