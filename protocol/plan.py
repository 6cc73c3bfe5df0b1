"""What a runtime is given: hosts, links, agents to place, faults and observers. It names no system's logic."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from gridloom.model.distributions import Distribution
from gridloom.model.faults import ClockFault, Fault, FaultRule, HostFaults, MessageFault, Occurrence
from gridloom.model.hosts.host import MAX_HOSTS, Host
from gridloom.model.network.routes import Network
from gridloom.model.units import YEAR
from gridloom.protocol.agent import Agent

LONGEST_RUN_S = 100 * YEAR


class Placement(msgspec.Struct, frozen=True):
    """One agent of a class on each of some hosts."""

    name: str
    system: str
    agent: type[Agent]
    hosts: Sequence[int]
    params: Sequence[Mapping[str, Any]]
    """One read-only mapping for each host."""


class Observer(ABC):
    """Samples agents from outside, at common model times and at no cost in messages."""

    system: str
    agents: Sequence[str]
    """The names whose agents are sampled."""
    period_s: float | None = None
    """None means the run's own sampling times."""

    @abstractmethod
    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> Any:
        """Reduces one node's (address, snapshot) pairs to plain data. Crashed agents are left out."""

    @abstractmethod
    def combine(self, parts: Sequence[Any]) -> Sequence[tuple[str, str, float]]:
        """The (name, labels, value) figures of one instant, from each node's part."""


class Check(msgspec.Struct, frozen=True):
    """A user's function of one argument, the `World`."""

    name: str
    function: Callable[[Any], object]


class Trigger(msgspec.Struct, frozen=True):
    """A fault that begins whenever a function says so."""

    when: Check
    rule: FaultRule
    from_s: float
    after: Distribution | None


class Plan(msgspec.Struct):
    """Only `gridloom ctl` replaces a field, while the run's clock is held."""

    seed: int
    duration_s: float | None
    hosts: Sequence[Host]
    groups: Mapping[str, Sequence[int]]
    network: Network
    placements: Sequence[Placement]
    endless: bool
    """False if the run ends as soon as no agent has anything pending."""
    sample_s: float | None = None
    """The period of the time series. None, for a run of unknown length, lets it grow with the run."""
    host_faults: HostFaults = msgspec.field(default_factory=HostFaults)
    message_faults: list[MessageFault] = []
    clock_faults: list[ClockFault] = []
    """Faults that are injected during the run are appended. The systems' figures read these same lists."""
    observers: Sequence[Observer] = ()
    occurrences: list[Occurrence] = []
    """Where each fault came from."""
    triggers: Sequence[Trigger] = ()
    invariants: Sequence[Check] = ()
    end_checks: Sequence[Check] = ()
    shuffle: bool = False
    """Whether simultaneous events fire in an order that is drawn from the seed. Only a virtual run can do that."""
    first_added: int = MAX_HOSTS
    """The hosts from this number on are those of the groups with `adds_to`."""

    @property
    def has_checks(self) -> bool:
        return bool(self.invariants or self.end_checks or self.triggers)

    def faults(self) -> list[Fault]:
        return [*self.host_faults, *self.message_faults, *self.clock_faults]

    def take_faults(self, other: Plan) -> None:
        """The lists stay the same objects, since observers and figures hold them."""
        self.host_faults.replace_all(other.host_faults)
        self.message_faults[:], self.clock_faults[:] = other.message_faults, other.clock_faults
        self.occurrences[:] = other.occurrences

    @property
    def horizon_s(self) -> float:
        return LONGEST_RUN_S if self.duration_s is None else self.duration_s


class Options(msgspec.Struct, frozen=True):
    """How to watch a run. None of it changes a result."""

    trace: tuple[str, ...] = ()
    """Globs of the hosts to trace."""
    trace_from_s: float = 0.0
    trace_until_s: float = LONGEST_RUN_S
    encode: bool = False
    """Encode and decode every message, as if it crossed a wire."""
