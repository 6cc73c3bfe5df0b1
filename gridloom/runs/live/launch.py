"""A run on real processes, here or on a fleet: its machines are checked and given hosts, then it is played."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gridloom.deploy.addresses import authority
from gridloom.deploy.control import Conditions
from gridloom.deploy.launcher.cluster import Launch
from gridloom.deploy.launcher.launch import launch
from gridloom.deploy.machines.check import Verdict, check, deal
from gridloom.deploy.machines.connection import Link
from gridloom.deploy.machines.pool import Crew
from gridloom.deploy.machines.spec import MachineError
from gridloom.deploy.usage import raise_open_files
from gridloom.model.errors import located
from gridloom.protocol.output import RunEnd, RunListener
from gridloom.protocol.plan import Options
from gridloom.runs.folder import input_places, portable_text
from gridloom.runs.options import Pace
from gridloom.runs.result import FleetUnfit
from gridloom.scenario.build import Scenario

NODE_PROGRAM = "gridloom.runs.live.node"


class LiveRun:
    def __init__(self, scenario: Scenario, pace: Pace, crew: Crew, texts: tuple[str, str], speak: bool) -> None:
        self._plan, self._pace, self._crew, self._texts = scenario.plan, pace, crew, texts
        self._verdicts = _checked(crew, pace, speak)
        counts = [verdict.facts.nodes for verdict in self._verdicts if verdict.facts]
        if pace.file is None:
            self._homes, self._seats = [i % counts[0] for i in range(len(self._plan.hosts))], [0] * counts[0]
        else:
            self._homes, self._seats = deal(len(self._plan.hosts), self._plan.groups, pace.fleet.machines, counts)
        self.nodes = len(self._seats)
        self.machines = self._describe_machines()
        if unused := [name for name, figures in self.machines.items() if not figures["hosts"]]:
            scenario.inputs.warnings.append(f"the scenario has too few hosts to give any to {', '.join(unused)}.")
        if pace.file is not None and speak:
            from gridloom.runs.display import print_machines

            print_machines(self.machines)

    def heading(self) -> dict[str, Any]:
        """For the summary."""
        fleet = self._pace.fleet
        heading: dict[str, Any] = {"mode": "live", "nodes": self.nodes, "speedup": self._pace.speedup}
        if self._pace.file is not None:
            conditions = {"shaping": fleet.shaping, "compute": "real" if fleet.real_compute else "model"}
            heading |= {"mode": "fleet", "fleet": conditions | {"machines": self.machines}}
        return heading

    def run(self, options: Options, folder: Path, watcher: RunListener) -> RunEnd:
        pace = self._pace
        conditions = Conditions(pace.speedup, pace.fleet.shaping, pace.fleet.real_compute, pace.file is not None)
        places = self._crew, self._verdicts, self._homes, self._seats
        return launch(Launch(*places, conditions, self._text_for, options, folder / "stores"), self._plan, watcher)

    def _text_for(self, link: Link) -> str:
        return self._texts[link.machine.way != "local"]

    def _describe_machines(self) -> dict[str, dict[str, Any]]:
        nodes, hosts = Counter(self._seats), Counter(self._seats[node] for node in self._homes)
        return {
            verdict.link.name: verdict.figures() | {"nodes": nodes[seat], "hosts": hosts[seat]}
            for seat, verdict in enumerate(self._verdicts)
        }


@contextmanager
def open_live_run(scenario: Scenario, pace: Pace, speak: bool) -> Iterator[LiveRun]:
    """Raises `FleetUnfit` unless every machine passes the check. No process outlives the block."""
    scenario.inputs.warnings += [
        f"live nodes import {cls.__name__} afresh from its file, and see no change made to it since. Use params."
        for cls in dict.fromkeys(scenario.code.given)
    ]
    with located(place="--live" if pace.file is None else "--fleet"):
        own_text = portable_text(scenario)
    places = input_places(scenario) if any(machine.way != "local" for machine in pace.fleet.machines) else {}
    shipped_text = portable_text(scenario, lambda path: places[path].as_posix()) if places else own_text
    raise_open_files()
    with Crew(pace.fleet, NODE_PROGRAM, {place.as_posix(): file for file, place in places.items()}) as crew:
        yield LiveRun(scenario, pace, crew, (own_text, shipped_text), speak)


def _checked(crew: Crew, pace: Pace, speak: bool) -> list[Verdict]:
    def say(text: str) -> None:
        if speak and pace.file is not None:
            print(text, file=sys.stderr, flush=True)

    def arrived(verdict: Verdict) -> None:
        if verdict.link.machine.way == "join" and not verdict.problem:
            say(f"{verdict.link.name} has joined.")

    say(f"Checking {len(crew.links)} machine{'s' * (len(crew.links) > 1)}. A machine's first run sends it gridloom.")
    if door := pace.fleet.door:
        joining = sum(machine.way == "join" for machine in pace.fleet.machines)
        say(f"Waiting at {authority(door.address, door.port)} for {joining} of them to run `gridloom node --join`.")
    try:
        verdicts = check(crew, arrived)
    except MachineError as error:
        raise FleetUnfit(str(error), {}) from None
    machines = {verdict.link.name: verdict.figures() for verdict in verdicts}
    unfit: dict[str, list[str]] = {}
    for verdict in verdicts:
        if verdict.problem:
            unfit.setdefault(verdict.problem, []).append(verdict.link.name)
    if unfit:
        head = f"{sum(map(len, unfit.values()))} of {len(verdicts)} machines failed the check, so nothing was started:"
        lines = [f"  {', '.join(names)}: {problem}" for problem, names in unfit.items()]
        raise FleetUnfit("\n".join([head, *lines]), machines)
    return verdicts
