"""What a scenario would give to the agents and their settings, where there is none."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from gridloom.deploy.node.unshaped import UnshapedNetwork
from gridloom.model.hosts.host import Host
from gridloom.model.units import YEAR
from gridloom.protocol.plan import Placement, Plan
from gridloom.protocol.system import SystemContext
from gridloom.scenario.usercode import UserCode

FOREVER_S = 1000 * YEAR


def bare_grid(hosts: Sequence[Host], code: UserCode) -> SystemContext:
    return SystemContext(
        0, None, hosts, {}, UnshapedNetwork(), {}, code.load_class, lambda kind, path: None, lambda text: None
    )


def endless_plan(hosts: Sequence[Host], placements: Sequence[Placement]) -> Plan:
    """Its seed is secret, or a volunteer could foresee which of its results go unchecked."""
    return Plan(secrets.randbits(62), FOREVER_S, hosts, {}, UnshapedNetwork(), placements, True, FOREVER_S)
