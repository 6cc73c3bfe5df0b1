"""Faults that a scenario injects. Hosts are given by their indices in the run's list of hosts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any

import msgspec

from gridloom.model.distributions import Distribution
from gridloom.model.hosts.host import Interruption
from gridloom.model.random_streams import stream

HOST_VERBS = ("suspend", "pause", "crash")
MAX_OCCURRENCES = 100_000
_MANY_HOSTS = 5_000


class HostFault(msgspec.Struct, frozen=True):
    kind: Interruption
    hosts: frozenset[int]
    start_s: float
    end_s: float


class HostFaults(list[HostFault]):
    """A list that can say quickly which of many faults are on one host. Change it by `append` or `replace_all`."""

    def __init__(self, faults: Iterable[HostFault] = ()) -> None:
        super().__init__(faults)
        self._indexed = 0
        self._by_host: dict[int, list[HostFault]] = {}
        self._on_many: list[HostFault] = []
        self._replaced = 0

    @property
    def version(self) -> int:
        """It rises with every change."""
        return self._replaced + len(self)

    def replace_all(self, faults: Iterable[HostFault]) -> None:
        self._replaced = self.version + 1
        self[:] = faults
        self._indexed, self._by_host, self._on_many = 0, {}, []

    def on(self, host: int) -> list[HostFault]:
        for fault in self[self._indexed :]:
            if len(fault.hosts) > _MANY_HOSTS:
                self._on_many.append(fault)
            else:
                for own in fault.hosts:
                    self._by_host.setdefault(own, []).append(fault)
        self._indexed = len(self)
        return [*self._by_host.get(host, ()), *(fault for fault in self._on_many if host in fault.hosts)]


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
    direction: str = "both"
    """With "out" only the messages from `hosts` are affected, and with "in" only those to them."""
    peers: frozenset[int] | None = None
    """Only messages whose other end is one of these are affected; None means any."""

    def acts_on(self, source: int, target: int) -> bool:
        hosts, peers = self.hosts, self.peers
        if hosts is None:
            return True
        leaves, enters = source in hosts, target in hosts
        if self.partition and leaves == enters:
            return False
        return (leaves and self.direction != "in" and (peers is None or target in peers)) or (
            enters and self.direction != "out" and (peers is None or source in peers)
        )


Fault = HostFault | MessageFault | ClockFault


class Occurrence(msgspec.Struct, frozen=True):
    """One fault that a rule has given, with all that was drawn for it."""

    rule: FaultRule
    hosts: frozenset[int] | None
    start_s: float
    length_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.length_s

    def fault(self) -> Fault:
        rule, hosts = self.rule, self.hosts
        verb: Any = rule.verb
        if verb in HOST_VERBS and hosts is not None:
            return HostFault(verb, hosts, self.start_s, self.end_s)
        if verb == "skew":
            skewed = range(len(rule.host_names)) if hosts is None else sorted(hosts)
            offsets = {
                i: rule.amount * stream(rule.seed, "skew", rule.host_names[i], self.start_s).uniform(-1, 1)
                for i in skewed
                if i not in rule.true_clocks
            }
            return ClockFault(offsets, self.start_s, self.end_s)
        loss, duplicate = (rule.amount if verb == own else 0.0 for own in ("loss", "duplicate"))
        effect = verb == "partition", loss, duplicate, rule.delay
        return MessageFault(self.start_s, self.end_s, hosts, *effect, rule.direction, rule.peers)


class FaultRule(msgspec.Struct, frozen=True, kw_only=True):
    """One `[[faults]]` table: what its faults do, and how their hosts and lengths are drawn."""

    table: Mapping[str, Any]
    """As the scenario has it."""
    verb: str
    amount: float
    """The probability of `loss` or `duplicate`, or the largest `skew`."""
    delay: Distribution | None
    hosts: Sequence[int] | None
    """Those that it may hit, in order. None means all."""
    pick: int | None
    direction: str
    peers: frozenset[int] | None
    length: Distribution
    until_s: float
    times: int | None
    seed: int
    name: str
    """Names its random streams. It does not depend on the rule's place in the list."""
    host_names: Sequence[str]
    true_clocks: frozenset[int]
    """The hosts that `skew` spares."""

    def stream(self, purpose: str) -> Random:
        return stream(self.seed, "fault", self.name, purpose)

    def draw(self, random: Random, start_s: float, among: Sequence[int] | None) -> Occurrence:
        """An occurrence on the hosts `among`, or on as many of them as `pick` says."""
        if self.pick is not None:
            among = range(len(self.host_names)) if among is None else among
            among = random.sample(among, min(self.pick, len(among)))
        length_s = min(self.length.draw(random), self.until_s - start_s)
        length_s = max(length_s, math.ulp(start_s))  # A draw may be 0, which no table can say.
        while start_s + length_s > self.until_s:  # By rounding.
            length_s = math.nextafter(length_s, 0.0)
        return Occurrence(self, None if among is None else frozenset(among), start_s, length_s)


def healed_at(faults: Iterable[Fault], horizon_s: float) -> float:
    """When the last of the faults that begin within the run ends. A clock that stays wrong hinders nothing."""
    ends = (
        fault.start_s if isinstance(fault, ClockFault) and fault.end_s == math.inf else fault.end_s
        for fault in faults
        if fault.start_s <= horizon_s
    )
    return max(ends, default=0.0)
