"""The systems that a scenario can name. A new one needs a line here and nothing else outside its own folder."""

from gridloom.agents.boinc.system import Boinc
from gridloom.agents.discovery.system import Discovery
from gridloom.agents.own import OwnAgents
from gridloom.coordinator.system import Raap
from gridloom.protocol.system import System

_ALL: tuple[type[System], ...] = (
    Boinc,
    Raap,
    Discovery,
    OwnAgents,
)

SYSTEMS = {system.section: system for system in _ALL}
