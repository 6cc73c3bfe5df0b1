"""JoiN: groups of volunteers on a hypercube, whose coordinators place tasks by RAAP's prices (Chávez, 1999).

system.py places three kinds of agent: gateway/, client.py and volunteer.py. A volunteer is a worker/, and may also run
its group's coordinator (group/) and mother/ tasks. docs/raap-model.md and raap-protocol.md explain them.
"""

from gridloom.coordinator.allocation.allocator import Allocator
from gridloom.coordinator.allocation.prices import Row, initial_price
from gridloom.coordinator.allocation.records import Award, Demand, Rival, Rules

__all__ = ["Allocator", "Award", "Demand", "Rival", "Row", "Rules", "initial_price"]
