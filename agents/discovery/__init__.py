"""Peers that keep a picture of each other's resources, after Verghelet (c. 2014). docs/discovery.md has the model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridloom.agents.discovery.best_neighbor import BN, FBN, PBN, XBN
    from gridloom.agents.discovery.directory import Directory
    from gridloom.agents.discovery.keys import Keys, Period
    from gridloom.agents.discovery.messages import Poll, Push, Records, Reply
    from gridloom.agents.discovery.peer import Peer
    from gridloom.agents.discovery.reference import Hierarchical, NRandom, Random, SuperPeer
    from gridloom.agents.discovery.table import Table
    from gridloom.agents.discovery.tide import Tide

__all__ = [
    "BN", "FBN", "PBN", "XBN", "Directory", "Hierarchical", "Keys", "NRandom", "Peer", "Period", "Poll", "Push",
    "Random", "Records", "Reply", "SuperPeer", "Table", "Tide",
]  # fmt: skip

# Imported on first use: every run imports this package, and only one with peers needs numpy.
_MODULES = ("keys", "messages", "directory", "table", "peer", "reference", "best_neighbor", "tide")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return __all__
