"""Progress on standard error: a bar on a terminal, and an occasional line anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from gridloom.model.units import counted, format_time
from gridloom.protocol.plan import Plan
from gridloom.protocol.system import System

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_EVERY_S = 0.2
LINE_EVERY_S = 10.0


class ProgressDisplay(ExitStack):
    def __init__(self, plan: Plan, systems: Sequence[System]) -> None:
        super().__init__()
        self._plan = plan
        self._systems = systems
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
            self._task = self._bar.add_task("starting", total=plan.duration_s and 1.0)
            self.enter_context(self._bar)
            self.callback(setattr, sys, "breakpointhook", sys.breakpointhook)
            sys.breakpointhook = self._break

    def show(self, now: float) -> None:
        wall = time.monotonic()
        if now == 0:
            self._began = wall  # The time for setting up would distort the estimate.
        if wall - self._shown < (LINE_EVERY_S if self._bar is None else BAR_EVERY_S):
            return
        self._shown = wall
        part, text = self._describe(now, wall - self._began)
        if self._bar is None:
            print(text, file=sys.stderr, flush=True)
        else:
            self._bar.update(self._task, completed=part, description=text, refresh=True)

    def _describe(self, now: float, elapsed_s: float) -> tuple[float, str]:
        """The part of the run that is over, and the text. For a run that can end by itself, `duration` is a limit."""
        duration_s, text = self._plan.duration_s, f"model time {format_time(now)}"
        if duration_s is None:
            return 0.0, text
        part, left = now / duration_s, "{} left" if self._plan.endless else "{} left at most"
        known = [tasks for system in self._systems if (tasks := system.progress())]
        if known and not self._plan.endless:
            ended, total = min(known, key=lambda tasks: tasks[0] / tasks[1])
            text += f", {ended:,} of {counted(total, 'task')} ended"
            if ended / total > part:
                part, left = ended / total, "about {} left"
        else:
            text += f" of {format_time(duration_s)}"
        if part > 0:
            text += ", " + left.format(format_time(round(elapsed_s * (1 - part) / part)))
        return part, text

    def _break(self, *arguments: Any, **options: Any) -> None:
        """`breakpoint()` in an agent: the debugger gets the terminal to itself."""
        import pdb

        self.close()
        self._bar = None
        pdb.Pdb().set_trace(sys._getframe(1))
