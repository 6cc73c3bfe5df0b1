"""`gridloom.run`: from a scenario to its run folder, on either clock."""

from __future__ import annotations

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom import __version__
from gridloom.deploy.usage import peak_mb
from gridloom.model.errors import InputError
from gridloom.model.units import format_time
from gridloom.protocol.hosting.events import COMPILED
from gridloom.protocol.plan import Plan
from gridloom.protocol.results import Ending, Failure, Output
from gridloom.runs.collector import Collector
from gridloom.runs.folder import keep_scenario, make_folder, write_summary
from gridloom.runs.options import Live, read_live, read_options
from gridloom.runs.progress import ProgressDisplay
from gridloom.runs.tables import Tables
from gridloom.scenario.build import built
from gridloom.scenario.document import Source, open_document, parse_setting
from gridloom.scenario.usercode import IMPORTING
from gridloom.simclock.runtime import play

FOLDER_FORMAT = 1


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    tables: Tables
    folder: Path


class RunFailed(RuntimeError):
    """An agent raised, a node died or an invariant broke. `result` is what the run had by then."""

    def __init__(self, text: str, result: Result) -> None:
        super().__init__(text)
        self.result = result


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the run. `result` is what it had by then."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the incomplete run is in {result.folder}")
        self.result = result


def run(
    scenario: Source,
    *,
    live: bool = False,
    nodes: int | None = None,
    speedup: float | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    trace: str | Sequence[str] = (),
    trace_from: float | str | None = None,
    trace_until: float | str | None = None,
    encode: bool = False,
    progress: bool = True,
) -> Result:
    """Runs a scenario, given as a path, an example's name or a dict, with the options of `gridloom run`.

    `set` maps dotted keys to values, or lists `"KEY=VALUE"` strings. `progress=False` silences standard error; the
    warnings are in the summary anyway. Raises `InputError` before anything starts, or else `RunFailed`.
    """
    if IMPORTING.get():
        raise InputError("importing this file starts a run", 'Put that under if __name__ == "__main__".')
    wall, cpu = time.perf_counter(), time.process_time()
    given = [set] if isinstance(set, str) else set
    changes = list(given.items()) if isinstance(given, Mapping) else [parse_setting(text) for text in given]
    document = open_document(scenario, changes if seed is None else [*changes, ("seed", seed)])
    with built(document) as loaded, ExitStack() as stack:
        plan = loaded.plan
        options = read_options(plan, trace, trace_from, trace_until, encode)
        fleet = read_live(loaded, live, nodes, speedup)
        folder = make_folder(None if out is None else Path(out), document.name)
        summary = _heading(document.name, plan.seed, plan.duration_s, fleet)
        write_summary(folder, summary)
        warnings = [*loaded.inputs.warnings, *keep_scenario(loaded, folder)]
        watcher = _Watcher(Collector(loaded, folder, fleet.nodes if fleet else 1, bool(options.trace)), progress)
        watcher.warn(warnings)
        stack.enter_context(_stopping_on_signals(watcher))
        try:
            with watcher.showing(plan.duration_s):
                ending = play(plan, options, watcher) if fleet is None else fleet.play(plan, options, folder, watcher)
            failure = _first_failure(ending)
            findings = watcher.collector.conclude(ending.reports, failure is None and not ending.interrupted)
        finally:
            tables = watcher.collector.close()
        if failure is None and findings.breaches and not ending.interrupted:
            failure = Failure("an invariant is broken: " + "; ".join(findings.breaches), findings.summary["end_s"])
        late = [*ending.warnings, *(text for report in ending.reports for text in report.warnings), *findings.warnings]
        if failure is None and not ending.interrupted:
            late += _missed_faults(plan, findings.summary["end_s"])
        summary |= findings.summary | {
            "complete": failure is None and not ending.interrupted,
            "timing": _timing(wall, cpu, ending),
            "tables": tables,
            "warnings": list(dict.fromkeys(warnings + late)),
        }
        if failure is not None:
            summary["error"] = {"agent": failure.agent or None, "time_s": failure.time_s, "text": failure.text}
        write_summary(folder, summary)
        watcher.warn(late)
    result = Result(summary, Tables(folder.absolute(), tables), folder.absolute())
    if failure is not None:
        raise RunFailed(_explain(failure, _command(scenario, given, plan.seed, folder, fleet)), result)
    if ending.interrupted:
        raise RunInterrupted(result)
    return result


class _Watcher:
    def __init__(self, collector: Collector, speak: bool) -> None:
        self.collector = collector
        self.stop = False
        self._speak = speak
        self._display: ProgressDisplay | None = None

    def take(self, output: Output) -> None:
        self.collector.take(output)

    def carry_on(self, now: float) -> bool:
        if self._display is not None:
            self._display.show(now)
        return not self.stop

    def warn(self, warnings: Iterable[str]) -> None:
        for text in dict.fromkeys(warnings) if self._speak else ():
            print(f"warning: {text}", file=sys.stderr)

    @contextmanager
    def showing(self, duration_s: float | None) -> Iterator[None]:
        with ExitStack() as stack:
            self._display = stack.enter_context(ProgressDisplay(duration_s)) if self._speak else None
            yield


@contextmanager
def _stopping_on_signals(watcher: _Watcher) -> Iterator[None]:
    """The first Ctrl-C or signal stops the run between two events. A second breaks into an agent that never waits."""

    def stop(number: int, frame: object) -> None:
        if watcher.stop:
            raise KeyboardInterrupt
        watcher.stop = True

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored by nohup.
                numbers.append(signal.SIGHUP)
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, stop) or signal.SIG_DFL)
        yield


def _heading(name: str, seed: int, duration_s: float | None, fleet: Live | None) -> dict[str, Any]:
    mode = {"mode": "live", "nodes": fleet.nodes, "speedup": fleet.speedup} if fleet else {"mode": "virtual"}
    versions = {"format": FOLDER_FORMAT, "version": __version__}
    return versions | {"scenario": name, **mode, "seed": seed, "complete": False, "duration_s": duration_s}


def _first_failure(ending: Ending) -> Failure | None:
    failures = [report.failure for report in ending.reports if report.failure is not None]
    return min(failures, key=lambda failure: failure.time_s, default=ending.failure)


def _missed_faults(plan: Plan, end_s: float) -> list[str]:
    starts = [fault.start_s for kind in (plan.host_faults, plan.message_faults, plan.clock_faults) for fault in kind]
    missed = [start_s for start_s in starts if end_s < start_s <= plan.horizon_s]
    return [f"the agents had finished before the fault at {format_time(start_s)}." for start_s in sorted(missed)[:1]]


def _timing(wall: float, cpu: float, ending: Ending) -> dict[str, Any]:
    return ending.timing | {
        "wall_s": round(time.perf_counter() - wall, 3),
        "cpu_s": round(time.process_time() - cpu + ending.timing.get("cpu_s", 0.0), 3),
        "peak_mb": round(peak_mb() + ending.timing.get("peak_mb", 0.0), 1),
        "compiled": COMPILED,
    }


def _command(scenario: Source, changes: object, seed: int, folder: Path, fleet: Live | None) -> list[str]:
    """The user's own command where there is one, so that it picks up their mended code."""
    words = [str(folder / "scenario.toml")]
    if not isinstance(scenario, Mapping) and (isinstance(changes, Sequence) or not changes):
        sets = [word for change in changes for word in ("--set", change)] if isinstance(changes, Sequence) else []
        words = [os.fspath(scenario), *sets, "--seed", str(seed)]
    pace = ["--live", "--nodes", str(fleet.nodes), "--speedup", f"{fleet.speedup:g}"] if fleet else []
    return ["gridloom", "run", *words, *pace]


def _explain(failure: Failure, command: list[str]) -> str:
    when = f"{failure.time_s:.9g} s" + (f" ({format_time(failure.time_s)})" if failure.time_s >= 120 else "")
    joint = "\n" if "\n" in failure.text else " "
    what = f"{failure.agent or 'the run'} failed at model time {when}:{joint}{failure.text}"
    return f"{what}\nTo repeat it: {shlex.join(command)}"
