"""Progress and the time left, on standard error: a bar on a terminal, and an occasional line anywhere else."""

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
_LEAST_ELAPSED_S = 1.0


class Estimate:
    """How far a run has come, and the wall time left at the pace that it has had since `restart`."""

    def __init__(self, plan: Plan, systems: Sequence[System]) -> None:
        self._plan = plan
        self._systems = systems
        self.restart(0.0)

    def restart(self, now: float) -> None:
        self._since = time.monotonic(), now, self._tasks()

    def describe(self, now: float) -> tuple[float | None, str]:
        """The part of the run that is over, and the text. For a run that can end by itself, `duration` is a limit."""
        duration_s, text = self._plan.duration_s, f"model time {format_time(now)}"
        if duration_s is None:
            return None, text
        began, began_s, began_tasks = self._since
        part, before = now / duration_s, began_s / duration_s
        left = "{} left" if self._plan.endless else "{} left at most"
        if tasks := self._tasks():
            ended, total = tasks
            text += f", {ended:,} of {counted(total, 'task')} ended"
            if ended / total > part:
                part, before, left = ended / total, began_tasks[0] / total if began_tasks else 0.0, "about {} left"
        else:
            text += f" of {format_time(duration_s)}"
        if part > before and (elapsed_s := time.monotonic() - began) >= _LEAST_ELAPSED_S:
            text += ", " + left.format(format_time(round(elapsed_s * (1 - part) / (part - before))))
        return part, text

    def _tasks(self) -> tuple[int, int] | None:
        known = [] if self._plan.endless else [tasks for system in self._systems if (tasks := system.progress())]
        return min(known, key=lambda tasks: tasks[0] / tasks[1], default=None)


class ProgressDisplay(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._shown = time.monotonic()
        self._bar: Progress | None = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            console = Console(stderr=True)
            columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
            self._bar = Progress(
                *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
            )
            self._task = self._bar.add_task("starting", total=None)
            self.enter_context(self._bar)
            self.callback(setattr, sys, "breakpointhook", sys.breakpointhook)
            sys.breakpointhook = self._break

    def is_due(self) -> bool:
        return time.monotonic() - self._shown >= (LINE_EVERY_S if self._bar is None else BAR_EVERY_S)

    def show(self, part: float | None, text: str) -> None:
        self._shown = time.monotonic()
        if self._bar is None:
            print(text, file=sys.stderr, flush=True)
        else:
            self._bar.update(self._task, total=None if part is None else 1, completed=part, description=text)
            self._bar.refresh()

    def _break(self, *arguments: Any, **options: Any) -> None:
        """`breakpoint()` in an agent: the debugger gets the terminal to itself."""
        import pdb

        self.close()
        self._bar = None
        pdb.Pdb().set_trace(sys._getframe(1))
