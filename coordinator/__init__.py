"""JoiN: groups of volunteers on a hypercube, whose coordinators run RAAP (Chávez, 1999). See docs/raap.md."""

from gridloom.coordinator.allocation.allocator import Allocator, Award, Demand, Rules
from gridloom.coordinator.allocation.prices import Row, initial_price

__all__ = ["Allocator", "Award", "Demand", "Row", "Rules", "initial_price"]
