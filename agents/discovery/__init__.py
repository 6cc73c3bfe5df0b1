"""Resource discovery: peers gossip records of their resources, after Verghelet (c. 2014). See docs/discovery.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridloom.agents.discovery.messages import Poll, Push, Records, Reply
    from gridloom.agents.discovery.peer.agent import Peer
    from gridloom.agents.discovery.peer.directory import Directory
    from gridloom.agents.discovery.peer.keys import Keys, Period
    from gridloom.agents.discovery.peer.table import Table
    from gridloom.agents.discovery.policies.best_neighbor import BN, FBN, PBN, XBN
    from gridloom.agents.discovery.policies.fixed_trees import Hierarchical, SuperPeer
    from gridloom.agents.discovery.policies.rounds import NRandom, Random
    from gridloom.agents.discovery.policies.tide import Tide

__all__ = [
    "BN", "FBN", "PBN", "XBN", "Directory", "Hierarchical", "Keys", "NRandom", "Peer", "Period", "Poll", "Push",
    "Random", "Records", "Reply", "SuperPeer", "Table", "Tide",
]  # fmt: skip

# These hold all the names. They load on first use: any workload's run imports this package, but only peers need numpy.
_MODULES = ("peer.keys", "peer.agent", "settings.policy")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return __all__
