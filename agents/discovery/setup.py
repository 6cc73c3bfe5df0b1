"""Reads `[discovery]`, and makes what its peers are given."""

from __future__ import annotations

import difflib
import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from gridloom.agents.discovery.best_neighbor import BN, FBN, PBN, XBN
from gridloom.agents.discovery.directory import Directory, stamp_type
from gridloom.agents.discovery.keys import Keys
from gridloom.agents.discovery.peer import Peer, Setup
from gridloom.agents.discovery.reference import Hierarchical, NRandom, Random, SuperPeer
from gridloom.agents.discovery.sampling import sampling_period
from gridloom.agents.discovery.serverless import defaults
from gridloom.agents.discovery.serverless.messages import CLIENT, Terms
from gridloom.agents.discovery.serverless.placing import placing
from gridloom.agents.discovery.tide import Tide
from gridloom.agents.own import check_methods
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.settings import (
    Names,
    Period,
    Settings,
    Time,
    choice,
    fold,
    frozen,
    read_table,
    whole,
)
from gridloom.model.streams import stream
from gridloom.model.units import format_time
from gridloom.model.values import Varying, varying
from gridloom.protocol.posting import with_defaults
from gridloom.protocol.system import ClassSettings, Grid

POLICIES: dict[str, type[Peer]] = {
    "random": Random,
    "n-random": NRandom,
    "hierarchical": Hierarchical,
    "super-peer": SuperPeer,
    "bn": BN,
    "fbn": FBN,
    "pbn": PBN,
    "xbn": XBN,
    "tide": Tide,
}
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
    """Steady GIR leaves out the samples up to here."""
    check: Period | None = None
    """Under a `[workload]`, how often tasks and owners are checked on. See docs/discovery-scheduling.md. Default: five
    beats."""


class Section:
    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        assert grid.duration_s is not None
        self._grid = grid
        self._scale = defaults.time_scale(grid)
        common = {key: value for key, value in table.items() if fold(key) in DiscoverySettings.__struct_fields__}
        with located(place="policy"):
            usual = "tide" if grid.posting is None else defaults.POLICY
            policy = next((value for key, value in common.items() if fold(key) == "policy"), usual)
            self.name, self.policy, params = _read_policy(policy, grid)
        keys = self._read_keys({key: table[key] for key in table if key not in common}, params)
        if grid.posting is not None:
            common = with_defaults(defaults.section(grid.posting, self._scale), common)
        if self.policy.columns(keys) and self.policy.own_values is Peer.own_values:
            raise InputError(f"{self.name} has columns but no own_values()", "Define it.", place="policy")
        self.settings = settings = read_table(DiscoverySettings, common)
        if settings.expiry < max(keys.periods(), default=0):
            grid.warn("discovery.expiry is shorter than a period of the policy, so records die between its rounds.")
        with located(place="peers"):
            self.places = grid.hosts_of(settings.peers)
            if grid.posting is not None:
                # A lone peer has nobody to discover.
                self.policy = placing(self.policy if len(self.places) > 1 else Peer)
            elif len(self.places) < 2:
                raise InputError("there is only one peer", "Give its group a count of 2 or more.")
            width = stamp_type(grid.duration_s, settings.expiry).itemsize + 4 * len(self.policy.columns(keys))
            self.bytes_per_origin = width + self.policy.bytes_per_origin(keys)
        shortest_s = min(keys.periods(), default=math.inf)
        if len(self.places) * grid.duration_s / shortest_s > MAX_ROUNDS:
            problem = f"with a period of {format_time(shortest_s)}, the peers would make over {MAX_ROUNDS:,} rounds"
            raise InputError(problem, "Lengthen it, or shorten the run.")
        with located(place="sample"):
            self.sample_s = sampling_period(settings.sample, keys.periods(), len(self.places), self._scale, grid)
        names = [grid.hosts[place].name for place in self.places]
        directory = Directory(
            names,
            _resources(settings.resources, names, grid.seed),
            grid.network,
            self.places,
            seed=grid.seed,
            expiry_s=settings.expiry,
            timeout_s=settings.timeout,
            duration_s=grid.duration_s,
        )
        self.setup = Setup(directory, keys, self.policy.lay_out(keys, directory, grid.warn), params, self._terms())

    def _read_keys(self, given: Mapping[str, Any], params: Mapping[str, Any]) -> Keys:
        """Another policy's key is no error, so that one `--set` changes the policy."""
        own = _key_names(self.policy)
        known = [*DiscoverySettings.__struct_fields__, *own, *(n for p in POLICIES.values() for n in _key_names(p))]
        for key in given:
            if fold(key) not in known:
                raise InputError("unknown key", suggest(key, dict.fromkeys(known)), place=key)
            if fold(key) not in own:
                self._grid.warn(f"discovery.{key} has no effect under the policy {self.name}.")
            elif fold(key) in map(fold, params):
                raise InputError("policy.params sets this too", "Keep one.", place=key)
        chosen = {key: value for key, value in {**given, **params}.items() if fold(key) in own}
        for key in params:
            if fold(key) not in own and (near := difflib.get_close_matches(fold(key), own, 1, 0.75)):
                self._grid.warn(f"discovery.policy.params.{key} is no key of {self.name}. Did you mean '{near[0]}'?")
        if self._grid.posting is None:
            return read_table(self.policy.Keys, chosen)
        keys, self._scale = defaults.scaled(self.policy.Keys, chosen, self._scale)
        return keys

    def _terms(self) -> Terms | None:
        grid, settings = self._grid, self.settings
        if grid.posting is None or settings.check is None:
            if settings.check is not None:
                grid.warn("discovery.check has no effect unless the peers schedule a workload.")
            return None
        client = f"{CLIENT}@{grid.hosts[grid.host_of(grid.posting.server)].name}"
        return Terms(grid.posting.workload, client, settings.check, settings.timeout)


def _key_names(policy: type[Peer]) -> list[str]:
    return [field.encode_name for field in msgspec.structs.fields(policy.Keys)]


def _read_policy(value: object, grid: Grid) -> tuple[str, type[Peer], Mapping[str, Any]]:
    if not isinstance(value, Mapping):
        spellings = {name.replace("-", ""): name for name in POLICIES}
        name = choice(*POLICIES)(spellings.get(fold(str(value)).replace(" ", ""), value))
        return name, POLICIES[name], frozen({})
    settings = read_table(ClassSettings, value)
    with located(place="class"):
        policy = grid.load_class(settings.source, Peer)
        check_methods(policy)
        if policy.snapshot is not Peer.snapshot:
            raise InputError(f"{policy.__name__} overrides snapshot(), which the observer reads", "Use record().")
        for name in ("lay_out", "columns", "bytes_per_origin"):
            if not inspect.ismethod(getattr(policy, name)):
                raise InputError(f"{policy.__name__}.{name} is not a class method", "Put @classmethod above its def.")
        if not (isinstance(policy.Keys, type) and issubclass(policy.Keys, Keys)):
            raise InputError(f"{policy.__name__}.Keys has the wrong base", "Derive it from discovery's Keys.")
    return policy.__name__, policy, settings.params


def _resources(given: Varying | None, names: Sequence[str], seed: int) -> list[int]:
    if isinstance(given, tuple):
        return [int(given[k * len(given) // len(names)]) for k in range(len(names))]
    streams = (stream(seed, "discovery", "resources", name) for name in names)
    if given is None:
        return [random.randint(1, 20) for random in streams]
    return [max(1, round(min(MAX_RESOURCES, given.draw(random)))) for random in streams]
