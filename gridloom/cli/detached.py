"""`run --detach`, and the commands `ps` and `attach`."""

from __future__ import annotations

import json
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gridloom.cli.options import FAILED, INTERRUPTED, PATH, json_option
from gridloom.model.errors import InputError
from gridloom.model.units import counted, format_time

if TYPE_CHECKING:
    from gridloom.runs.status import RunStatus

_MOST_OVER = 5
_MOST_LABEL_SETS = 12
_EXIT_STATUS = {"failed": FAILED, "killed": FAILED, "interrupted": INTERRUPTED}


def continue_detached(as_json: bool) -> None:
    """Returns in a new process that has no terminal. The calling one exits once that has started the run."""
    from gridloom.runs.detached import detach
    from gridloom.runs.status import read_status

    child = detach()
    if child is None:
        return
    exited = child.wait_until_started()
    if child.folder is None:
        if exited is None or exited < 0:
            print("error: the run was killed before it started.", file=sys.stderr)
        sys.exit(exited if exited and exited > 0 else FAILED)
    status = read_status(child.folder)
    print(json.dumps(_entry(child.folder, status), indent=2) if as_json else child.folder)
    if status.state not in _EXIT_STATUS:
        how = "is going. To follow it" if status.going else "has already ended. For its summary"
        print(f"The run {how}: {shlex.join(['gridloom', 'attach', str(child.folder)])}", file=sys.stderr)
    _exit_if_incomplete(child.folder, status)
    sys.exit(0)


@click.command()
@click.argument("places", metavar="[FOLDER]...", type=PATH, nargs=-1)
@click.option("--all", "every", is_flag=True, help=f"List all the runs that are over, not only the last {_MOST_OVER}.")
@click.option("--figures", is_flag=True, help="Add the partial figures of each run that has no summary yet.")
@json_option
def ps(places: Sequence[Path], every: bool, figures: bool, as_json: bool) -> None:
    """List runs, and the state of each.

    FOLDER is a run folder or a folder of them. By default it lists your detached runs, and those here and in runs/.
    """
    from gridloom.runs.detached import figures_so_far, find_runs

    found = find_runs(places)
    over = [run for run in found if not run[1].going]
    left_out = 0 if every or places else max(0, len(over) - _MOST_OVER)
    runs = [run for run in found if run[1].going] + over[: len(over) - left_out]
    unfinished = [folder for folder, status in runs if figures and (status.going or status.state == "killed")]
    so_far = {folder: figures_so_far(folder) for folder in unfinished}
    if as_json:
        more = {folder: {"so_far": so_far.get(folder)} if figures else {} for folder, _ in runs}
        print(json.dumps([_entry(folder, status) | more[folder] for folder, status in runs], indent=2))
        return
    _print_runs(runs) if runs else print("There are no runs here, and no detached ones.", file=sys.stderr)
    if left_out:
        print(f"--all lists {counted(left_out, 'earlier run')} too.", file=sys.stderr)
    for folder, own in so_far.items():
        _print_so_far(folder, own)


@click.command()
@click.argument("folder", type=PATH, required=False)
@json_option
def attach(folder: Path | None, as_json: bool) -> None:
    """Follow a run until it is over, and print its summary.

    FOLDER is a run folder, by default that of the only run that is going. Ctrl-C leaves the run going. Otherwise the
    exit status is the run's.
    """
    from gridloom.runs.detached import find_runs, follow
    from gridloom.runs.display import print_summary
    from gridloom.runs.stored import read_summary

    if folder is None:
        going = [run for run, status in find_runs() if status.going]
        if len(going) != 1:
            problem = f"{len(going)} runs are going" if going else "no run is going"
            raise InputError(problem, "Name one of the folders that `gridloom ps` lists.")
        [folder] = going
    try:
        status = follow(folder)
    except KeyboardInterrupt:
        print(f"\nThe run goes on in {folder}", file=sys.stderr)
        raise
    summary = read_summary(folder)
    if as_json:
        print(json.dumps(summary, indent=2))
    elif "timing" in summary and status.state != "failed":
        print_summary(summary, folder)
    _exit_if_incomplete(folder, status)


def _exit_if_incomplete(folder: Path, status: RunStatus) -> None:
    if status.state not in _EXIT_STATUS:
        return
    if status.state == "interrupted":
        print(f"interrupted: the incomplete run is in {folder}", file=sys.stderr)
    else:
        cause = status.error or f"the run was {status.describe()}."
        print(f"error: {cause}\nThe incomplete run is in {folder}", file=sys.stderr)
    sys.exit(_EXIT_STATUS[status.state])


def _entry(folder: Path, status: RunStatus) -> dict[str, Any]:
    from msgspec.structs import asdict

    return {"folder": str(folder.absolute()), **asdict(status)}


def _print_runs(runs: Sequence[tuple[Path, RunStatus]]) -> None:
    from gridloom.runs.display import display_path, plain_console, text_table

    rows = []
    for folder, status in runs:
        started = time.strftime("%b %d %H:%M", time.localtime(status.started_unix_s)) if status.started_unix_s else "-"
        note = status.progress if status.state == "running" else status.describe().removeprefix(status.state).strip()
        if status.error:
            note += f": {status.error.partition(chr(10) + 'To repeat it')[0].splitlines()[-1].strip()[:100]}"
        pid = str(status.pid) if status.going else "-"
        rows.append([str(display_path(folder)), status.mode, started, pid, status.state, note])
    heads = "run", "mode", "started", "pid", "state", ""
    plain_console().print(text_table(heads, rows, left=len(heads), title=None))


def _print_so_far(folder: Path, so_far: Mapping[str, Any] | None) -> None:
    from gridloom.runs.display import display_path, format_number, plain_console, text_table

    if so_far is None:
        print(f"\n{display_path(folder)} has no figures yet.")
        return
    rows = []
    for name, values in so_far["series"].items():
        for labels, value in list(values.items())[:_MOST_LABEL_SETS]:
            rows.append([name, labels, format_number(int(value) if value == int(value) else value)])
        if len(values) > _MOST_LABEL_SETS:
            rows.append([name, f"and {len(values) - _MOST_LABEL_SETS:,} more with --json", ""])
    until = format_time(so_far["model_s"])
    print(f"\nPARTIAL figures of {display_path(folder)}, up to {until} of model time, any warm-up included:")
    plain_console().print(text_table(("series", "labels", "so far"), rows, left=2, title=None))
