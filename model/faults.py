"""Faults that a scenario injects. Hosts are given by their indices in the run's list of hosts."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from gridloom.model.distributions import Distribution
from gridloom.model.hosts.host import Interruption


class HostFault(msgspec.Struct, frozen=True):
    kind: Interruption
    hosts: frozenset[int]
    start_s: float
    end_s: float


class ClockFault(msgspec.Struct, frozen=True):
    """From `start_s` up to `end_s`, each of these hosts' clocks is ahead by its offset."""

    offsets: Mapping[int, float]
    start_s: float
    end_s: float


class MessageFault(msgspec.Struct, frozen=True):
    """Acts on messages between different hosts, from `start_s` up to but not at `end_s`."""

    start_s: float
    end_s: float
    hosts: frozenset[int] | None = None
    """Only messages from or to these hosts are affected; None means all."""
    partition: bool = False
    """No message crosses between `hosts` and the others."""
    loss: float = 0.0
    duplicate: float = 0.0
    delay: Distribution | None = None
