"""Reads `[discovery]`, and makes what its peers are given."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from gridloom.agents.discovery.directory import Directory
from gridloom.agents.discovery.keys import Keys, Period
from gridloom.agents.discovery.peer import Peer, Setup
from gridloom.agents.discovery.policies import idle_keys, keys_given, read_policy
from gridloom.agents.discovery.sampling import sampling_period
from gridloom.agents.discovery.serverless import defaults
from gridloom.agents.discovery.serverless.messages import CLIENT, Terms
from gridloom.agents.discovery.serverless.placing import placing
from gridloom.model.errors import InputError, located
from gridloom.model.random_streams import stream
from gridloom.model.settings import (
    Names,
    Settings,
    Time,
    fold,
    keys_of,
    read_table,
    whole,
)
from gridloom.model.units import format_time
from gridloom.model.values import Varying, varying
from gridloom.protocol.sections import dealt, part_for, with_defaults
from gridloom.protocol.system import SystemContext

MAX_RESOURCES = 1_000_000
MAX_ROUNDS = 10_000_000_000


class DiscoverySettings(Settings):
    peers: Names
    """Host groups. Peers are numbered from 0 in that order."""
    policy: Any = "tide"
    """A built-in policy, or a class of yours. See docs/discovery-policies.md."""
    expiry: Period = 240.0
    """E: the age at which a record is dead."""
    timeout: Period = 5.0
    """How long a poll waits *(ours)*."""
    resources: Annotated[Varying, varying(whole(1, MAX_RESOURCES))] | None = None
    """What each peer offers. A list is dealt out in blocks. Default: uniform in 1 to 20."""
    sample: Period | None = None
    """The observer's period. The default grows until it shares no factor with the policy's periods and a run has at
    most 10,000 samples. Default: 7 s; 37 s above 300 peers."""
    warmup: Time = 1000.0
    """Steady GIR leaves out the samples up to here. See docs/discovery.md#figures."""
    check: Period | None = None
    """Under a `[workload]`, how often tasks and owners are checked on. See docs/discovery-scheduling.md. Default: five
    beats."""


class Section:
    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        assert context.duration_s is not None
        self._context = context
        self._duration_s = context.duration_s
        common = part_for(DiscoverySettings, table)
        with located(place="policy"):
            usual = "tide" if context.submission is None else defaults.POLICY
            policy = read_policy(next((common[key] for key in common if fold(key) == "policy"), usual), context)
        others = {key: table[key] for key in table if key not in common}
        given = keys_given(policy, others, list(keys_of(DiscoverySettings)), context)
        if context.submission is None:
            keys, scale = read_table(policy.cls.Keys, given), 1.0
        else:
            keys, scale = defaults.scaled(policy.cls.Keys, given, defaults.time_scale(context, context.submission))
            common = with_defaults(defaults.section(context.submission, scale), common)
        for text in idle_keys(policy, table, keys, context.submission is not None):
            context.warn(text)
        self.name = policy.name
        self.settings = read_table(DiscoverySettings, common)
        self.places = context.hosts_of(self.settings.peers, "peers")
        self._check(policy.cls, keys)
        self.policy: type[Peer] = policy.cls
        if context.submission is not None:
            self.policy = placing(policy.cls if len(self.places) > 1 else Peer)  # A lone peer has nobody to discover.
        with located(place="sample"):
            self.sample_s = sampling_period(self.settings.sample, keys.periods(), len(self.places), scale, context)
        directory = self._directory()
        layout = self.policy.lay_out(keys, directory, context.warn)
        self.setup = Setup(directory, keys, layout, policy.params, self._terms())

    @property
    def bytes_per_origin(self) -> int:
        keys, stamp = self.setup.keys, self.setup.directory.stamp_type
        return stamp.itemsize + 4 * len(self.policy.columns(keys)) + self.policy.bytes_per_origin(keys)

    def _check(self, policy: type[Peer], keys: Keys) -> None:
        if policy.columns(keys) and policy.own_values is Peer.own_values:
            raise InputError(f"{self.name} has columns but no own_values()", "Define it.", place="policy")
        if self.settings.expiry < max(keys.periods(), default=0):
            self._context.warn(
                "discovery.expiry is shorter than a period of the policy, so records die between rounds."
            )
        if len(self.places) < 2 and self._context.submission is None:
            raise InputError("there is only one peer", "Give its group a count of 2 or more.", place="peers")
        shortest_s = min(keys.periods(), default=math.inf)
        if len(self.places) * self._duration_s / shortest_s > MAX_ROUNDS:
            problem = f"with a period of {format_time(shortest_s)}, the peers would make over {MAX_ROUNDS:,} rounds"
            raise InputError(problem, "Lengthen it, or shorten the run.")

    def _directory(self) -> Directory:
        context, settings = self._context, self.settings
        names = [context.hosts[place].name for place in self.places]
        return Directory(
            names,
            _resources(settings.resources, names, context),
            context.network,
            self.places,
            seed=context.seed,
            expiry_s=settings.expiry,
            timeout_s=settings.timeout,
            duration_s=self._duration_s,
        )

    def _terms(self) -> Terms | None:
        context, settings = self._context, self.settings
        if context.submission is None or settings.check is None:
            if settings.check is not None:
                context.warn("discovery.check has no effect unless the peers schedule a workload.")
            return None
        client = f"{CLIENT}@{context.hosts[context.host_of(context.submission.server)].name}"
        return Terms(context.submission.workload, client, settings.check, settings.timeout)


def _resources(given: Varying | None, names: Sequence[str], context: SystemContext) -> list[int]:
    if isinstance(given, tuple):
        return list(map(int, dealt(given, len(names), "discovery.resources", context.warn)))
    streams = (stream(context.seed, "discovery", "resources", name) for name in names)
    if given is None:
        return [random.randint(1, 20) for random in streams]
    return [max(1, round(min(MAX_RESOURCES, given.draw(random)))) for random in streams]
