"""What a scenario would give to the agents and their settings, where there is none."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from gridloom.deploy.direct import Direct
from gridloom.model.hosts import Host
from gridloom.model.units import YEAR
from gridloom.protocol.plan import Placement, Plan
from gridloom.protocol.system import Grid
from gridloom.scenario.usercode import UserCode

FOREVER_S = 1000 * YEAR


def bare_grid(hosts: Sequence[Host], code: UserCode) -> Grid:
    return Grid(0, None, hosts, {}, Direct(), {}, code.load_class, lambda kind, path: None, lambda text: None)


def endless_plan(hosts: Sequence[Host], placements: Sequence[Placement]) -> Plan:
    """Its seed is secret, or a volunteer could foresee which of its results go unchecked."""
    return Plan(secrets.randbits(62), FOREVER_S, hosts, {}, Direct(), placements, True, FOREVER_S)
