"""The names of the built-in policies, and the checks of the chosen policy's class and keys."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gridloom.agents.discovery.peer.agent import Peer
from gridloom.agents.discovery.peer.keys import Keys
from gridloom.agents.discovery.policies.best_neighbor import BN, FBN, PBN, XBN
from gridloom.agents.discovery.policies.fixed_trees import Hierarchical, SuperPeer
from gridloom.agents.discovery.policies.rounds import NRandom, Random
from gridloom.agents.discovery.policies.tide import Tide
from gridloom.model.errors import InputError, nearest, suggest
from gridloom.model.settings import fold, keys_of, without_effect
from gridloom.protocol.sections import Policy, SystemContext, subtable_for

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


def given_keys(
    policy: Policy, given: Mapping[str, Any], common: Sequence[str], context: SystemContext
) -> dict[str, Any]:
    """The policy's keys in the section and in `params`. Other policies' keys only warn, so one `--set` can switch."""
    own = list(keys_of(policy.cls.Keys))
    known = [*common, *own, *(key for other in POLICIES.values() for key in keys_of(other.Keys))]
    for key in given:
        if fold(key) not in known:
            raise InputError("unknown key", suggest(key, dict.fromkeys(known)), place=key)
        if fold(key) not in own:
            context.warn(f"discovery.{key} has no effect under the policy {policy.name}.")
        elif fold(key) in map(fold, policy.params):
            raise InputError("policy.params sets this too", "Keep one.", place=key)
    for key in policy.params:
        if fold(key) not in own and (near := nearest(fold(key), own, 0.75)):
            context.warn(f"discovery.policy.params.{key} is not a key of {policy.name}. Did you mean '{near}'?")
    return subtable_for(policy.cls.Keys, {**given, **policy.params})


def ineffective_keys(policy: Policy, written: Iterable[str], keys: Keys, scheduling: bool) -> Iterator[str]:
    """Warns of each written key of a built-in policy that has no effect, given the policy's other keys."""
    if policy.cls in POLICIES.values():
        yield from without_effect(
            "discovery",
            (key for key in written if fold(key) in ("timeout", *keys_of(policy.cls.Keys))),
            ("timeout", policy.cls is Tide and not scheduling, "under the policy tide, which waits by its slots"),
            ("push_offset push_to", getattr(keys, "push", "") == "none", 'when push is "none"'),
            ("beta", getattr(keys, "b", None) == 0, "when b is 0"),
            ("hub", getattr(keys, "epsilon", None) == 0, "when epsilon is 0"),
        )


def check_class(policy: type[Peer]) -> None:
    if policy.snapshot is not Peer.snapshot:
        raise InputError(f"{policy.__name__} overrides snapshot(), which the observer reads", "Use record().")
    for name in ("lay_out", "columns", "bytes_per_origin"):
        if not inspect.ismethod(getattr(policy, name)):
            raise InputError(f"{policy.__name__}.{name} is not a class method", "Put @classmethod above its def.")
    if not (isinstance(policy.Keys, type) and issubclass(policy.Keys, Keys)):
        raise InputError(f"{policy.__name__}.Keys has the wrong base", "Derive it from discovery's Keys.")
