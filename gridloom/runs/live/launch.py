"""Sets up a live run, here or on a fleet: checks the machines, assigns hosts to nodes and starts the launcher."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gridloom.deploy.addresses import authority
from gridloom.deploy.control import RunMode
from gridloom.deploy.launcher.cluster import Cluster
from gridloom.deploy.launcher.launch import Launcher
from gridloom.deploy.launcher.placement import assign_hosts
from gridloom.deploy.machines.check import check_machines, findings
from gridloom.deploy.machines.connection import MachineConnection
from gridloom.deploy.machines.pool import MachinePool
from gridloom.deploy.machines.spec import Fleet, Machine, MachineError
from gridloom.deploy.usage import raise_open_files
from gridloom.model.errors import InputError, located
from gridloom.model.units import counted
from gridloom.protocol.output import RunEnd, RunListener
from gridloom.protocol.plan import Options
from gridloom.runs.control.controller import controlling
from gridloom.runs.folder import input_places, portable_text
from gridloom.runs.live.checks import CheckingListener
from gridloom.runs.options import LiveOptions
from gridloom.runs.result import FleetUnfit
from gridloom.scenario.build import Scenario

NODE_PROGRAM = "gridloom.runs.live.node"


class LiveRun:
    """A live run whose machines have passed the check."""

    def __init__(
        self, scenario: Scenario, pace: LiveOptions, pool: MachinePool, text_for: Callable[[Machine], str]
    ) -> None:
        self._scenario = scenario
        self._plan, self._pace, self._pool, self._text_for = scenario.plan, pace, pool, text_for
        hosts, counts = len(self._plan.hosts), [c.info.nodes for c in pool.connections if c.info]
        if pace.file is None:
            self._placement = [i % counts[0] for i in range(hosts)], [0] * counts[0]
        else:
            self._placement = assign_hosts(hosts, self._plan.groups, [c.machine for c in pool.connections], counts)
        node_of_host, machine_of_node = self._placement
        self.nodes = len(machine_of_node)
        nodes_on, hosts_on = Counter(machine_of_node), Counter(machine_of_node[node] for node in node_of_host)
        self.machines = {
            connection.name: findings(connection) | {"nodes": nodes_on[k], "hosts": hosts_on[k]}
            for k, connection in enumerate(pool.connections)
        }
        if unused := [name for name, figures in self.machines.items() if not figures["hosts"]]:
            scenario.inputs.warnings.append(f"the scenario has too few hosts to give any to {', '.join(unused)}.")

    def heading(self) -> dict[str, Any]:
        """The summary's keys that say how the run was made."""
        fleet = self._pace.fleet
        heading: dict[str, Any] = {"mode": "live", "nodes": self.nodes, "speedup": self._pace.speedup}
        if self._pace.file is not None:
            conditions = {"shaping": fleet.shaping, "compute": "real" if fleet.real_compute else "model"}
            heading |= {"mode": "fleet", "fleet": conditions | {"machines": self.machines}}
        return heading

    def run(self, options: Options, folder: Path, listener: RunListener) -> RunEnd:
        pace = self._pace
        mode = RunMode(pace.speedup, pace.fleet.shaping, pace.fleet.real_compute, pace.file is not None)
        job = self._pool, self._plan, options, mode, *self._placement
        checks = CheckingListener(self._plan, self.nodes, listener) if self._plan.has_checks else None
        with controlling(self._scenario, folder, self.nodes, checks or listener) as controller:
            cluster = Cluster(*job, self._text_for, folder / "stores", controller.listener)
            run_end = Launcher(cluster, controller.serve).run()
        run_end.warnings += controller.warnings
        if controller.steered and cluster.incidents.happened:
            run_end.warnings.append("a replay will differ from this run, since it lacks the outages of the nodes.")
        if controller.steered and mode.real_time:
            run_end.warnings.append("a replay will differ from this run, since it models the network and the CPUs.")
        if run_end.fleet is not None:
            run_end.machines = [";".join(cluster.nodes[k].machines_of(i)) for i, k in enumerate(cluster.node_of_host)]
        return run_end if checks is None else checks.finish(run_end)


@contextmanager
def open_live_run(scenario: Scenario, pace: LiveOptions, verbose: bool) -> Iterator[LiveRun]:
    """Raises `FleetUnfit` unless every machine passes the check. No process outlives the block."""
    plan = scenario.plan
    checks = [check.function for check in (*plan.invariants, *plan.end_checks, *(own.when for own in plan.triggers))]
    scenario.inputs.warnings += [
        f"live nodes import {cls.__name__} afresh from its file, and see no change made to it since. Use params."
        for cls in dict.fromkeys(scenario.code.given)
        if cls not in checks
    ]
    if scenario.plan.shuffle:
        scenario.inputs.warnings.append("shuffle has no effect in a live run.")
    with located(place="--live" if pace.file is None else "--fleet"):
        if scenario.plan.triggers:
            remedy = "Run it on the virtual clock, and put the faults of that run's faults.toml in its place."
            raise InputError("a fault with when cannot run live", remedy)
        portable_text(scenario)  # It refuses what nodes cannot be sent.
        if scenario.code.packages and any(machine.access == "ssh" for machine in pace.fleet.machines):
            _require_shipped(scenario.code.packages, pace.fleet)
    places = input_places(scenario) if any(machine.access != "local" for machine in pace.fleet.machines) else {}

    def text_for(machine: Machine) -> str:
        """`gridloom ctl` may have changed the scenario since the last call."""
        return portable_text(scenario, str if machine.access == "local" else lambda path: places[path].as_posix())

    raise_open_files()
    verbose = verbose and pace.file is not None
    with MachinePool(pace.fleet, NODE_PROGRAM, {place.as_posix(): file for file, place in places.items()}) as pool:
        _check(pool, verbose)
        run = LiveRun(scenario, pace, pool, text_for)
        if verbose:
            from gridloom.runs.display import print_machines

            print_machines(run.machines)
        yield run


def _require_shipped(packages: set[str], fleet: Fleet) -> None:
    from gridloom.deploy.machines.bundle import importable_names

    if missing := packages - importable_names(fleet.packages):
        raise InputError(
            f"the scenario takes a class from the package {min(missing)}, which is not sent to machines over SSH",
            'List it in the fleet file\'s `packages`, or name the class by its file, like "mine.py:Mine".',
        )


def _size(machines: Sequence[Machine], access: str) -> str:
    places = [machine for machine in machines if machine.access == access]
    least = sum({machine.table: machine.least for machine in places}.values())
    return f"{least} to " * (least < len(places)) + counted(len(places), "machine")


def _check(pool: MachinePool, verbose: bool) -> None:
    def log(text: str) -> None:
        if verbose:
            print(text, file=sys.stderr, flush=True)

    def on_ready(connection: MachineConnection) -> None:
        if connection.machine.joins:
            log(f"{connection.name} has joined.")

    machines = pool.fleet.machines
    if given := sum(not machine.joins for machine in machines):
        log(f"Checking {counted(given, 'machine')}. A machine's first run sends it gridloom.")
    if join := pool.fleet.join:
        where = authority(join.address, join.port)
        log(f"Waiting at {where} for {_size(machines, 'join')} to run `gridloom node --join`.")
    if pool.fleet.slurm:
        log(f"Asking Slurm for {_size(machines, 'slurm')}.")
    try:
        check_machines(pool, on_ready)
    except MachineError as error:
        raise FleetUnfit(str(error), {}) from None
    connections = pool.connections
    unfit: dict[str, list[str]] = {}
    for connection in connections:
        if connection.problem:
            unfit.setdefault(connection.problem, []).append(connection.name)
    if unfit:
        failed = sum(map(len, unfit.values()))
        lines = [f"{failed} of {len(connections)} machines failed the check, so nothing was started:"]
        lines += [f"  {', '.join(names)}: {problem}" for problem, names in unfit.items()]
        raise FleetUnfit("\n".join(lines), {connection.name: findings(connection) for connection in connections})
