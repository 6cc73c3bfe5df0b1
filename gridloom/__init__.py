"""gridloom: an emulator for volunteer and desktop grids. The same agents run on a virtual clock or live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridloom.version import __version__ as __version__

if TYPE_CHECKING:
    from gridloom.model.errors import InputError
    from gridloom.protocol.agent import Agent, handles
    from gridloom.protocol.context import AgentContext, Callback, Job, Timer
    from gridloom.protocol.message import Message
    from gridloom.protocol.system import System
    from gridloom.reports.report import report
    from gridloom.reports.reproduce import reproduce
    from gridloom.runs.result import FleetUnfit, Result, RunFailed, RunInterrupted
    from gridloom.runs.runner import run
    from gridloom.studies.game import game
    from gridloom.studies.sweep import sweep

__all__ = [
    "Agent",
    "AgentContext",
    "Callback",
    "FleetUnfit",
    "InputError",
    "Job",
    "Message",
    "Result",
    "RunFailed",
    "RunInterrupted",
    "System",
    "Timer",
    "game",
    "handles",
    "report",
    "reproduce",
    "run",
    "sweep",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Agent": "protocol.agent",
    "AgentContext": "protocol.context",
    "Callback": "protocol.context",
    "FleetUnfit": "runs.result",
    "InputError": "model.errors",
    "Job": "protocol.context",
    "Message": "protocol.message",
    "Result": "runs.result",
    "RunFailed": "runs.result",
    "RunInterrupted": "runs.result",
    "System": "protocol.system",
    "Timer": "protocol.context",
    "game": "studies.game",
    "handles": "protocol.agent",
    "report": "reports.report",
    "reproduce": "reports.reproduce",
    "run": "runs.runner",
    "sweep": "studies.sweep",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'gridloom' has no attribute {name!r}")
        return getattr(import_module(f"gridloom.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
