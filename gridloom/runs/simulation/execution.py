"""One execution of a simulation's scenario. A simulation replaces it when it must start again."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from gridloom.kernel.checks.history import Row, Table
from gridloom.kernel.hosts.context import KernelContext
from gridloom.model.faults import ClockFault, Occurrence
from gridloom.protocol.output import Output, Rows, RunEnd
from gridloom.protocol.plan import Options
from gridloom.runs.collection.listener import StopRequest, stopping_on_signals
from gridloom.runs.simulation.code import SwitchedCode
from gridloom.scenario.build import build
from gridloom.scenario.document import Document
from gridloom.simclock.loop import VirtualLoop
from gridloom.simclock.runtime import VirtualRun

_TO_CLOSE: list[Execution] = []


class Step(NamedTuple):
    """What `Simulation.step` has run."""

    time_s: float
    agent: str


class BrokenOff(KeyboardInterrupt):
    """Ctrl-C came in the middle of an event, so the execution cannot go on."""


class Execution:
    """It keeps the run's output in memory, and the systems see none of it before the result is asked for."""

    def __init__(self, document: Document) -> None:
        """Validates the scenario, and runs nothing."""
        self.outputs: list[Output] = []
        self.end: RunEnd | None = None
        self.started = self.busy = False
        self.wall_s = self.cpu_s = 0.0
        self._code = SwitchedCode(document.folder)
        with self.active():
            self.scenario = build(document, self._code)
            self.files = {file: stamp_of(file) for file in (*self.scenario.inputs.files, *self._code.files())}
        self._run = VirtualRun(self.scenario.plan, charted=True)
        self._tables: defaultdict[str, Table] = defaultdict(Table)
        self._outputs_read = 0
        self._fired_s = 0.0
        """The time of the last event."""
        self._last_agents: dict[str, Any] = {}

    @property
    def now(self) -> float:
        return self._run.clock.now

    @property
    def may_crash_read(self) -> bool:
        return self._run.engine.allow_injection().may_crash_read

    def digest_so_far(self) -> str:
        return self._run.engine.recorder.digest.so_far()

    def require_rest(self) -> None:
        """A debugger can stop within an event."""
        if self.busy:
            raise RuntimeError(
                "this simulation is in the middle of an event. It can only be looked at until that ends."
            )

    @contextmanager
    def active(self) -> Iterator[None]:
        self.require_rest()
        wall, cpu, self.busy = time.perf_counter(), time.process_time(), True
        try:
            with self._code.active():
                yield
        finally:
            self.busy = False
            self.wall_s += time.perf_counter() - wall
            self.cpu_s += time.process_time() - cpu

    def start(self, options: Options) -> None:
        """Starts the hosts, so that there are agents to look at."""
        with self._running() as run:
            run.start(options, self.outputs.append)
            run.engine.allow_injection()
            self.started = True
            while run.engine.starting or run.clock.mid_step():
                if run.engine.advance(0.0, 1, last_sample=False) or run.clock.failure:
                    break
            self._finish_if_over(False)

    def advance(self, until_s: float) -> bool:
        """False if Ctrl-C has stopped it, at the end of an instant."""
        if self.end is not None:
            return True
        request, asked = StopRequest(), False

        def should_continue(now: float) -> bool:
            nonlocal asked
            asked = request.stop
            return not asked

        with self._running() as run, stopping_on_signals(request):
            to_end = until_s >= run.plan.horizon_s
            steps = run.clock.now, run.clock.steps_at_instant
            reached = run.advance(min(until_s, run.plan.horizon_s), should_continue, last_sample=to_end)
            if not (reached or (asked and run.advance(self.now, lambda now: True, last_sample=False))):
                raise BrokenOff
            if steps != (run.clock.now, run.clock.steps_at_instant):
                self._fired_s = self.now
            self._finish_if_over(reached and to_end)
            if reached and self.end is None:
                run.clock.now = until_s
        return reached

    def step(self) -> Step | None:
        """Fires events until an agent has run, and with it all that it has made ready."""
        if self.end is not None:
            return None
        agent, over = "", False
        with self._running() as run:
            while not (over or run.clock.failure) and (not agent or run.clock.mid_step()):
                over = run.engine.advance(run.plan.horizon_s, 1)
                if not over and isinstance(run.engine.last_ran, KernelContext):
                    agent = agent or run.engine.last_ran.address
                run.fail_if_stuck()
            self._fired_s = self.now
            self._finish_if_over(over)
        return Step(self._fired_s, agent) if agent else None

    def can_inject(self, occurrences: list[Occurrence]) -> bool:
        """Whether injecting them gives the very run that had them from the start."""
        injector, faults = self._run.engine.allow_injection(), [own.fault() for own in occurrences]
        if self.scenario.plan.observers and any(isinstance(fault, ClockFault) for fault in faults):
            return False  # An observer may allow for the rounding of clocks that have yet to be skewed.
        return all(injector.is_exact(fault, self._fired_s) for fault in faults)

    def inject(self, table: dict[str, Any], document: Document) -> None:
        """`document` is the scenario with that fault."""
        with self.active():
            for occurrence in self.scenario.faults.read(table):
                self._run.engine.inject(occurrence.fault())
        self.scenario = replace(self.scenario, document=document)

    def agents(self) -> dict[str, Any]:
        return self._run.engine.agents() if self.end is None else self._last_agents

    def agent(self, address: str) -> Any:
        """None if it is not running. Raises `ValueError` if there is no such address."""
        running = self._run.engine.agent(address)
        return running if self.end is None else self._last_agents.get(address)

    def rows(self, table: str) -> list[Row]:
        self._run.engine.flush()
        for output in self.outputs[self._outputs_read :]:
            if isinstance(output, Rows):
                for cells in output.rows:
                    self._tables[output.table].add(output.columns, cells)
        self._outputs_read = len(self.outputs)
        return self._tables[table].rows()

    def close(self) -> None:
        """Kills the agents. If the garbage collector calls this during another run, that is put off."""
        _TO_CLOSE.append(self)
        while _TO_CLOSE and not isinstance(asyncio._get_running_loop(), VirtualLoop):
            execution = _TO_CLOSE.pop()
            if execution.started and execution.end is None:
                with execution._running() as run:
                    run.engine.kill_agents()

    @contextmanager
    def _running(self) -> Iterator[VirtualRun]:
        with self.active(), self._run.running():
            yield self._run

    def _finish_if_over(self, at_horizon: bool) -> None:
        run = self._run
        if at_horizon or run.clock.failure is not None or run.engine.idle:
            self._last_agents = run.engine.agents()
            self.end = run.finish(interrupted=False)


def stamp_of(file: Path) -> tuple[int, int] | None:
    """What changes when the file does."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
