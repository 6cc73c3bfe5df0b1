"""The keys of `[discovery]` that all policies share, and the configuration that follows from the whole section."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from gridloom.agents.discovery.peer.agent import Peer, PeerSetup
from gridloom.agents.discovery.peer.directory import Directory
from gridloom.agents.discovery.peer.keys import Keys, Period
from gridloom.agents.discovery.serverless.messages import CLIENT_AGENT, SchedulerSetup
from gridloom.agents.discovery.serverless.scheduling_peer import with_scheduling
from gridloom.agents.discovery.settings.policy import POLICIES, check_class, given_keys, ineffective_keys
from gridloom.agents.discovery.settings.sampling import sampling_period
from gridloom.agents.discovery.settings.workload_defaults import scaled_keys, section_defaults, time_scale
from gridloom.model.errors import InputError, located
from gridloom.model.random_streams import stream
from gridloom.model.settings import Names, Settings, Time, fold, keys_of, read_table, whole
from gridloom.model.units import format_time
from gridloom.model.values import Varying, varying
from gridloom.protocol.packing import Room
from gridloom.protocol.sections import SystemContext, split_evenly, subtable_for, with_defaults

MAX_RESOURCES = 1_000_000
MAX_ROUNDS = 10_000_000_000


class DiscoverySettings(Settings):
    peers: Names
    """The host groups whose hosts are peers. Peers are numbered from 0 in that order."""
    policy: Any = "tide"
    """A built-in policy, or a class of yours. See docs/discovery-policies.md."""
    expiry: Period = 240.0
    """The age at which a record expires: its freshness has fallen to 0, and peers stop sending it."""
    timeout: Period = 5.0
    """How long a poll waits for its reply *(ours)*."""
    resources: Annotated[Varying, varying(whole(1, MAX_RESOURCES))] | None = None
    """How many resources each peer offers. A list splits the peers into equal blocks, one for each value. Default:
    uniform in 1 to 20."""
    sample: Period | None = None
    """How often the observer samples the tables. The default is raised until it shares no factor with the policy's
    periods and the run has at most 10,000 samples. Default: 7 s; 37 s above 300 peers."""
    warmup: Time = 1000.0
    """`gir_steady` leaves out the samples up to this time. See docs/discovery.md#figures."""
    check: Period | None = None
    """Under a `[workload]`, how often an owner checks its workers, and the client its owners. See
    docs/discovery-scheduling.md. Default: five beats."""


class Configuration:
    """The checked section, with the peers' class, their directory and all else that follows from it."""

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        assert context.duration_s is not None
        submission = context.submission
        common = subtable_for(DiscoverySettings, table)
        with located(place="policy"):
            named = next((common[key] for key in common if fold(key) == "policy"), "pbn" if submission else "tide")
            policy = context.read_policy(named, POLICIES, Peer)
        with located(place="policy.class"):
            check_class(policy.cls)
        others = {key: table[key] for key in table if key not in common}
        given = given_keys(policy, others, list(keys_of(DiscoverySettings)), context)
        if submission is None:
            keys, scale = read_table(policy.cls.Keys, given), 1.0
        else:
            keys, scale = scaled_keys(policy.cls.Keys, given, time_scale(context, submission))
            common = with_defaults(section_defaults(submission, scale), common)
        for text in ineffective_keys(policy, table, keys, submission is not None):
            context.warn(text)
        self.policy_name = policy.name
        self.settings = settings = read_table(DiscoverySettings, common)
        self.hosts = context.hosts_of(settings.peers, "peers")
        self.longest_period_s = max(keys.periods(), default=0.0)
        self._check(policy.cls, keys, context)
        self.peer_class: type[Peer] = policy.cls
        self.scheduler = _scheduler_setup(settings, context, self.hosts)
        if self.scheduler is not None:  # A lone peer has nobody to discover, so it runs no policy.
            self.peer_class = with_scheduling(policy.cls if len(self.hosts) > 1 else Peer, self.scheduler.tracks_memory)
        with located(place="sample"):
            self.sample_s = sampling_period(settings.sample, keys.periods(), len(self.hosts), scale, context)
        names = [context.hosts[host].name for host in self.hosts]
        self.directory = Directory(
            names,
            _resources(settings.resources, names, context),
            context.network,
            self.hosts,
            seed=context.seed,
            expiry_s=settings.expiry,
            timeout_s=settings.timeout,
            duration_s=context.duration_s,
        )
        layout = self.peer_class.lay_out(keys, self.directory, context.warn)
        self.peer_setup = PeerSetup(self.directory, keys, layout, policy.params, self.scheduler)
        table_bytes = self.directory.stamp_type.itemsize + 4 * len(self.peer_class.columns(keys))
        self.bytes_per_origin = table_bytes + self.peer_class.bytes_per_origin(keys)

    def _check(self, policy: type[Peer], keys: Keys, context: SystemContext) -> None:
        if policy.columns(keys) and policy.own_values is Peer.own_values:
            raise InputError(f"{self.policy_name} has columns but no own_values()", "Define it.", place="policy")
        if self.settings.expiry < self.longest_period_s:
            context.warn("discovery.expiry is shorter than a period of the policy, so records die between rounds.")
        if len(self.hosts) < 2 and context.submission is None:
            raise InputError("there is only one peer", "Give its group a count of 2 or more.", place="peers")
        shortest_s = min(keys.periods(), default=math.inf)
        if len(self.hosts) * (context.duration_s or 0) / shortest_s > MAX_ROUNDS:
            problem = f"with a period of {format_time(shortest_s)}, the peers would make over {MAX_ROUNDS:,} rounds"
            raise InputError(problem, "Lengthen it, or shorten the run.")


def _scheduler_setup(
    settings: DiscoverySettings, context: SystemContext, peers: Sequence[int]
) -> SchedulerSetup | None:
    if settings.check is None:  # Under a workload it has a default.
        return None
    if context.submission is None:
        context.warn("discovery.check has no effect unless the peers schedule a workload.")
        return None
    client = f"{CLIENT_AGENT}@{context.hosts[context.host_of(context.submission.server)].name}"
    workload = context.submission.workload
    hosts = [Room(context.hosts[host].cores, context.hosts[host].memory) for host in peers]
    tracks_memory = workload.may_need_memory and workload.worker_memories[0] < math.inf
    return SchedulerSetup(workload, hosts, client, settings.check, settings.timeout, tracks_memory)


def _resources(given: Varying | None, names: Sequence[str], context: SystemContext) -> list[int]:
    if isinstance(given, tuple):
        return list(map(int, split_evenly(given, len(names), "discovery.resources", context.warn)))
    streams = (stream(context.seed, "discovery", "resources", name) for name in names)
    if given is None:
        return [random.randint(1, 20) for random in streams]
    return [max(1, round(min(MAX_RESOURCES, given.draw(random)))) for random in streams]
