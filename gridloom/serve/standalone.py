"""Builds the settings' context and the engine for BOINC agents that run without a scenario."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path

from gridloom.deploy.node.unshaped import UnshapedNetwork
from gridloom.kernel.engine import Backend, Engine
from gridloom.model.hosts.host import Host
from gridloom.model.units import YEAR
from gridloom.protocol.plan import Options, Placement, Plan
from gridloom.protocol.sections import SystemContext
from gridloom.scenario.usercode import UserCode

FOREVER_S = 1000 * YEAR


def standalone_context(hosts: Sequence[Host], folder: Path) -> SystemContext:
    """A user's policy class is looked for in `folder`."""
    load_class = UserCode(folder).load_class
    return SystemContext(0, None, hosts, {}, UnshapedNetwork(), {}, load_class, lambda *_: None, lambda _: None)


def standalone_engine(hosts: Sequence[Host], placements: Sequence[Placement], backend: Backend) -> Engine:
    """The run never ends. Its seed is secret, or a volunteer could predict which of its results go unchecked."""
    plan = Plan(secrets.randbits(62), FOREVER_S, hosts, {}, UnshapedNetwork(), placements, True, FOREVER_S)
    return Engine(plan, Options(), backend)
