"""Runs the probes on a fleet, and collects their samples."""

from __future__ import annotations

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from gridloom.deploy.machines.spec import Fleet
from gridloom.model.errors import InputError
from gridloom.protocol.output import NodeDown, Output, Rows
from gridloom.protocol.plan import Options
from gridloom.runs.calibration import probe
from gridloom.runs.calibration.fit import Fit, fit
from gridloom.runs.collection.listener import StopRequest, stopping_on_signals
from gridloom.runs.live.launch import open_live_run
from gridloom.runs.options import LiveOptions
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

_GROUP = "machines"


class CalibrationFailed(Exception):
    """A machine or a connection was lost during the measurements."""


class _SampleCollector(StopRequest):
    def __init__(self, on_trial: Callable[[int], None]) -> None:
        self.samples: defaultdict[tuple[str, int, int], list[float]] = defaultdict(list)
        self._on_trial = on_trial
        self._node_down = False

    def take(self, output: Output) -> None:
        self._node_down |= isinstance(output, NodeDown)
        if isinstance(output, Rows) and output.table == "samples":
            for kind, trial, machine, value in output.pick("kind", "trial", "machine", "value"):
                self.samples[kind, trial, machine].append(value)
                if kind == "rate":
                    self._on_trial(trial + 1)

    def warn(self, warnings: Iterable[str]) -> None:
        """Lag does not matter to the probes, and lost nodes are reported at the end."""

    def should_continue(self, now: float) -> bool:
        return not (self.stop or self._node_down)


def probe_scenario(machines: int, trial_s: float) -> dict[str, Any]:
    agents = {probe.NAME: {"class": f"{probe.__name__}:Probe", "on": _GROUP, "params": {"trial_s": trial_s}}}
    return {"hosts": {_GROUP: {"count": machines}}, "agents": agents}


def measure(fleet: Fleet, file: Path, trial_s: float, on_trial: Callable[[int], None]) -> Fit:
    """Raises `FleetUnfit` or `CalibrationFailed`. `on_trial` is told how many trials have ended."""
    places = Counter(machine.table for machine in fleet.machines)
    for machine in fleet.machines:
        if machine.joins and machine.least < places[machine.table]:
            problem = "a calibration is of a fixed number of machines"
            raise InputError(problem, "Give the table one size.", file, f"machines.{machine.table}")
    machines = [replace(machine, pinned=(), one_each=(_GROUP,)) for machine in fleet.machines]
    unshaped = replace(fleet, machines=machines, shaping=False, real_compute=False, patience_s=0.0, packages=())
    document = open_document(probe_scenario(len(machines), trial_s))
    collector = _SampleCollector(on_trial)
    with (
        built(document) as scenario,
        open_live_run(scenario, LiveOptions(1.0, unshaped, file), True) as run,
        tempfile.TemporaryDirectory(prefix="gridloom-") as folder,
        stopping_on_signals(collector),
    ):
        end = run.run(Options(), Path(folder), collector)
    if collector.stop:
        raise KeyboardInterrupt
    incidents = end.fleet or {}
    if incidents.get("outages") or incidents.get("partitions"):
        raise CalibrationFailed(" ".join(end.warnings[:2]))
    if ("end", 0, 0) not in collector.samples:
        failures = filter(None, [*(report.failure for report in end.reports), end.failure])
        raise CalibrationFailed(next((failure.text for failure in failures), "the probes stopped early."))
    found = fit(_host_names(run.machines), collector.samples)
    for own, checked in zip(found.machines.values(), run.machines.values(), strict=True):
        own.nodes = len(cast(list[int], checked["free_ports"]))  # One for each node that it would run.
    if len(pythons := {str(own["python"]).rpartition(".")[0] for own in run.machines.values()}) > 1:
        found.warnings.append(f"the speeds are those of different Pythons ({', '.join(sorted(pythons))}).")
    return found


def _host_names(machines: Iterable[str]) -> list[str]:
    """The machines' names, made fit for hosts."""
    names: list[str] = []
    for machine in machines:
        name = re.sub(r"[^\w.-]+", "-", machine).strip("-.")[:90] or "machine"
        while name in names:
            name += f"-{len(names)}"
        names.append(name)
    return names
