"""The options of a run that are not part of its scenario: what to trace, and how to run it live."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError, located
from gridloom.model.settings import positive, whole
from gridloom.model.units import parse_number, parse_time
from gridloom.protocol.plan import LONGEST_RUN_S, Options, Plan
from gridloom.protocol.results import Ending, Watcher
from gridloom.runs.folder import portable_text
from gridloom.scenario.build import Scenario
from gridloom.scenario.hosts import pick

MAX_NODES = 64


@dataclass(frozen=True)
class Live:
    nodes: int
    speedup: float
    scenario: str
    """As TOML, from which each node builds the same plan."""

    def play(self, plan: Plan, options: Options, folder: Path, watcher: Watcher) -> Ending:
        from gridloom.deploy.launcher import Launch, launch

        # The nodes must import what this process imports, wherever they are started.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-P", "-m", "gridloom.runs.node"]
        job = Launch(command, environment, self.nodes, self.speedup, self.scenario, options, folder / "stores")
        return launch(job, plan, watcher)


def read_options(plan: Plan, trace: str | Sequence[str], start: object, until: object, encode: bool) -> Options:
    globs = (trace,) if isinstance(trace, str) else tuple(trace)
    with located(place="--trace"):
        if not globs and (start is not None or until is not None):
            raise InputError("--from and --until limit a trace, but none is asked for", "Add --trace '*', or a glob.")
        pick(plan.hosts, globs)
    with located(place="--from"):
        start_s = 0.0 if start is None else parse_time(start)
    with located(place="--until"):
        until_s = LONGEST_RUN_S if until is None else parse_time(until)
    if start_s > min(until_s, plan.horizon_s):
        raise InputError("it is after --until or the end of the run", "Give an earlier time.", place="--from")
    return Options(globs, start_s, until_s, encode)


def read_live(scenario: Scenario, live: bool, nodes: object, speedup: object) -> Live | None:
    if not live:
        if nodes is not None or speedup is not None:
            flag = "--speedup" if nodes is None else "--nodes"
            raise InputError("it applies only to a live run", "Add --live, or leave it out.", place=flag)
        return None
    with located(place="--nodes"):
        fitting = min(os.cpu_count() or 1, len(scenario.plan.hosts), MAX_NODES)
        count = fitting if nodes is None else whole(1, MAX_NODES)(nodes)
    with located(place="--speedup"):
        factor = 1.0 if speedup is None else positive(parse_number)(speedup)
    scenario.inputs.warnings += [
        f"live nodes import {cls.__name__} afresh from its file, and see no change made to it since. Use params."
        for cls in dict.fromkeys(scenario.code.given)
    ]
    with located(place="--live"):
        return Live(count, factor, portable_text(scenario))
