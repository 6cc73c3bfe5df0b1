"""Progress on standard error: a bar on a terminal, and an occasional line anywhere else."""

from __future__ import annotations

import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from gridloom.model.units import format_time

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_EVERY_S = 0.2
LINE_EVERY_S = 10.0


class ProgressDisplay(ExitStack):
    def __init__(self, duration_s: float | None) -> None:
        super().__init__()
        self._duration_s = duration_s
        self._began = self._shown = time.monotonic()
        self._bar: Progress | None = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            console = Console(stderr=True)
            columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
            self._bar = Progress(
                *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
            )
            self._task = self._bar.add_task("starting", total=duration_s)
            self.enter_context(self._bar)
            self.callback(setattr, sys, "breakpointhook", sys.breakpointhook)
            sys.breakpointhook = self._break

    def show(self, now: float) -> None:
        wall = time.monotonic()
        if now == 0:
            self._began = wall  # Setting up says nothing of the pace.
        if wall - self._shown < (LINE_EVERY_S if self._bar is None else BAR_EVERY_S):
            return
        self._shown = wall
        text = f"model time {format_time(now)}"
        if self._duration_s is not None:
            text += f" of {format_time(self._duration_s)}"
            if now > 0:
                text += f", {format_time(round((wall - self._began) * (self._duration_s - now) / now))} left"
        if self._bar is None:
            print(text, file=sys.stderr, flush=True)
        else:
            self._bar.update(self._task, completed=now, description=text, refresh=True)

    def _break(self, *arguments: Any, **options: Any) -> None:
        """`breakpoint()` in an agent: the debugger gets the terminal to itself."""
        import pdb

        self.close()
        self._bar = None
        pdb.Pdb().set_trace(sys._getframe(1))
