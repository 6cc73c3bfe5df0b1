"""The systems that a scenario can name. A new one needs a line here and nothing else outside its own folder."""

from gridloom.agents.boinc.system import Boinc
from gridloom.agents.discovery.system import Discovery
from gridloom.agents.grouping.system import Grouping
from gridloom.agents.own import OwnAgents
from gridloom.agents.workload.system import SharedWorkload
from gridloom.coordinator.system import Raap
from gridloom.protocol.system import System

_ALL: tuple[type[System], ...] = (
    Boinc,
    Raap,
    Discovery,
    Grouping,
    OwnAgents,
    SharedWorkload,
)

SYSTEMS = {system.section: system for system in _ALL}
SCHEDULERS = {name: system for system in _ALL for name in system.schedulers}
