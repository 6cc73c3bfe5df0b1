"""`compute = "real"`: a node's jobs burn real CPU, and advance only as fast as they get it.

The CPU model still says which jobs run, on how many cores. For each busy core a process of low priority spins, up to
the machine's cores. When those get less than the model asks for, all the node's jobs are slowed by that factor.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from gridloom.simclock.cpu.processor import MonitoredCpu

_WINDOW_S = 0.25
_TICKS_S = 0.02
"""The system counts CPU time in steps, so this much of a difference is carried over and slows nothing."""
_SLOWEST = 1e-4

_SPINNER = """
import os, select
os.nice(10)
command = os.read(0, 4096)
while command:
    if command.endswith(b"1") and not select.select([0], [], [], 0)[0]:
        sum(x * x % 7 for x in range(10_000))
    else:
        command = os.read(0, 4096)
"""
"""A program that spins after a 1 on its input, rests after a 0, and ends when its input closes."""


class CpuLoadGenerator:
    def __init__(self, cpus: Iterable[MonitoredCpu]) -> None:
        self.cpu_s = 0.0
        self._cores = dict.fromkeys(cpus, 0.0)
        self._max_spinners = os.cpu_count() or 1
        self._processes: list[psutil.Popen] = []
        self._spinning = 0
        self._busy = 0.0
        self._wanted_s = 0.0
        self._used_s = 0.0
        self._credit_s = 0.0
        self._factor = 1.0
        self._updated_at = self._measured_at = time.perf_counter()

    def update(self, touched: Iterable[MonitoredCpu]) -> None:
        """Makes as many processes spin as the model has busy cores."""
        now = time.perf_counter()
        self._wanted_s += self._busy * (now - self._updated_at)
        self._updated_at = now
        for cpu in touched:
            *_, cores, _ = cpu.load()
            self._busy += cores - self._cores[cpu]
            self._cores[cpu] = cores
        wanted = min(self._max_spinners, math.ceil(self._busy - 1e-6))
        while len(self._processes) < wanted:
            self._processes.append(_start_spinner())
        for k in range(min(wanted, self._spinning), max(wanted, self._spinning)):
            self._command(k, b"1" if k < wanted else b"0")
        self._spinning = wanted

    def measure(self) -> None:
        """Slows the jobs by as much as the spinners have lately fallen short of the CPU time that they wanted."""
        self.update(())
        if self._updated_at - self._measured_at < _WINDOW_S or self._wanted_s < _WINDOW_S / 2:
            return
        used_s = 0.0
        for k, process in enumerate(self._processes):
            if process.poll() is None:
                used_s += sum(process.cpu_times()[:2])
            else:
                self._processes[k] = _start_spinner()
                self._command(k, b"1" if k < self._spinning else b"0")
        got_s = max(0.0, used_s - self._used_s) + self._credit_s
        self.cpu_s += max(0.0, used_s - self._used_s)
        short = got_s < self._wanted_s - _TICKS_S
        factor = max(_SLOWEST, got_s / self._wanted_s) if short else 1.0
        self._credit_s = 0.0 if short else min(_TICKS_S, got_s - self._wanted_s)
        self._used_s, self._wanted_s, self._measured_at = used_s, 0.0, self._updated_at
        if factor != self._factor:
            self._factor = factor
            for cpu in self._cores:
                cpu.throttle(factor)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _command(self, k: int, command: bytes) -> None:
        with suppress(OSError):
            self._processes[k].stdin.write(command)


def _start_spinner() -> psutil.Popen:
    return psutil.Popen([sys.executable, "-I", "-S", "-c", _SPINNER], stdin=subprocess.PIPE, bufsize=0)
