"""The options of a run that are not part of its scenario: what to trace, and how to run it live."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from gridloom.deploy.addresses import LOOPBACK, parse_address
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.host import matching
from gridloom.model.settings import positive, whole
from gridloom.model.units import parse_number, parse_time
from gridloom.protocol.plan import LONGEST_RUN_S, Options, Plan

if TYPE_CHECKING:
    from gridloom.deploy.machines.spec import Fleet

MAX_NODES = 64


class LiveOptions(msgspec.Struct, frozen=True):
    """The options of a live run."""

    speedup: float
    fleet: Fleet
    file: Path | None
    """The fleet file. Without one, the fleet is this machine alone."""

    def flags(self) -> list[str]:
        """The flags that give these options."""
        where = ["--fleet", str(self.file)] if self.file else ["--live", "--nodes", str(self.fleet.machines[0].nodes)]
        return [*where, "--speedup", f"{self.speedup:g}"]


def read_options(plan: Plan, trace: str | Sequence[str], start: object, until: object, encode: bool) -> Options:
    globs = (trace,) if isinstance(trace, str) else tuple(trace)
    with located(place="--trace"):
        if not globs and (start is not None or until is not None):
            raise InputError("--from and --until limit a trace, but none is asked for", "Add --trace '*', or a glob.")
        matching(plan.hosts, globs)
    with located(place="--from"):
        start_s = 0.0 if start is None else parse_time(start)
    with located(place="--until"):
        until_s = LONGEST_RUN_S if until is None else parse_time(until)
    if start_s > min(until_s, plan.horizon_s):
        raise InputError("it is after --until or the end of the run", "Give an earlier time.", place="--from")
    return Options(globs, start_s, until_s, encode)


def read_live_options(
    plan: Plan, live: bool, nodes: object, speedup: object, fleet: tuple[Fleet, Path] | None
) -> LiveOptions | None:
    if fleet is not None and nodes is not None:
        raise InputError("a fleet's file says how many nodes each machine runs", "Set `nodes` there.", place="--nodes")
    if not live and fleet is None:
        if nodes is not None or speedup is not None:
            flag = "--speedup" if nodes is None else "--nodes"
            raise InputError("it applies only to a live run", "Add --live, or leave it out.", place=flag)
        return None
    with located(place="--speedup"):
        factor = 1.0 if speedup is None else positive(parse_number)(speedup)
    if fleet is not None:
        return LiveOptions(factor, *fleet)
    from gridloom.deploy.machines.spec import Fleet, Machine

    with located(place="--nodes"):
        count = min(os.cpu_count() or 1, len(plan.hosts), MAX_NODES) if nodes is None else whole(1, MAX_NODES)(nodes)
    return LiveOptions(factor, Fleet([Machine("local", "local", nodes=count)]), None)


def read_metrics(address: object, live: bool) -> tuple[str, int] | None:
    """Where to serve `/metrics`. A live run always does, so that a dashboard can be opened at any time."""
    if address is None:
        return (LOOPBACK, 0) if live else None
    with located(place="--metrics"):
        return parse_address(address)
