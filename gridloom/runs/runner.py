"""`gridloom.run`: from a scenario to its run folder, on either clock."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridloom.deploy.usage import peak_mb
from gridloom.kernel.events.event import COMPILED
from gridloom.model.errors import InputError, located
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd
from gridloom.protocol.plan import Plan
from gridloom.runs.collector import Collector
from gridloom.runs.completion import judge
from gridloom.runs.folder import FOLDER_FORMAT, keep_scenario, make_folder, write_summary
from gridloom.runs.listener import RunWatcher, stopping_on_signals
from gridloom.runs.monitor import Monitor
from gridloom.runs.options import Pace, read_metrics, read_options, read_pace
from gridloom.runs.result import Result, RunFailed, RunInterrupted, result_of
from gridloom.runs.stored import save_systems
from gridloom.scenario.build import Scenario, built
from gridloom.scenario.changes import parse_changes
from gridloom.scenario.document import Source, open_document
from gridloom.scenario.usercode import IMPORTING
from gridloom.simclock.runtime import run_virtual
from gridloom.version import __version__

if TYPE_CHECKING:
    from gridloom.deploy.machines.spec import Fleet
    from gridloom.runs.live.launch import LiveRun


def run(
    scenario: Source,
    *,
    live: bool = False,
    nodes: int | None = None,
    fleet: str | os.PathLike[str] | None = None,
    speedup: float | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    trace: str | Sequence[str] = (),
    trace_from: float | str | None = None,
    trace_until: float | str | None = None,
    encode: bool = False,
    metrics: str | None = None,
    progress: bool = True,
) -> Result:
    """Runs a scenario, given as a path, an example's name or a dict, with the options of `gridloom run`.

    `set` maps dotted keys to values, or lists `"KEY=VALUE"` strings. `progress=False` silences standard error; the
    warnings are in the summary anyway. Raises `InputError` or `FleetUnfit` before anything starts, or else `RunFailed`.
    """
    if IMPORTING.get():
        raise InputError("importing this file starts a run", 'Put that under if __name__ == "__main__".')
    wall, cpu = time.perf_counter(), time.process_time()
    given = [set] if isinstance(set, str) else set
    with _opened(scenario, given, seed, fleet) as (loaded, machines), ExitStack() as stack:
        plan, name = loaded.plan, loaded.document.name
        options = read_options(plan, trace, trace_from, trace_until, encode)
        pace = read_pace(plan, live, nodes, speedup, machines)
        address = read_metrics(metrics, pace is not None)
        monitor = stack.enter_context(closing(Monitor(loaded, pace.speedup if pace else None, address)))
        live_run = stack.enter_context(_gathered(loaded, pace, progress)) if pace else None
        folder = make_folder(None if out is None else Path(out), name)
        summary = _heading(name, plan, live_run.heading() if live_run else {"mode": "virtual"})
        if loaded.own_systems:
            summary["systems"] = {system.section: system.about() for system in loaded.own_systems}
        write_summary(folder, summary)
        warnings = [*loaded.inputs.warnings, *keep_scenario(loaded, folder)]
        save_systems(loaded.own_systems, folder, summary)
        monitor.begin(folder, summary["mode"])
        collector = Collector(loaded, folder, summary.get("nodes", 1), bool(options.trace), monitor)
        watcher = RunWatcher(collector, progress)
        watcher.warn(warnings)
        if progress and (fleet is not None or metrics is not None):
            words = shlex.join(["gridloom", "dashboard", str(folder)])
            print(f"The metrics are at http://{monitor.address}/metrics. To watch: {words}", file=sys.stderr)
        stack.enter_context(stopping_on_signals(watcher))
        with closing(collector):
            with watcher.showing(plan, loaded.systems):
                ending = live_run.run(options, folder, watcher) if live_run else run_virtual(plan, options, watcher)
            verdict = judge(plan, ending, collector)
        warnings = list(dict.fromkeys(warnings + verdict.warnings))
        summary |= verdict.summary | {
            "timing": _timing(wall, cpu, ending),
            "tables": collector.tables,
            "warnings": warnings,
        }
        if pace is not None:
            summary["speedup_achieved"] = ending.speedup
        if ending.fleet is not None:
            summary["fleet"] |= ending.fleet
        unsaved = save_systems(loaded.own_systems, folder, summary)
        warnings += unsaved
        write_summary(folder, summary)
        watcher.warn(verdict.warnings + unsaved)
    result = result_of(folder, summary)
    if verdict.failure is not None:
        flags = [*(pace.words() if pace else ()), *(["--encode"] if encode else ())]
        raise RunFailed(_explain(verdict.failure, _command(scenario, given, plan.seed, folder) + flags), result)
    if ending.interrupted:
        raise RunInterrupted(result)
    return result


def check_fleet(scenario: Source, fleet: str | os.PathLike[str], changes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The check alone. Returns what it found on each machine, or raises `FleetUnfit`."""
    with _opened(scenario, changes, None, fleet) as (loaded, machines):
        assert machines is not None
        with _gathered(loaded, Pace(1.0, *machines), True) as live_run:
            return live_run.machines


@contextmanager
def _opened(
    scenario: Source, given: Mapping[str, Any] | Sequence[str], seed: int | None, fleet: str | os.PathLike[str] | None
) -> Iterator[tuple[Scenario, tuple[Fleet, Path] | None]]:
    changes = parse_changes(given)
    document = open_document(scenario, changes if seed is None else [*changes, ("seed", seed)])
    machines = None
    if fleet is not None:
        from gridloom.runs.live.fleet_file import fit_scenario, read_fleet

        machines = read_fleet(Path(fleet)), Path(fleet)
        with located(file=machines[1]):
            fit_scenario(machines[0], document)
    with built(document) as loaded:
        yield loaded, machines


def _gathered(scenario: Scenario, pace: Pace, speak: bool) -> AbstractContextManager[LiveRun]:
    from gridloom.runs.live.launch import open_live_run  # A virtual run needs no aiohttp.

    return open_live_run(scenario, pace, speak)


def _heading(name: str, plan: Plan, mode: dict[str, Any]) -> dict[str, Any]:
    versions = {"format": FOLDER_FORMAT, "version": __version__}
    return versions | {"scenario": name, **mode, "seed": plan.seed, "complete": False, "duration_s": plan.duration_s}


def _timing(wall: float, cpu: float, ending: RunEnd) -> dict[str, Any]:
    return ending.timing | {
        "wall_s": round(time.perf_counter() - wall, 3),
        "cpu_s": round(time.process_time() - cpu + ending.timing.get("cpu_s", 0.0), 3),
        "peak_mb": round(peak_mb() + ending.timing.get("peak_mb", 0.0), 1),
        "compiled": COMPILED,
    }


def _command(scenario: Source, changes: object, seed: int, folder: Path) -> list[str]:
    """The user's own command where there is one, so that it picks up their mended code."""
    words = [str(folder / "scenario.toml")]
    if not isinstance(scenario, Mapping) and (isinstance(changes, Sequence) or not changes):
        sets = [word for change in changes for word in ("--set", change)] if isinstance(changes, Sequence) else []
        words = [os.fspath(scenario), *sets, "--seed", str(seed)]
    return ["gridloom", "run", *words]


def _explain(failure: Failure, command: list[str]) -> str:
    when = f"{failure.time_s:.9g} s" + (f" ({format_time(failure.time_s)})" if failure.time_s >= 120 else "")
    joint = "\n" if "\n" in failure.text else " "
    what = f"{failure.agent or 'the run'} failed at model time {when}:{joint}{failure.text}"
    return f"{what}\nTo repeat it: {shlex.join(command)}"
