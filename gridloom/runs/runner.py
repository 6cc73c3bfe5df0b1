"""`gridloom.run`: from a scenario to its run folder, on either clock."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gridloom.deploy.usage import peak_mb
from gridloom.kernel.events.event import COMPILED
from gridloom.model.errors import InputError, located
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd
from gridloom.protocol.plan import Options
from gridloom.runs.collection.collector import Collector
from gridloom.runs.collection.completion import final_status
from gridloom.runs.collection.listener import Listener, stopping_on_signals
from gridloom.runs.collection.monitor import Monitor
from gridloom.runs.collection.progress import Estimate, ProgressDisplay
from gridloom.runs.folder import FOLDER_FORMAT, make_folder, save_drawn_faults, save_scenario, write_summary
from gridloom.runs.options import LiveOptions, read_live_options, read_metrics, read_options
from gridloom.runs.result import Result, RunFailed, RunInterrupted, result_of
from gridloom.runs.status import StatusWriter
from gridloom.runs.stored import save_systems
from gridloom.runs.tables import UNWRITTEN
from gridloom.scenario.build import Scenario, built
from gridloom.scenario.changes import parse_changes
from gridloom.scenario.document import Document, Source, open_document
from gridloom.scenario.usercode import IMPORTING
from gridloom.simclock.runtime import run_virtual
from gridloom.version import __version__

if TYPE_CHECKING:
    from gridloom.deploy.machines.spec import Fleet
    from gridloom.runs.live.launch import LiveRun

ON_DETACHED_FOLDER: ContextVar[Callable[[Path], None] | None] = ContextVar("on_detached_folder", default=None)
"""Is set in the process of a detached run, and is given the run's folder as soon as that has a state."""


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
    began = time.perf_counter(), time.process_time()
    with _open_scenario(scenario, set, seed, fleet) as (loaded, machines), ExitStack() as stack:
        plan = loaded.plan
        options = read_options(plan, trace, trace_from, trace_until, encode)
        pace = read_live_options(plan, live, nodes, speedup, machines)
        address = read_metrics(metrics, pace is not None)
        monitor = stack.enter_context(closing(Monitor(loaded, pace.speedup if pace else None, address)))
        live_run = stack.enter_context(_open_live_run(loaded, pace, progress)) if pace else None

        def execute(folder: Path, listener: Listener) -> RunEnd:
            if progress and (fleet is not None or metrics is not None):
                words = shlex.join(["gridloom", "dashboard", str(folder)])
                print(f"The metrics are at http://{monitor.address}/metrics. To watch: {words}", file=sys.stderr)
            shown = progress and ON_DETACHED_FOLDER.get() is None
            with ProgressDisplay() if shown else nullcontext() as listener.display:
                return live_run.run(options, folder, listener) if live_run else run_virtual(plan, options, listener)

        job = Job(loaded, options, monitor, execute, own_command(scenario, set, plan.seed), began)
        if pace and live_run:
            job = job._replace(heading=live_run.heading(), flags=pace.flags())
        return run_into_folder(job, out, progress)


def run_for_summary(scenario: Source, seed: int, tables: Collection[str], out: str) -> Result:
    """A study's virtual run, which writes its summary and these tables, but nothing for a report or a rerun."""
    began = time.perf_counter(), time.process_time()
    with _open_scenario(scenario, (), seed, None) as (loaded, _), closing(Monitor(loaded, None, None)) as monitor:

        def execute(folder: Path, listener: Listener) -> RunEnd:
            return run_virtual(loaded.plan, Options(), listener)

        return run_into_folder(Job(loaded, Options(), monitor, execute, None, began, only=tables), out, False)


class Job(NamedTuple):
    """A run that is ready to be made."""

    scenario: Scenario
    options: Options
    monitor: Monitor
    execute: Callable[[Path, Listener], RunEnd]
    """Is given the run folder, and gives all the run's output to the listener."""
    command: list[str] | None
    """The command that repeats it, if there is one that needs no run folder."""
    began: tuple[float, float]
    """`perf_counter` and `process_time` at its start."""
    heading: Mapping[str, Any] = {"mode": "virtual"}
    flags: Sequence[str] = ()
    only: Collection[str] | None = None
    """If given, the folder gets only the summary and these tables."""


def run_into_folder(job: Job, out: str | os.PathLike[str] | None, progress: bool) -> Result:
    name = job.scenario.document.name
    folder = make_folder(None if out is None else Path(out), name)
    with StatusWriter(folder, name, job.heading["mode"]) as state:
        return _run_in(folder, job, state, progress)


def _run_in(folder: Path, job: Job, state: StatusWriter, progress: bool) -> Result:
    scenario = job.scenario
    summary = _first_summary(scenario, job.heading)
    write_summary(folder, summary)
    if on_folder := ON_DETACHED_FOLDER.get():
        on_folder(folder)
    warnings = list(scenario.inputs.warnings)
    if job.only is None:
        warnings += save_scenario(scenario, folder)
        save_systems(scenario.own_systems, folder, summary)
        job.monitor.begin(folder, summary["mode"])
    collector = Collector(scenario, folder, summary.get("nodes"), bool(job.options.trace), job.monitor, job.only)
    listener = Listener(collector, Estimate(scenario.plan, scenario.systems), state, progress)
    listener.warn(warnings)
    with stopping_on_signals(listener):
        with closing(collector):
            run_end = job.execute(folder, listener)
            listener.set_state("finishing")
            status = final_status(scenario.plan, run_end, collector)
        warnings = list(dict.fromkeys(warnings + status.warnings))
        summary |= status.summary | {
            "duration_s": scenario.plan.duration_s,
            "timing": _timing(*job.began, run_end),
            "tables": collector.tables,
            "warnings": warnings,
        }
        if collector.files.unwritten:
            summary[UNWRITTEN] = dict(sorted(collector.files.unwritten.items()))
        if summary["mode"] != "virtual":
            summary |= {"speedup": run_end.top_speedup or summary["speedup"], "speedup_achieved": run_end.speedup}
        if run_end.fleet is not None:
            summary["fleet"] |= run_end.fleet
        unsaved = []
        if job.only is None:
            save_drawn_faults(scenario.plan, folder)
            unsaved = save_systems(scenario.own_systems, folder, summary)
        warnings += unsaved
        write_summary(folder, summary)
        listener.warn(text for text in status.warnings + unsaved if text not in listener.warned)
    result = result_of(folder, summary)
    state.status.model_s = summary["end_s"]
    if status.failure is not None:
        steered = "ctl_actions" in collector.tables  # Only the folder's scenario has the actions.
        command = (not steered and job.command) or ["gridloom", "run", str(folder / "scenario.toml")]
        flags = [*job.flags, *(["--encode"] if job.options.encode else ())]
        text = failure_text(status.failure, command + flags)
        state.set_state("failed", text)
        raise RunFailed(text, result)
    state.set_state("interrupted" if run_end.interrupted else "ended")
    if run_end.interrupted:
        raise RunInterrupted(result)
    return result


def open_with_changes(scenario: Source, given: Mapping[str, Any] | Sequence[str], seed: int | None) -> Document:
    if IMPORTING.get():
        raise InputError("importing this file starts a run", 'Put that under if __name__ == "__main__".')
    changes = parse_changes(given)
    return open_document(scenario, changes if seed is None else [*changes, ("seed", seed)])


def check_fleet(scenario: Source, fleet: str | os.PathLike[str], changes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Checks a fleet's machines and starts nothing. Returns what it found on each machine, or raises `FleetUnfit`."""
    with _open_scenario(scenario, changes, None, fleet) as (loaded, machines):
        assert machines is not None
        with _open_live_run(loaded, LiveOptions(1.0, *machines), True) as live_run:
            return live_run.machines


@contextmanager
def _open_scenario(
    scenario: Source, given: Mapping[str, Any] | Sequence[str], seed: int | None, fleet: str | os.PathLike[str] | None
) -> Iterator[tuple[Scenario, tuple[Fleet, Path] | None]]:
    document = open_with_changes(scenario, given, seed)
    machines = None
    if fleet is not None:
        from gridloom.runs.live.fleet_file import fit_scenario, read_fleet

        machines = read_fleet(Path(fleet)), Path(fleet)
        with located(file=machines[1]):
            fit_scenario(machines[0], document)
    with built(document) as loaded:
        yield loaded, machines


def _open_live_run(scenario: Scenario, pace: LiveOptions, verbose: bool) -> AbstractContextManager[LiveRun]:
    from gridloom.runs.live.launch import open_live_run  # A virtual run needs no cryptography.

    return open_live_run(scenario, pace, verbose)


def _first_summary(scenario: Scenario, mode: Mapping[str, Any]) -> dict[str, Any]:
    """What `summary.json` holds while the run goes."""
    summary = {"format": FOLDER_FORMAT, "version": __version__, "scenario": scenario.document.name, **mode}
    summary |= {"seed": scenario.plan.seed, "complete": False, "duration_s": scenario.plan.duration_s}
    systems = {system.section: system.summary_entry() for system in scenario.own_systems}
    return summary | ({"systems": systems} if systems else {})


def _timing(wall: float, cpu: float, run_end: RunEnd) -> dict[str, Any]:
    return run_end.timing | {
        "wall_s": round(time.perf_counter() - wall, 3),
        "cpu_s": round(time.process_time() - cpu + run_end.timing.get("cpu_s", 0.0), 3),
        "peak_mb": round(peak_mb() + run_end.timing.get("peak_mb", 0.0), 1),
        "compiled": COMPILED,
    }


def own_command(scenario: Source, changes: Mapping[str, Any] | Sequence[str], seed: int) -> list[str] | None:
    """The user's own command where there is one, so that it picks up their corrected code."""
    if isinstance(scenario, Mapping) or (isinstance(changes, Mapping) and changes):
        return None
    sets = [word for change in ([changes] if isinstance(changes, str) else changes) for word in ("--set", change)]
    return ["gridloom", "run", os.fspath(scenario), *sets, "--seed", str(seed)]


def failure_text(failure: Failure, command: list[str] | None) -> str:
    when = f"{failure.time_s:.9g} s" + (f" ({format_time(failure.time_s)})" if failure.time_s >= 120 else "")
    separator = "\n" if "\n" in failure.text else " "
    who = f"the {failure.check}" if failure.check else failure.agent or "the run"
    what = f"{who} failed at model time {when}:{separator}{failure.text}"
    return what if command is None else f"{what}\nTo repeat it: {shlex.join(command)}"
