"""How far a study has come: a bar on a terminal, and a line for each tenth anywhere else."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from gridloom.model.units import counted


@contextmanager
def counting(runs: int, speak: bool) -> Iterator[Callable[[], None]]:
    """Gives what to call after each run."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not (speak and console.is_terminal)) as bar:
        task = bar.add_task("", total=runs)

        def step() -> None:
            bar.advance(task)
            done = int(bar.tasks[0].completed)
            if speak and not console.is_terminal and 10 * done // runs > 10 * (done - 1) // runs:
                print(f"{done:,} of {counted(runs, 'run')}", file=sys.stderr, flush=True)

        yield step
