"""Starts the nodes of a live run on this machine, gives them a common start, and finds the run's end."""

from __future__ import annotations

import queue
import secrets
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.deploy import control
from gridloom.deploy.skew import LAG_WARNING_WALL_S, pooled, skew_warnings
from gridloom.model.units import format_time
from gridloom.protocol.plan import Options, Plan
from gridloom.protocol.results import Ending, Failure, Watcher

_POLL_S = 0.05
_HEAD_START_S = 0.05
_GRACE_S = 10.0


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    """Starts one node."""
    environment: Mapping[str, str]
    nodes: int
    speedup: float
    scenario: str
    options: Options
    stores: Path


def launch(job: Launch, plan: Plan, watcher: Watcher) -> Ending:
    launcher = _Launcher(job, plan, watcher)
    try:
        try:
            launcher.play()
        except _Abort:
            launcher.stop(None)
    except KeyboardInterrupt:
        launcher.ending.interrupted = True
    finally:
        launcher.end_processes()
    return launcher.conclude()


class _Abort(Exception):
    """The run cannot go on: the user said so, or a node failed or died."""


class _Launcher:
    def __init__(self, job: Launch, plan: Plan, watcher: Watcher) -> None:
        self.ending = Ending([])
        self._job = job
        self._plan = plan
        self._watcher = watcher
        self._processes: list[subprocess.Popen[bytes]] = []
        self._readers: list[threading.Thread] = []
        self._notices: queue.Queue[tuple[int, Any]] = queue.Queue(maxsize=1024)
        self._farewells: dict[int, control.Farewell] = {}
        self._gone: set[int] = set()
        self._now_s = 0.0

    def play(self) -> None:
        job = self._job
        secret = secrets.token_urlsafe(32)
        for node in range(job.nodes):
            self._spawn(node)
        for node in range(job.nodes):
            store = str(job.stores.absolute() / f"node-{node}.sqlite")
            self._order(node, control.Prepare(node, job.nodes, job.speedup, secret, job.scenario, job.options, store))
        self._order_all(control.Connect([listening.port for listening in self._gather()]))
        self._gather()
        self._order_all(control.Start(time.time() + _HEAD_START_S))
        self.stop(self._await_end())

    def stop(self, end_s: float | None) -> None:
        """A run that is cut short gives its nodes only so long to report."""
        self._order_all(control.Stop(end_s))
        deadline = time.monotonic() + _GRACE_S
        while len(self._gone) < len(self._processes) and (end_s is not None or time.monotonic() < deadline):
            self._next_notice(_POLL_S)
            if end_s is not None and not self._watcher.carry_on(self._now_s):
                self.ending.interrupted = True
                end_s = None

    def end_processes(self) -> None:
        for process in self._processes:
            process.kill()
        for process, reader in zip(self._processes, self._readers, strict=False):
            process.wait()
            deadline = time.monotonic() + 1  # A child of an agent may hold the pipe open.
            while reader.is_alive() and time.monotonic() < deadline:
                with suppress(queue.Empty):
                    self._notices.get(timeout=0.01)
            for pipe in (process.stdin, process.stdout):
                assert pipe is not None
                with suppress(OSError):
                    pipe.close()

    def conclude(self) -> Ending:
        ending, job = self.ending, self._job
        farewells = [self._farewells[node] for node in sorted(self._farewells)]
        ending.reports = [farewell.report for farewell in farewells]
        skew = pooled([farewell.skew for farewell in farewells])
        ending.timing = {
            "max_lag_s": skew.max_lag_s,
            "late_s": skew.late_s,
            "cpu_s": sum(farewell.cpu_s for farewell in farewells),
            "peak_mb": sum(farewell.peak_mb for farewell in farewells),
        }
        agents = sum(len(placement.hosts) for placement in self._plan.placements)
        end_s = max((report.end_s for report in ending.reports), default=0.0)
        ending.warnings += skew_warnings(skew, job.speedup, agents * end_s)
        return ending

    def _await_end(self) -> float:
        """The run is over when two polls in a row find every node settled and no message on a wire."""
        previous = None
        warned = False
        busy_until_s = 0.0
        finished: list[str] = []
        while True:
            self._order_all(control.Poll(busy_until_s, finished))
            statuses: list[control.Status] = self._gather()
            self._now_s = min(status.reached_s for status in statuses)
            busy_until_s = max(busy_until_s, *(s.now_s if s.idle else s.reached_s for s in statuses))
            finished = sorted({system for status in statuses for system in status.finished})
            counts = [(status.sent, status.received) for status in statuses]
            quiet = all(status.settled for status in statuses) and sum(s - r for s, r in counts) == 0
            if quiet and counts == previous:
                ran_out = self._plan.duration_s is not None and not all(status.idle for status in statuses)
                return self._plan.horizon_s if ran_out else max(status.now_s for status in statuses)
            previous = counts if quiet else None
            if not warned and max(status.max_lag_s for status in statuses) > LAG_WARNING_WALL_S * self._job.speedup:
                warned = True
                self._watcher.warn([f"a node is behind the clock at model time {format_time(self._now_s)}."])
            pause_until = time.monotonic() + (0 if quiet else _POLL_S)
            while (left := pause_until - time.monotonic()) > 0:
                self._attend(left)

    def _gather(self) -> list[Any]:
        """The next answer of every node."""
        answers: dict[int, Any] = {}
        while len(answers) < self._job.nodes:
            if answer := self._attend(_POLL_S):
                answers[answer[0]] = answer[1]
        return [answers[node] for node in sorted(answers)]

    def _attend(self, timeout: float) -> tuple[int, Any] | None:
        answer = self._next_notice(timeout)
        self.ending.interrupted = not self._watcher.carry_on(self._now_s)
        if self._gone or self.ending.interrupted:
            raise _Abort
        return answer

    def _next_notice(self, timeout: float) -> tuple[int, Any] | None:
        """Deals with output and endings, and returns only answers to orders."""
        try:
            node, notice = self._notices.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(notice, control.Listening | control.Connected | control.Status):
            return node, notice
        if isinstance(notice, control.Farewell):
            self._farewells[node] = notice
            self._gone.add(node)
        elif isinstance(notice, control.Refused):
            self._gone.add(node)
            self.ending.failure = Failure(f"node {node} could not start: {notice.text}", 0.0)
        elif notice is not None:
            self._watcher.take(notice)
        elif node not in self._gone:
            self._gone.add(node)
            with suppress(subprocess.TimeoutExpired):
                self._processes[node].wait(1)
            text = f"node {node} ended unexpectedly, with status {self._processes[node].returncode}."
            self.ending.failure = self.ending.failure or Failure(text, self._now_s)
        return None

    def _spawn(self, node: int) -> None:
        # In a session of its own, a node does not get the terminal's Ctrl-C, and so can be stopped in order.
        process = subprocess.Popen(
            self._job.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._job.environment,
            start_new_session=True,
        )
        self._processes.append(process)
        self._readers.append(threading.Thread(target=self._read, args=(node, process.stdout), daemon=True))
        self._readers[-1].start()

    def _read(self, node: int, pipe: Any) -> None:
        try:
            for notice in control.read_records(pipe.raw, control.Notice):
                self._notices.put((node, notice))
        finally:
            self._notices.put((node, None))

    def _order(self, node: int, order: control.Order) -> None:
        pipe = self._processes[node].stdin
        assert pipe is not None
        with suppress(OSError):  # Its reader reports a node that has died.
            control.write_record(pipe, order)

    def _order_all(self, order: control.Order) -> None:
        for node in range(len(self._processes)):
            self._order(node, order)
